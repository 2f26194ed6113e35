package declared

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/units"
)

// A unit is in systemd's words, which the script also uses for OpenRC.
type unit struct {
	id, load, active, sub, fileState, kind string
	source, fragment                       string // the paths of its files
	result, exitCode, exitStatus           string
	restarts                               int
	isFrozen, isDeleted                    bool
	isStale                                bool // its files are not those that systemd has read
	started, changed                       moment

	names, neededBy, triggers, parts []string
	links                            []string // the folders, such as multi-user.target.wants, that hold a link to it
}

// A moment is in seconds on both of the target's clocks. Each is 0 if unknown.
type moment struct{ unix, sinceBoot int64 }

// A manager is what an init system said about some units.
type manager struct {
	units    map[string]*unit // by each of their names
	now      moment
	isOpenRC bool
	// passingAccount names the account whose own manager this is, if that ends with the account's last login.
	passingAccount string
	// These are from the disk, where systemd may have yet to read them.
	defaultTarget string
	newlyWanted   []string
}

// readManager reads rows of a unit's name and some of its properties, with tabs between them.
func readManager(r *reply) manager {
	m := manager{units: map[string]*unit{}, isOpenRC: r.has("openrc")}
	if !r.has("lingers") {
		m.passingAccount = r.first("account")
	}
	m.defaultTarget = r.first("default")
	m.newlyWanted = strings.Fields(strings.Join(r.all("newly_wanted"), " "))
	fmt.Sscan(r.first("clock"), &m.now.unix, &m.now.sinceBoot)
	var all []*unit
	for _, row := range r.all("unit") {
		fields := strings.Split(row, "\t")
		if m.units[fields[0]] == nil {
			m.units[fields[0]] = &unit{id: fields[0]}
			all = append(all, m.units[fields[0]])
		}
		for _, property := range fields[1:] {
			key, value, _ := strings.Cut(property, "=")
			m.units[fields[0]].set(key, value)
		}
	}
	for _, u := range all {
		for _, name := range u.names {
			m.units[name] = cmp.Or(m.units[name], u)
		}
	}
	return m
}

func (u *unit) set(key, value string) {
	number, _ := strconv.ParseInt(value, 10, 64)
	switch key {
	case "Id":
		u.id = value
	case "Names":
		u.names = strings.Fields(value)
	case "LoadState":
		u.load = value
	case "ActiveState":
		u.active = value
	case "SubState":
		u.sub = value
	case "UnitFileState":
		u.fileState = value
	case "Type":
		u.kind = value
	case "SourcePath":
		u.source = value
	case "FragmentPath":
		u.fragment = value
	case "Deleted":
		u.isDeleted = true
	case "Stale":
		u.isStale = true
	case "FreezerState", "Stopped":
		u.isFrozen = u.isFrozen || value != "running"
	case "Result":
		u.result = value
	case "ExecMainCode":
		u.exitCode = value
	case "ExecMainStatus":
		u.exitStatus = value
	case "NRestarts":
		u.restarts = int(number)
	case "StartedAt":
		u.started.unix = number
	case "ActiveEnterTimestamp":
		u.started.unix = unixTimeOf(value)
	case "ActiveEnterTimestampMonotonic":
		u.started.sinceBoot = number / 1e6
	case "StateChangeTimestamp":
		u.changed.unix = unixTimeOf(value)
	case "StateChangeTimestampMonotonic":
		u.changed.sinceBoot = number / 1e6
	case "WantedBy", "RequiredBy", "BoundBy", "UpheldBy":
		u.neededBy = append(u.neededBy, strings.Fields(value)...)
	case "TriggeredBy":
		u.triggers = strings.Fields(value)
	case "ConsistsOf":
		u.parts = strings.Fields(value)
	case "Link":
		u.links = append(u.links, value)
	}
}

func unixTimeOf(stamp string) int64 {
	at, err := time.Parse("Mon 2006-01-02 15:04:05 MST", stamp)
	if err != nil {
		return 0
	}
	return at.Unix()
}

