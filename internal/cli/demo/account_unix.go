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

// giveToProbe hands a folder to the account that the probe runs as.
func giveToProbe(path string) error {
	account := unprivileged()
	if account == nil || account.Credential == nil {
		return nil
	}
	return os.Chown(path, int(account.Credential.Uid), int(account.Credential.Gid))
}
