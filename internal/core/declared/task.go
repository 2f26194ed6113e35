package declared

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A task is a living process that has a wanted name, or may have it.
type task struct {
	pid, uid string
	age      time.Duration
	// doubt says why it does not count as running. Such a process is not absent either.
	doubt string
}

func setOf(items []string) map[string]bool {
	set := map[string]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}

// find reads rows of "PID UID STATE AGE NAME". It knows the names that pgrep and pidof know.
func (p process) find(a *answers) (tasks []task, problem string) {
	r := a.to(p.table())
	names := commandNames{
		setOf(r.all("program")), setOf(r.all("script")), setOf(r.all("title")), setOf(r.all("sibling")),
	}
	for _, row := range r.all("process") {
		fields := strings.SplitN(row, " ", 5)
		if len(fields) < 5 {
			return nil, "the target listed a process as " + shown(row)
		}
		pid, state := fields[0], fields[2]
		isNamed, doubt := p.isNameOf(pid, fields[4], names)
		if isNamed && strings.EqualFold(state, "T") {
			doubt = "it is stopped by a signal or a debugger"
		}
		if isNamed || doubt != "" {
			seconds, _ := strconv.ParseInt(fields[3], 10, 32)
			tasks = append(tasks, task{pid, fields[1], time.Duration(max(seconds, 0)) * time.Second, doubt})
		}
	}
	return tasks, r.problem
}

// commandNames are the wanted names that the target found in command lines, each as "PID NAME".
// A sibling is the PID of a process that was started under another long name with the same start.
type commandNames struct{ program, script, title, sibling map[string]bool }

func (p process) isNameOf(pid, kernelName string, names commandNames) (isNamed bool, doubt string) {
	key := pid + " " + p.name
	isCut := len(p.name) > maxProcessName && kernelName == statusName(cutName(p.name))
	switch {
	case startsTitle(kernelName, p.name), names.program[key], isCut && (names.script[key] || names.title[key]):
		return true, ""
	case names.title[key]:
		return false, fmt.Sprintf("only the title of a process starts so; check for %q with args", shown(kernelName))
	case isCut && !names.sibling[pid]:
		return false, "a process has the first 15 bytes of this name, and the rest can't be seen; check for those 15"
	case p.program() == p.name:
		return false, ""
	}
	key = pid + " " + p.program()
	if startsTitle(kernelName, cutName(p.program())) || names.program[key] || names.title[key] {
		const advice = "no process has this name, but %q runs; check for that, with the rest in args"
		return false, fmt.Sprintf(advice, p.program())
	}
	return false, ""
}

// startsTitle reports whether the kernel's name is the name, or a title such as "tmux: server" that starts with it.
func startsTitle(kernelName, name string) bool {
	rest, found := strings.CutPrefix(kernelName, statusName(name))
	return found && (rest == "" || rest[0] == ' ' || rest[0] == ':')
}
