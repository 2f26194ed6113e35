package declared

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A forecast says whether the next boot starts a unit. Of several ways to start it, the greatest counts.
type forecast int

const (
	staysDown forecast = iota
	mayStart
	unread // It depends on unit files that systemd has yet to read.
	starts
)

// everyBootReaches these targets, so the script does not describe them.
var everyBootReaches = strings.Fields(
	"sysinit.target basic.target local-fs.target sockets.target timers.target paths.target")

// atBoot also says why, in words that follow "at boot it".
func (m manager) atBoot(u *unit) (forecast, string) {
	state := shown(cmp.Or(u.fileState, "not enabled"))
	switch {
	case m.isOpenRC && u.fileState == "enabled":
		return starts, "is enabled"
	case m.isOpenRC:
		return staysDown, "is in no runlevel"
	case m.passingAccount != "":
		return staysDown, "does not start, since linger is off for " + shown(m.passingAccount)
	case u.isStale || m.hasNewGoal():
		return unread, ""
	case u.fileState == "masked-runtime":
		return mayStart, "is no longer masked"
	case u.load == "not-found" && m.units[u.socketName()] != nil:
		return min(m.pulledIn(u.socketName(), map[string]bool{}), mayStart), "has no unit, but for a socket of its name"
	case u.load != "loaded":
		return staysDown, "can't be loaded (" + shown(u.load) + ")"
	case !u.outlivesReboot():
		return staysDown, "has no unit file any more"
	}
	direct := m.pulledIn(u.id, map[string]bool{})
	if direct == starts {
		return starts, "is " + state + ", and starts"
	}
	isUnread := direct == unread
	for _, trigger := range u.triggers {
		through := m.pulledIn(trigger, map[string]bool{})
		if through == starts {
			return starts, "is started through " + shown(trigger)
		}
		isUnread = isUnread || through == unread
	}
	if isUnread {
		return unread, ""
	}
	if direct == mayStart || (u.kind == "dbus" && u.fileState != "disabled") {
		return mayStart, "is " + state + ", and may be started on demand"
	}
	return staysDown, "is " + state + ", and nothing starts it"
}

func (m manager) hasNewGoal() bool {
	goal := m.units["default.target"]
	return m.defaultTarget != "" && goal != nil && !slices.Contains(goal.names, m.defaultTarget)
}

func (u *unit) outlivesReboot() bool {
	return !u.isDeleted && u.fileState != "linked-runtime" && !isClearedByReboot(u.fragment)
}

// isClearedByReboot is false for a generator's output, since each boot writes that again.
func isClearedByReboot(file string) bool {
	return strings.HasPrefix(file, "/run/") && !strings.Contains(file, "/systemd/generator")
}

// pulledIn follows what wants or needs a unit, up to the default target.
func (m manager) pulledIn(name string, visited map[string]bool) forecast {
	u, goal := m.units[name], m.units["default.target"]
	switch {
	case slices.Contains(everyBootReaches, name), strings.HasSuffix(name, ".device"):
		return starts
	case u == nil || goal == nil:
		return mayStart
	case u.isStale:
		return unread
	case u.id == goal.id:
		return starts
	case visited[u.id] || u.load != "loaded" || !u.outlivesReboot():
		return staysDown
	}
	visited[u.id] = true
	lasting, passing := m.linkedFrom(u)
	best := staysDown
	if slices.ContainsFunc(u.names, func(name string) bool { return slices.Contains(m.newlyWanted, name) }) {
		best = unread
	}
	for _, parent := range slices.Concat(lasting, u.neededBy) {
		isLinked := slices.Contains(lasting, parent)
		switch {
		case !isLinked && slices.Contains(passing, parent):
		case !isLinked && parent == "multi-user.target":
			// systemd remembers a link that was removed behind its back.
			best = max(best, mayStart)
		default:
			best = max(best, m.pulledIn(parent, visited))
		}
		// A socket or a timer may start the parent, and the parent this unit.
		if other := m.units[parent]; other != nil && m.waitingTrigger(other) != "" {
			best = max(best, mayStart)
		}
	}
	return best
}

// linkedFrom returns the units whose folders hold a link to u, by whether a reboot keeps that link.
func (m manager) linkedFrom(u *unit) (lasting, passing []string) {
	for _, folder := range u.links {
		parent := strings.TrimSuffix(path.Base(folder), path.Ext(folder))
		if known := m.units[parent]; known != nil {
			parent = known.id
		}
		if isClearedByReboot(folder) {
			passing = append(passing, parent)
		} else {
			lasting = append(lasting, parent)
		}
	}
	return lasting, passing
}
