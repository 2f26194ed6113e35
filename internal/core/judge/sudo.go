package judge

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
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

// sudoStamp lets the script leave sudo alone while a refusal still holds.
func sudoStamp(_ targets.Target, memory evidence.Memory) string {
	return memory.SudoRefusal.StampAt(time.Now())
}

func rememberSudoRefusal(x exam, memory *evidence.Memory) { memory.SudoRefusal = x.sudo().refusal }

func (x exam) sudo() sudoRights {
	status, installed := x.Facts.Get("sudo")
	lines, whole := x.list("sudo-said")
	said := strings.Join(lines, " ")
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	refusal := &evidence.SudoRefusal{
		Time: x.Sent, Mailer: x.text("mailer") != "", RulesHidden: x.text("sudo-hidden") != "",
	}
	if _, ok := parseCount(x.text("sudo-stamp"), math.MaxInt64); ok {
		refusal.Stamp = x.text("sudo-stamp")
	}
	switch {
	case !x.done("privilege"):
		return sudoRights{}
	case !installed:
		return sudoRights{level: "none"}
	case status == "unchanged" && refusal.Stamp != "" && refusal.Stamp == x.SudoRefusal.StampAt(x.Sent):
		refusal = x.SudoRefusal
	case status == "unchanged":
		// The refusal lapsed while the probe was on its way, or there never was one.
		return sudoRights{roads: sudoRoad(rerun(x.Evidence), true, "can't tell what sudo allows: it was not asked")}
	case status == "0" && slices.ContainsFunc(lines, isSudoRule):
		return x.listedSudo(lines, whole)
	case mentions("is not allowed to run sudo", "may not run sudo", "not in the sudoers", "afraid I can't do that"):
	case mentions("password is required", "authentication is required", "Interaction is required"):
		refusal.WantsPassword = true
	case mentions("must have a tty"):
		refusal.Unclear = "says that it must have a tty (requiretty), so a login with a terminal may get root"
	case mentions("no new privileges", "must be owned by uid 0", "effective uid is not 0",
		"you do not exist in the passwd"):
		return sudoRights{level: "none"} // sudo can't work for this login
	case status == "0" && len(lines) > 0:
		return x.listedSudo(lines, whole)
	default:
		refusal.Unclear = fmt.Sprintf("exited %s and said %q", brief(status), strings.ReplaceAll(brief(said), ";", ":"))
	}
	return x.refusedSudo(refusal)
}

// refusedSudo goes by circumstance, since sudo asks for a password even of an
// account that has no rights.
func (x exam) refusedSudo(refusal *evidence.SudoRefusal) sudoRights {
	rights := sudoRights{level: "none", refusal: refusal}
	if age := x.Sent.Sub(refusal.Time); age >= time.Minute {
		asked := units.Duration(age.Truncate(time.Minute))
		rights.age = fmt.Sprintf(" (sudo was last asked %v ago; no change seen in its files)", asked)
	}
	groups, _ := x.groups()
	admin := slices.IndexFunc(groups, func(g member) bool { return slices.Contains(adminGroups, g.name) })
	const likely = ", so sudo is likely open with a password"
	switch {
	case refusal.Unclear != "":
		says := "can't tell what sudo allows: it " + refusal.Unclear + rights.age
		rights.level, rights.roads = "", sudoRoad(fault.OnTarget("sudo -l"), true, says)
	case refusal.WantsPassword && admin >= 0:
		says := x.user() + " is in group " + groups[admin].name + likely
		rights.level, rights.roads = "with a password", sudoRoad(x.leave(groups[admin].name), true, says)
	case refusal.WantsPassword && x.text("sudo-file") != "":
		says := brief(x.text("sudo-file")) + " names " + x.user() + likely
		rights.level, rights.roads = "with a password", sudoRoad(x.listRights(), true, says)
	case refusal.RulesHidden && x.Sent.Sub(refusal.Time) > hiddenRulesLife:
		says := "can't tell what sudo allows now: its rules can change unseen, and each question may mail root"
		rights.level, rights.roads = "", sudoRoad(x.letSudoList(), true, says+rights.age)
	}
	return rights
}

// hiddenRulesLife is as long as a watch keeps a login, and so can miss a changed group too.
const hiddenRulesLife = 15 * time.Minute

// letSudoList makes sudo answer without a password, so that it has no refusal to mail.
func (x exam) letSudoList() report.Next {
	rule := "Defaults:" + x.user() + " listpw=never"
	return fault.OnTarget("echo %s | sudo EDITOR='tee -a' visudo -f /etc/sudoers.d/listpw", rule)
}

func isSudoRule(line string) bool {
	return strings.HasPrefix(line, "(") || strings.Contains(line, "NOPASSWD")
}

func (x exam) listedSudo(lines []string, whole bool) sudoRights {
	var open []string
	rules := 0
	for _, line := range lines {
		if !isSudoRule(line) {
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
			says += " and " + excerpt.Count(len(open)-1, "more rule")
		}
	case rules > 0 && whole:
		roads := sudoRoad(x.listRights(), true, "sudo is open with a password")
		return sudoRights{level: "with a password", roads: roads}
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
