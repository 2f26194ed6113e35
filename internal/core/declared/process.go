package declared

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// The kernel keeps this many bytes of a process's name.
	maxProcessName = 15
	maxProcesses   = 1 << 22
)

// Only the kernel's threads have a slash in their names, as in ksoftirqd/0 and jbd2/vda-8.
var kernelThreadName = regexp.MustCompile(`^(jbd2/|xfs[a-z-]*/|kworker/|\w+/[0-9])`)

type process struct {
	name, owner, args  string
	minCount, maxCount int64 // -1 for any
	minAge             time.Duration
}

func readProcess(value string, keys *reader) assertion {
	refuseImpossibleName(keys, "process", value, "write the program's name, and a part of its command line in args")
	keys.require(!strings.Contains(value, "/") || kernelThreadName.MatchString(value), "process",
		"is a path; write only the program's name, as ps -e -o comm shows it, and the rest in args")
	keys.require(!strings.HasPrefix(value, "^") && !strings.HasSuffix(value, "$"), "process",
		"is the pattern %q; write %q", value, strings.Trim(value, "^$"))
	keys.require(!isNumber(value), "process", "is a number; write the program's name, as ps -e -o comm shows it")
	p := process{
		name:     value,
		owner:    readAccountName(keys, "owner", keys.text("owner")),
		args:     keys.text("args"),
		minCount: keys.number("min_count", 1, maxProcesses),
		maxCount: keys.number("max_count", 1, maxProcesses),
		minAge:   keys.duration("min_age"),
	}
	keys.require(!strings.Contains(p.args, "\n"), "args", "must be one line; write a blank between two arguments")
	keys.require(p.maxCount >= p.minCount, "max_count", "is below min_count, so nothing could pass")
	return p
}

func (p process) value() string        { return p.name }
func (p process) qualifiers() []string { return []string{p.owner, p.args} }

// program is the name's first word.
func (p process) program() string {
	word, _, _ := strings.Cut(p.name, " ")
	return word
}

func cutName(name string) string { return name[:min(len(name), maxProcessName)] }

// statusName is a name as /proc/PID/status has it.
func statusName(name string) string { return strings.ReplaceAll(name, `\`, `\\`) }

func (p process) table() question {
	names := slices.Compact([]string{p.name, p.program(), cutName(p.program())})
	return fromTable("programs", strings.Join(names, "\n")).onlyToday()
}

func (p process) arguments() question {
	return fromTable("arguments", cutName(p.program())+"\n"+p.args).onlyToday()
}

// releasedQuestions only keep an old line's digest whole. That script saw neither a title nor a stopped process.
func (p process) releasedQuestions() []question {
	short := statusName(cutName(p.name))
	asked := []question{fromTable("processes", short).onlyReleased()}
	if len(p.name) > maxProcessName {
		asked = append(asked, alone("long_name", usualSeconds, short, p.name).onlyReleased())
	}
	return asked
}

func (p process) questions() []question {
	asked := append(p.releasedQuestions(), p.table())
	if p.args != "" {
		asked = append(asked, p.arguments())
	}
	if !isNumber(p.owner) {
		asked = append(asked, userNamed(p.owner).questions()...)
	}
	return asked
}

func (p process) judge(a *answers) finding {
	result := look(fault.OnTarget("ps -e -o pid,user,stat,etime,comm | grep -F -e %s", cutName(p.program())))
	named, problem := p.find(a)
	uid := ""
	if problem == "" && p.owner != "" {
		uid, problem = a.idOf(userNamed(p.owner))
		result.expects = "one that runs as " + p.owner
	}
	chosen := slices.DeleteFunc(slices.Clone(named), func(t task) bool { return p.owner != "" && t.uid != uid })
	if problem == "" && p.args != "" {
		chosen, problem = p.withArguments(a, chosen)
	}
	if problem != "" {
		return result.couldNotLook(problem)
	}
	running := slices.DeleteFunc(slices.Clone(chosen), func(t task) bool { return t.doubt != "" })
	result.measures = []report.Measure{{Name: "processes", Value: float64(len(running))}}
	table := a.to(p.table())
	isHidden := table.has("hidden") && (p.owner == "" || uid != table.first("hidden"))
	needsThemAll := int64(len(running)) < max(p.minCount, 1) || p.maxCount >= 0
	switch {
	case isHidden && needsThemAll:
		next := fault.OnTarget("grep ' /proc ' /proc/mounts")
		return look(next).couldNotLook("/proc hides other accounts' processes (hidepid)")
	case len(running) > 0:
		return p.judgeRunning(result, running)
	case len(chosen) > 0:
		return result.is(between, "%s", chosen[0].doubt)
	case len(named) > 0:
		return result.is(missing, "%d running, but none %s", len(named), p.conditions())
	}
	return result.is(missing, "no such process runs")
}

func (p process) conditions() string {
	switch {
	case p.args == "":
		return "as " + p.owner
	case p.owner == "":
		return "with those arguments"
	}
	return fmt.Sprintf("as %s with those arguments", p.owner)
}

func (p process) withArguments(a *answers, tasks []task) (_ []task, problem string) {
	r := a.to(p.arguments())
	fits := setOf(r.all(strconv.Itoa(a.places[p.arguments()].position)))
	return slices.DeleteFunc(tasks, func(t task) bool { return !fits[t.pid] }), r.problem
}

func (p process) judgeRunning(result finding, running []task) finding {
	count := int64(len(running))
	result = result.is(present, "%d running", count)
	result.expect(count >= p.minCount, "%d running; expected at least %d", count, p.minCount)
	result.expect(p.maxCount < 0 || count <= p.maxCount, "%d running; expected at most %d", count, p.maxCount)
	// Workers come and go, so only as many as must run must be old enough.
	slices.SortFunc(running, func(a, b task) int { return cmp.Compare(b.age, a.age) })
	age := running[min(max(p.minCount, 1), count)-1].age
	result.expect(p.minAge == 0 || age >= p.minAge,
		"it has run for %s; expected at least %v", units.About(age), units.Duration(p.minAge))
	return result
}
