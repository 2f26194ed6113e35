// Package sshtest starts real OpenSSH and Dropbear servers on loopback for tests.
//
// Under root, each server has a mount namespace with the lab's own accounts,
// /tmp and /run, so the machine's files are left alone. A plain user's servers
// let in that user only.
package sshtest

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A Lab is a set of accounts, keys and servers that ends with its test.
type Lab struct {
	t   testing.TB
	Dir string // readable by the lab's accounts
	Tmp string // what a login sees as its temp folder
	Etc string // holds the passwd, group, shadow and hosts that servers see
	Key Key    // authorized for every account
	// AuthorizedKeys is the file that OpenSSH reads for every account.
	AuthorizedKeys string

	serial atomic.Int32
	uids   map[string]int
}

// New needs OpenSSH's programs.
func New(t testing.TB) *Lab {
	t.Helper()
	testenv.Need(t, "sshd", "openssh-server")
	testenv.Need(t, "ssh-keygen", "openssh-client")
	// Not under /tmp, which the servers see replaced.
	dir, err := os.MkdirTemp("/var/tmp", "sshtest-")
	if err != nil {
		t.Fatal(err)
	}
	l := &Lab{
		t: t, Dir: dir, Tmp: filepath.Join(dir, "tmp"), Etc: filepath.Join(dir, "etc"),
		AuthorizedKeys: filepath.Join(dir, "authorized_keys"), uids: map[string]int{},
	}
	t.Cleanup(func() {
		for account := range l.uids {
			for _, pid := range l.Processes(account) {
				if process, err := os.FindProcess(pid); err == nil {
					process.Kill()
				}
			}
		}
		os.RemoveAll(dir)
	})
	l.Run("chmod", "755", dir)
	l.Run("mkdir", "-m", "1777", l.Tmp)
	l.Run("mkdir", "-m", "755", l.Etc)
	hostname, _ := os.Hostname()
	l.Append(l.Etc+"/passwd", "root:*:0:0::/nonexistent:/bin/sh\nsshd:*:102:65534::/run/sshd:/usr/sbin/nologin\n")
	l.Append(l.Etc+"/group", "root:x:0:\nnogroup:x:65534:\n")
	l.Append(l.Etc+"/shadow", "")
	l.Append(l.Etc+"/hosts", "127.0.0.1 localhost "+hostname+"\n") // or sudo would ask DNS
	l.Key = l.NewKey("ed25519", "")
	l.Authorize(l.Key)
	return l
}

// Path returns an unused name in the lab's folder.
func (l *Lab) Path(stem string) string {
	return filepath.Join(l.Dir, fmt.Sprint(stem, l.serial.Add(1)))
}

// Run runs a program that must succeed, and returns its stdout.
func (l *Lab) Run(program string, args ...string) string {
	l.t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		l.t.Fatalf("%s %q: %v: %s", program, args, err, &stderr)
	}
	return string(out)
}

// Append adds text to a file, which it creates, with its folders, if need be.
func (l *Lab) Append(path, text string) {
	l.t.Helper()
	os.MkdirAll(filepath.Dir(path), 0o755)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		_, err = file.WriteString(text)
		file.Close()
	}
	if err != nil {
		l.t.Fatal(err)
	}
}

// A Key is the path of a private key, with its .pub beside it.
type Key string

// NewKey passes extra to ssh-keygen.
func (l *Lab) NewKey(kind, passphrase string, extra ...string) Key {
	l.t.Helper()
	path := l.Path("key")
	if kind == "rsa" {
		extra = append([]string{"-b", "2048"}, extra...)
	}
	usual := []string{"-q", "-t", kind, "-N", passphrase, "-a", "1", "-C", "lab", "-f", path}
	l.Run("ssh-keygen", append(usual, extra...)...)
	return Key(path)
}

// Public is the key's type and base64, as in known_hosts.
func (k Key) Public() string {
	data, _ := os.ReadFile(string(k) + ".pub")
	return strings.TrimSuffix(string(data), " lab\n")
}

// Fingerprint is by ssh-keygen, so that it is not the product's own word.
func (k Key) Fingerprint() string {
	out, _ := exec.Command("ssh-keygen", "-lf", string(k)+".pub").Output()
	return strings.Fields(string(out))[1]
}

// Authorize lets a key in: at once on OpenSSH, and on Dropbear for later accounts.
func (l *Lab) Authorize(key Key) { l.Append(l.AuthorizedKeys, key.Public()+"\n") }

// An Account describes a throwaway user. The zero value is an ordinary one.
type Account struct {
	Shell     string            // default /bin/bash
	Files     map[string]string // by path below its home
	Groups    []string
	Superuser bool
	Shadow    string // the fields after the name; default a locked password that never expires
}

// Add needs root, and returns the account's name. Its home is Dir/NAME.
func (l *Lab) Add(account Account) string {
	l.t.Helper()
	testenv.NeedRoot(l.t, "to make accounts in a mount namespace")
	home := l.Path("lab")
	name, uid := filepath.Base(home), 0
	if !account.Superuser {
		uid = 3_000_000 + 100*rand.IntN(1_000_000)
		l.uids[name] = uid
	}
	loginShell := cmp.Or(account.Shell, "/bin/bash")
	l.Append(l.Etc+"/passwd", fmt.Sprintf("%s:x:%d:%d::%s:%s\n", name, uid, uid, home, loginShell))
	l.Append(l.Etc+"/shadow", name+":"+cmp.Or(account.Shadow, "*:19000:0:99999:7:::")+"\n")
	l.Append(l.Etc+"/group", fmt.Sprintf("%s:x:%d:\n", name, uid))
	for i, group := range account.Groups {
		l.Append(l.Etc+"/group", fmt.Sprintf("%s:x:%d:%s\n", group, uid+1+i, name))
	}
	authorized, _ := os.ReadFile(l.AuthorizedKeys)
	l.Append(home+"/.ssh/authorized_keys", string(authorized))
	for path, text := range account.Files {
		l.Append(filepath.Join(home, path), text)
	}
	l.Run("chown", "-R", fmt.Sprintf("%d:%d", uid, uid), home)
	return name
}

// Anyone returns an account that can log in: a new one under root, and
// otherwise the user's own, which may have any privileges.
func (l *Lab) Anyone() string {
	l.t.Helper()
	if os.Geteuid() == 0 {
		return l.Add(Account{})
	}
	me, err := user.Current()
	if err != nil {
		testenv.Skip(l.t, "needs an account with a name: "+err.Error())
	}
	shell := os.Getenv("SHELL")
	if strings.HasSuffix(shell, "nologin") || strings.HasSuffix(shell, "false") || me.Username == "nobody" {
		testenv.Skip(l.t, "needs an account that has a login shell")
	}
	return me.Username
}

// Processes lists the living processes of an account that Add made.
func (l *Lab) Processes(account string) []int {
	var pids []int
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		status, _ := os.ReadFile(path)
		uid, ours := l.uids[account]
		isZombie := bytes.Contains(status, []byte("State:\tZ"))
		if ours && bytes.Contains(status, fmt.Appendf(nil, "\nUid:\t%d\t", uid)) && !isZombie {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
