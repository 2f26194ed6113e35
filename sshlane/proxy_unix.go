//go:build unix

package sshlane

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives a program its own session. It then has no terminal to prompt on,
// and its children share one process group.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	endWithUs(command.SysProcAttr)
}

func killGroup(leader *os.Process) { syscall.Kill(-leader.Pid, syscall.SIGKILL) }
