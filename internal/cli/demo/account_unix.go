//go:build unix

package demo

import (
	"os"
	"syscall"
)

const nobody = 65534

// unprivileged also starts a session, as sshd would, so that Ctrl-C reaches a
// probe only by way of the client.
func unprivileged() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}
