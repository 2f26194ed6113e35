// Package lineage tells which processes have started this one.
package lineage

import "os"

const maxDepth = 64

// A Process is known by its number and its program's name, since numbers are used again.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

// Ancestors lists this process's parent, that one's parent, and so on, as far as the system tells.
func Ancestors() (all []Process) {
	for pid := os.Getppid(); pid > 0 && len(all) < maxDepth; {
		name, parent, err := describe(pid)
		if err != nil {
			break
		}
		all = append(all, Process{pid, name})
		pid = parent
	}
	return all
}
