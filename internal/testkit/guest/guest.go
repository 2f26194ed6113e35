//go:build linux

// Package guest boots a real Debian under QEMU's emulation, with no way out to the network.
// .ci/guests builds the systems. Their accounts are root, deploy (plain) and ops (sudo with no password).
package guest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// An Init is what starts a guest.
type Init string

// The systemd guest also has polkit and PostgreSQL. Both have nginx, Redis, cron and BusyBox.
const (
	Systemd Init = "systemd"
	OpenRC  Init = "openrc"
)

// bootTime allows for a loaded machine.
const bootTime = 10 * time.Minute

// A Guest is a running system. All that is written in it is thrown away when its test ends.
type Guest struct {
	Port    int    // of its SSH server, on loopback
	Key     string // the path of the private key that every account takes
	HostKey ssh.PublicKey

	t      testing.TB
	dir    string
	signer ssh.Signer
	root   *ssh.Client // nil until it is needed
}

// Boot returns a guest that has finished starting. It skips the test unless the guests have been built.
func Boot(t testing.TB, init Init) *Guest {
	t.Helper()
	built := os.Getenv("SPARK_REMOTE_GUESTS")
	if built == "" {
		t.Skip("needs a booted guest. As root: .ci/guests DIR && SPARK_REMOTE_GUESTS=DIR go test ./internal/e2e/guest")
	}
	g := &Guest{t: t, dir: filepath.Join(built, string(init)), Key: filepath.Join(built, "key")}
	var err error
	g.signer, err = ssh.ParsePrivateKey(g.read(g.Key))
	g.must(err)
	g.HostKey, _, _, _, err = ssh.ParseAuthorizedKey(g.read(filepath.Join(g.dir, "host.pub")))
	g.must(err)
	g.saveBootedOnce()
	g.start(",snapshot=on", "-incoming", "exec:cat booted")
	g.awaitBoot()
	// The clock stood still while the memory was in its file.
	g.Root(fmt.Sprintf("date -s @%d", time.Now().Unix()))
	return g
}

func (g *Guest) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *Guest) read(path string) []byte {
	data, err := os.ReadFile(path)
	g.must(err)
	return data
}

func (g *Guest) login(account string) (*ssh.Client, error) {
	address := fmt.Sprint("127.0.0.1:", g.Port)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	// QEMU accepts a connection before the guest listens, and may then stay silent.
	conn.SetDeadline(time.Now().Add(30 * time.Second))
	opened, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User: account, Auth: []ssh.AuthMethod{ssh.PublicKeys(g.signer)},
		HostKeyCallback: ssh.FixedHostKey(g.HostKey), HostKeyAlgorithms: []string{g.HostKey.Type()},
	})
	if err != nil {
		return nil, err
	}
	conn.SetDeadline(time.Time{})
	return ssh.NewClient(opened, channels, requests), nil
}

func execute(client *ssh.Client, shell, script string) (output string, status int, err error) {
	session, err := client.NewSession()
	if err != nil {
		return "", 0, err
	}
	defer session.Close()
	session.Stdin = strings.NewReader(script)
	// The whole script is read first, so that none of its commands can take a part of it as input.
	printed, err := session.CombinedOutput(shell + ` -c "$(cat)"`)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return string(printed), exit.ExitStatus(), nil
	}
	return string(bytes.TrimRight(printed, "\n")), 0, err
}

// Root runs a script as root under sh -e, and returns its output. The test stops if it fails.
func (g *Guest) Root(script string) string {
	g.t.Helper()
	output, status, err := execute(g.root, "sh -e", script)
	if err != nil || status != 0 {
		g.t.Fatalf("as root, %q gave the status %d (%v):\n%s", script, status, err, output)
	}
	return output
}

// Run runs a script in a new login of the account, with the PATH that such a login has.
func (g *Guest) Run(account, script string) (output string, status int) {
	g.t.Helper()
	client, err := g.login(account)
	g.must(err)
	defer client.Close()
	output, status, err = execute(client, "sh", script)
	g.must(err)
	return output, status
}

// Write makes a file as root, with its folders.
func (g *Guest) Write(path, text string) {
	g.t.Helper()
	encoded := base64.StdEncoding.EncodeToString([]byte(text))
	g.Root(fmt.Sprintf("mkdir -p %q; echo %s | base64 -d >%q", filepath.Dir(path), encoded, path))
}

// Await waits until a script of root's succeeds.
func (g *Guest) Await(script string) {
	g.t.Helper()
	g.Root("tries=0; until { " + script + "\n}; do tries=$((tries + 1)); [ $tries -lt 180 ]; sleep 1; done")
}

// Reboot returns when the guest has started again. Its disk stays as it was.
func (g *Guest) Reboot() {
	g.t.Helper()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := g.Root(bootID)
	execute(g.root, "sh", "reboot") // The connection may end before the answer.
	for deadline := time.Now().Add(bootTime); time.Now().Before(deadline); time.Sleep(2 * time.Second) {
		g.awaitBoot()
		if now, _, err := execute(g.root, "sh", bootID); err == nil && now != before {
			return
		}
	}
	g.t.Fatal("the guest did not reboot")
}

// awaitBoot logs in as root anew, and waits until the init system has started all that it will.
func (g *Guest) awaitBoot() {
	const started = `if [ -d /run/systemd/system ]; then
		case $(systemctl is-system-running --wait) in running | degraded) ;; *) exit 1 ;; esac
	else
		[ "$(cat /run/openrc/softlevel)" = default ] && ! pgrep -x openrc && ! pgrep -x rc
	fi`
	for deadline := time.Now().Add(bootTime); time.Now().Before(deadline); time.Sleep(time.Second) {
		if g.root != nil {
			g.root.Close()
		}
		var err error
		if g.root, err = g.login("root"); err != nil {
			continue
		}
		if _, status, err := execute(g.root, "sh", started); err == nil && status == 0 {
			return
		}
	}
	g.t.Fatal("the guest did not finish booting")
}
