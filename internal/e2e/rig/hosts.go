//go:build linux

package rig

import (
	"fmt"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// OwnNetwork moves the test, and what it starts, to a network with loopback
// alone. The thread is never unlocked, so it ends with the test.
func (w World) OwnNetwork(t *testing.T) {
	testenv.NeedRoot(t, "for a network namespace")
	clitest.Binary(t)
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
		t.Fatal(err)
	}
	w.Lab.Run(testenv.Need(t, "ip", "iproute2"), "link", "set", "lo", "up")
}

// Overlay is a server's Prepare script that lays one folder's files over another's.
func Overlay(top, folder string) string {
	return fmt.Sprintf("mount -t overlay -o lowerdir=%s:%s none %s\n", top, folder, folder)
}

// StandIns is a Prepare script that puts shell scripts in a folder of programs.
func (w World) StandIns(folder string, scripts map[string]string) string {
	top := w.Lab.Path("programs")
	for name, script := range scripts {
		w.Lab.Append(filepath.Join(top, name), "#!/bin/sh\n"+script+"\n")
	}
	w.Lab.Run("chmod", "-R", "755", top)
	return Overlay(top, folder)
}

func (w World) Prepared(script string) *sshtest.Server {
	return w.Lab.OpenSSH(sshtest.Options{Prepare: script})
}

// OnlyBusyBox is a Prepare script that leaves no other program but Dropbear, and no DNS.
func (w World) OnlyBusyBox(t *testing.T) string {
	busybox, bin := testenv.Need(t, "busybox", "busybox-static"), w.Lab.Path("bin")
	w.Lab.Run("mkdir", "-m", "755", bin)
	w.Lab.Run("cp", busybox, bin)
	w.Lab.Run(bin+"/busybox", "--install", "-s", bin)
	return w.NoDNS() + "mount --bind " + bin + " /usr/bin\n"
}

// NoDNS is a Prepare script after which only /etc/hosts resolves a name.
func (w World) NoDNS() string {
	return "mount --bind " + w.LabFile("passwd: files\ngroup: files\nshadow: files\nhosts: files\n") +
		" /etc/nsswitch.conf\n"
}
