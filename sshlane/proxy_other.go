//go:build !unix

package sshlane

import (
	"os"
	"os/exec"
)

func isolate(*exec.Cmd) {}

// killGroup ends only the program itself, since this system has no process groups.
func killGroup(leader *os.Process) { leader.Kill() }