// since takes the shorter of two clocks' answers. One of them can be set, and the other ignores a suspend.
func (m manager) since(then moment) (_ time.Duration, known bool) {
	var answers []int64
	if then.unix > 0 && m.now.unix >= then.unix {
		answers = append(answers, m.now.unix-then.unix)
	}
	if then.sinceBoot > 0 && m.now.sinceBoot >= then.sinceBoot {
		answers = append(answers, m.now.sinceBoot-then.sinceBoot)
	}
	if len(answers) == 0 {
		return 0, false
	}
	return time.Duration(slices.Min(answers)) * time.Second, true
}

func (u *unit) state() string { return shown(u.active + " (" + u.sub + ")") }

func (u *unit) isActive() bool {
	return slices.Contains([]string{"active", "reloading", "refreshing"}, u.active)
}

func (u *unit) isDown() bool { return u.active == "inactive" || u.active == "failed" }

// hasLostItsDaemon is also true for an init script that never had one, since nothing tells the two apart.
func (u *unit) hasLostItsDaemon() bool { return u.sub == "exited" && u.kind != "oneshot" }

// hasFinished is true for a one-shot that has run since the boot, and has succeeded.
func (u *unit) hasFinished() bool {
	return u.kind == "oneshot" && u.active == "inactive" && u.result == "success" && u.exitCode == codeExited
}

// The values of ExecMainCode are those of si_code in waitid(2).
const codeExited, codeKilled, codeDumped = "1", "2", "3"

// isLooping is true until a unit that keeps dying has stayed up for a while. More restarts take longer to live down.
func (m manager) isLooping(u *unit) bool {
	const perRestart, longest = 30 * time.Second, 20
	age, _ := m.since(u.started)
	return u.restarts >= 2 && age < time.Duration(min(u.restarts, longest))*perRestart
}

// trouble says why an active unit does not run. It is empty if it does.
func (m manager) trouble(u *unit) string {
	switch {
	case !u.isActive():
		return "is " + u.state()
	case u.isFrozen:
		return "is frozen"
	case m.isLooping(u):
		age, _ := m.since(u.started)
		return fmt.Sprintf("is in a restart loop (%d restarts, the last %s ago)", u.restarts, units.About(age))
	}
	return ""
}

// brokenPart returns a part that should run and does not. PostgreSQL's unit is only an umbrella for such parts.
func (m manager) brokenPart(u *unit) *unit {
	var spare *unit // down, and wanted by nothing
	someRun := false
	for _, name := range u.parts {
		part := cmp.Or(m.units[name], &unit{id: name, active: "unknown", sub: "not described"})
		switch {
		case m.trouble(part) == "":
			someRun = true
		case part.kind == "oneshot" && part.active == "inactive", m.waitingTrigger(part) != "":
		case part.active == "inactive" && len(part.neededBy) == 0:
			spare = part
		default:
			return part
		}
	}
	if someRun {
		return nil
	}
	return spare
}

// waitingTrigger names a socket, timer or path that can start an inactive unit at any time.
func (m manager) waitingTrigger(u *unit) string {
	names := u.triggers
	if u.load == "not-found" {
		names = []string{u.socketName()}
	}
	for _, name := range names {
		if trigger := m.units[name]; trigger != nil && !trigger.isDown() && u.load != "masked" {
			return name
		}
	}
	return ""
}

func (u *unit) socketName() string { return strings.TrimSuffix(u.id, ".service") + ".socket" }

// evidence says how a unit last ended, when, and how often it was restarted.
func (m manager) evidence(u *unit) []string {
	var facts []string
	hasFailed := u.result != "" && u.result != "success"
	// These are of the main process. If another command failed, such as ExecStartPre, they are of an earlier run.
	switch {
	case u.exitCode == codeExited && (u.exitStatus != "0" || !hasFailed):
		facts = append(facts, "exit status "+u.exitStatus)
	case (u.exitCode == codeKilled || u.exitCode == codeDumped) && u.result != "exit-code":
		facts = append(facts, "killed by signal "+u.exitStatus)
	}
	if hasFailed {
		facts = append(facts, "result "+u.result)
	}
	if age, known := m.since(u.changed); known {
		facts = append(facts, fmt.Sprintf("%s for %s", u.active, units.About(age)))
	}
	if u.restarts > 0 {
		facts = append(facts, fmt.Sprintf("restarts: %d", u.restarts))
	}
	if len(facts) == 0 {
		return nil
	}
	return []string{shown(u.id) + ": " + shown(strings.Join(facts, ", "))}
}
