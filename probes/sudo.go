package probes

import (
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

// sudoRights is what "sudo -n -l" showed.
type sudoRights struct {
	// level is for drift: "none", "with a password", "with no password", or empty if unknown.
	level string
	roads []road
	// refusal is set if sudo refused, now or while its files were as they are.
	refusal *evidence.SudoRefusal
	age     string // says how old that refusal is, if sudo was not asked
}

func (x exam) sudo() sudoRights {
	status, installed := x.Facts.Get("sudo")
	lines, whole := x.list("sudo-said")
	said := strings.Join(lines, " ")
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	stamp := x.text("sudo-stamp")
	switch {
	case !x.done("privilege"):
		return sudoRights{}
	case !installed:
		return sudoRights{level: "none"}
	case status == "unchanged" && stamp != "" && stamp == x.SudoRefusal.StampAt(x.Sent):
		rights := x.refusedSudo(x.SudoRefusal)
		if age := x.Sent.Sub(x.SudoRefusal.Time); age >= time.Minute {
			rights.age = " (sudo was last asked " + strings.TrimSuffix(age.Truncate(time.Minute).String(), "0s") + " ago; its files are unchanged)"
		}
		return rights
	case status == "unchanged":
	case mentions("is not allowed to run sudo", "may not run sudo", "not in the sudoers"):
		return sudoRights{level: "none", refusal: newRefusal(stamp, x.Sent, false)}
	case status == "0" && len(lines) > 0:
		return x.listedSudo(lines, whole)
	case mentions("password is required", "authentication is required"):
		return x.refusedSudo(newRefusal(stamp, x.Sent, true))
	case mentions("no new privileges", "must be owned by uid 0", "effective uid is not 0", "you do not exist in the passwd"):
		return sudoRights{level: "none"} // sudo can't work for this login
	}
	unclear := sudoRoad(fault.OnTarget("sudo -l"), true, "can't tell what sudo allows: it said "+strings.ReplaceAll(`"`+brief(said)+`"`, ";", ":"))
	return sudoRights{roads: unclear}
}

func newRefusal(stamp string, now time.Time, wantsPassword bool) *evidence.SudoRefusal {
	if _, ok := natural(stamp, 1<<62); !ok {
		stamp = ""
	}
	return &evidence.SudoRefusal{Stamp: stamp, Time: now, WantsPassword: wantsPassword}
}

// refusedSudo goes by circumstance, since sudo asks for a password even of an
// account that has no rights.
func (x exam) refusedSudo(refusal *evidence.SudoRefusal) sudoRights {
	rights := sudoRights{level: "none", refusal: refusal}
	if !refusal.WantsPassword {
		return rights
	}
	groups, _ := x.groups()
	if i := slices.IndexFunc(groups, func(g member) bool { return slices.Contains(adminGroups, g.name) }); i >= 0 {
		rights.roads = sudoRoad(x.leave(groups[i].name), true, x.user()+" is in group "+groups[i].name+", so sudo is likely open with a password")
	} else if x.text("sudo-file") != "" {
		rights.roads = sudoRoad(x.listRights(), true, x.user()+" has a file in /etc/sudoers.d, so sudo is likely open with a password")
	}
	if rights.roads != nil {
		rights.level = "with a password"
	}
	return rights
}

func (x exam) listedSudo(lines []string, whole bool) sudoRights {
	var open []string
	rules := 0
	for _, line := range lines {
		if !strings.HasPrefix(line, "(") && !strings.Contains(line, "NOPASSWD") {
			continue
		}
		rules++
		if strings.Contains(line, "NOPASSWD") || x.text("sudo-open") != "" {
			rule := strings.NewReplacer("NOPASSWD; ", "", "NOPASSWD;", "").Replace(line)
			open = append(open, strings.ReplaceAll(rule, ";", ":"))
		}
	}
	says := "sudo needs no password"
	switch {
	case len(open) > 0:
		says += " for " + few(open[:1])
		if len(open) > 1 {
			says += " and " + counted(len(open)-1, "more rule")
		}
	case rules > 0 && whole:
		return sudoRights{level: "with a password", roads: sudoRoad(x.listRights(), true, "sudo is open with a password")}
	default:
		// By default, sudo lists without a password only if some rule needs none.
		says += " to list rights that can't be read in full"
	}
	return sudoRights{level: "with no password", roads: sudoRoad(x.listRights(), false, says)}
}

func (x exam) listRights() report.Next {
	return fault.OnTarget("sudo grep -rnE -e %s /etc/sudoers /etc/sudoers.d", "NOPASSWD|authenticate|"+x.user())
}

func sudoRoad(next report.Next, risk bool, says string) []road {
	return []road{{says: says, next: next, needs: capability.PrivilegeSudoGated, risk: risk}}
}
