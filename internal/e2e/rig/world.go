//go:build linux

// Package rig holds what the end-to-end tests of several products share.
package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

// A World is a user of the program and a lab of SSH servers.
type World struct {
	*clitest.User
	Lab *sshtest.Lab
}

func NewWorld(t *testing.T) World {
	t.Helper()
	t.Parallel()
	return World{clitest.New(t), sshtest.New(t)}
}

// Address and anyPrivilege are the arguments of add for an account of Lab.Anyone.
func Address(account string, port int) string { return fmt.Sprintf("%s@127.0.0.1:%d", account, port) }

func AnyPrivilege() string {
	if os.Geteuid() == 0 {
		return "manifest.privilege=non-root"
	}
	return "manifest.privilege=root"
}

// Add registers and pins a target through the command.
func (w World) Add(name, account string, server *sshtest.Server, flags ...string) {
	w.Run(append([]string{"add", name, Address(account, server.Port), "-i", string(w.Lab.Key), "--set", AnyPrivilege(),
		"--fingerprint", server.Keys[0].Fingerprint()}, flags...)...).Exits(0)
}

// Register writes a target and its pin by hand, as a CI repository would.
func (w World) Register(name, account string, port int, hostKey sshtest.Key, settings ...string) {
	w.Write("targets/"+name+".toml", fmt.Sprintf(
		"version = 1\nhost = \"127.0.0.1\"\nport = %d\nuser = %q\nidentity_file = %q\n", port, account, w.Lab.Key))
	w.Lab.Append(w.Home+"/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", port, hostKey.Public()))
	if os.Geteuid() != 0 || len(settings) > 0 {
		w.Run(append([]string{"set", name, AnyPrivilege()}, settings...)...).Exits(0)
	}
}

// Doctor registers the target "box" and examines it.
func (w World) Doctor(account string, server *sshtest.Server, settings ...string) clitest.Reply {
	w.Register("box", account, server.Port, server.Keys[0], settings...)
	return w.Run("doctor", "box", "--json")
}

// LockKey makes the line that authorize prints the only one for an account, on either server.
func (w World) LockKey(account string, edit *strings.Replacer) {
	line := edit.Replace(w.Run("authorize", "box").Exits(0).Stdout)
	os.WriteFile(w.Lab.AuthorizedKeys, []byte(line), 0o644)
	os.WriteFile(w.Lab.Dir+"/"+account+"/.ssh/authorized_keys", []byte(line), 0o644)
}

const (
	SomeNonce = "0123456789abcdef0123456789abcdef"
	Trespass  = "touch /tmp/ran"
)

// UserFile makes or replaces a private file below the user's own home folder.
func (w World) UserFile(name, text string) string {
	path := filepath.Join(w.UserHome, name)
	os.Remove(path)
	w.Lab.Append(path, text)
	os.Chmod(path, 0o600)
	return path
}

func (w World) OpenSSHBox(config ...string) *sshtest.Server {
	server := w.Lab.OpenSSH(sshtest.Options{Config: config})
	w.Register("box", w.Lab.Anyone(), server.Port, server.Keys[0])
	return server
}

func (w World) StartServer(kind string) *sshtest.Server {
	if kind == "Dropbear" {
		return w.Lab.Dropbear()
	}
	return w.Lab.OpenSSH(sshtest.Options{})
}
