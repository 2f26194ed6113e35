package declared

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// The kernel keeps this many bytes of a process's name.
const maxProcessName = 15

type process struct{ name, owner string }

func readProcess(value string, keys *reader) assertion {
	isPath := strings.HasPrefix(value, "/")
	keys.require(!isPath, "process", "is a path; write only the program's name, as ps -e -o comm shows it")
	return process{name: value, owner: keys.text("owner")}
}

func (p process) value() string { return p.name }

func (p process) qualifiers() []string { return []string{p.owner} }

// kernelName is the name as /proc/PID/status has it.
func (p process) kernelName() string {
	return strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(p.name[:min(len(p.name), maxProcessName)])
}

func (p process) table() question { return fromTable("processes", p.kernelName()) }

// fullName asks which of the processes with a cut name were started under the whole one.
func (p process) fullName() question { return alone("long_name", usualSeconds, p.kernelName(), p.name) }

func (p process) questions() []question {
	asked := []question{p.table()}
	if len(p.name) > maxProcessName {
		asked = append(asked, p.fullName())
	}
	if p.owner != "" && !isNumber(p.owner) {
		asked = append(asked, userQuestion(p.owner))
	}
	return asked
}

func (p process) judge(a *answers) finding {
	result := look(fault.OnTarget("ps -e -o pid,user,comm | grep -F -e %s", p.name[:min(len(p.name), maxProcessName)]))
	uids, problem := p.running(a)
	if problem != "" {
		return result.couldNotLook(problem)
	}
	anyOwner := len(uids)
	if p.owner != "" && anyOwner > 0 {
		wanted, problem := a.uidOf(p.owner)
		if problem != "" {
			return result.couldNotLook(problem)
		}
		uids = slices.DeleteFunc(uids, func(uid string) bool { return uid != wanted })
		result.expects = "one that runs as " + p.owner
	}
	result.measures = []report.Measure{{Name: "processes", Value: float64(len(uids))}}
	switch {
	case len(uids) > 0:
		return result.is(present, "%d running", len(uids))
	case a.to(p.table()).has("hidden"):
		next := fault.OnTarget("grep ' /proc ' /proc/mounts")
		return look(next).couldNotLook("/proc hides other accounts' processes (hidepid)")
	case len(p.name) > maxProcessName && a.to(p.fullName()).has("retitled"):
		return result.couldNotLook(
			"a process has the first 15 bytes of this name, but has replaced its title; check for those 15 bytes")
	case anyOwner > 0:
		return result.is(missing, "%d running, but none as %s", anyOwner, p.owner)
	}
	return result.is(missing, "no such process runs")
}

// running returns the uid of each process of that name. A row is "PID UID NAME".
func (p process) running(a *answers) (uids []string, problem string) {
	table := a.to(p.table())
	var confirmed *reply
	if len(p.name) > maxProcessName {
		confirmed = a.to(p.fullName())
		problem = confirmed.problem
	}
	for _, row := range table.all("process") {
		fields := strings.SplitN(row, " ", 3)
		hasName := len(fields) == 3 && fields[2] == p.kernelName()
		if hasName && (confirmed == nil || slices.Contains(confirmed.all("pid"), fields[0])) {
			uids = append(uids, fields[1])
		}
	}
	return uids, cmp.Or(table.problem, problem)
}
