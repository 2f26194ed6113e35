//go:build unix

// Package secrettest runs a real gnome-keyring on a private D-Bus for one test.
package secrettest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// The bus has no service folders, so it can start nothing by itself.
const busConfig = `<busconfig>
  <type>session</type>
  <listen>unix:path=%s</listen>
  <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>`

const provider = "org.freedesktop.secrets"

// A Bus is a private session bus. It ends with the test.
type Bus struct {
	t       testing.TB
	dir     string
	address string
}

// A Keyring is an unlocked, empty gnome-keyring on a Bus of its own.
type Keyring struct {
	*Bus
	daemon *os.Process
}

// StartBus starts a bus on which no keyring runs.
func StartBus(t testing.TB) *Bus {
	t.Helper()
	program := testenv.Need(t, "dbus-daemon", "dbus")
	// t.TempDir can be too long for a socket's name.
	dir, err := os.MkdirTemp("", "keyring")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	config := filepath.Join(dir, "bus.conf")
	check(t, os.WriteFile(config, fmt.Appendf(nil, busConfig, filepath.Join(dir, "bus")), 0o600))

	bus := &Bus{t: t, dir: dir}
	daemon := exec.Command(program, "--nofork", "--print-address", "--config-file", config)
	printed, err := daemon.StdoutPipe()
	check(t, err)
	bus.start(daemon)
	address, err := bufio.NewReader(printed).ReadString('\n')
	check(t, err)
	bus.address = strings.TrimSpace(address)
	return bus
}

// Start starts a bus with a keyring on it.
func Start(t testing.TB) *Keyring {
	t.Helper()
	program := testenv.Need(t, "gnome-keyring-daemon", "gnome-keyring")
	bus := StartBus(t)
	daemon := exec.Command(program, "--foreground", "--unlock", "--components=secrets")
	daemon.Stdin = strings.NewReader(filepath.Base(bus.dir))
	bus.start(daemon)
	conn := bus.connect()
	defer conn.Close()
	testenv.Eventually(t, "gnome-keyring serves its login keyring", func() bool {
		locked, err := conn.Object(provider, login).GetProperty("org.freedesktop.Secret.Collection.Locked")
		return err == nil && locked.Value() == false
	})
	return &Keyring{Bus: bus, daemon: daemon.Process}
}

const login dbus.ObjectPath = "/org/freedesktop/secrets/collection/login"

// Env is what a child process needs in its environment to find the bus.
func (b *Bus) Env() []string { return []string{"DBUS_SESSION_BUS_ADDRESS=" + b.address} }

// Use points this process at the bus until the test ends. Like t.Setenv, it is not for parallel tests.
func (b *Bus) Use() {
	b.t.Setenv("DBUS_SESSION_BUS_ADDRESS", b.address)
	// The library shares one connection, which must not outlive this bus.
	shared, err := dbus.SessionBus()
	check(b.t, err)
	b.t.Cleanup(func() { shared.Close() })
}

// Lock locks the keyring. With no display to ask on, it stays locked.
func (k *Keyring) Lock() {
	conn := k.connect()
	defer conn.Close()
	service := conn.Object(provider, "/org/freedesktop/secrets")
	check(k.t, service.Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{login}).Err)
}

// Stall stops the daemon, so that calls to it hang.
func (k *Keyring) Stall() { check(k.t, k.daemon.Signal(syscall.SIGSTOP)) }

func (b *Bus) connect() *dbus.Conn {
	conn, err := dbus.Connect(b.address)
	check(b.t, err)
	return conn
}

func (b *Bus) start(daemon *exec.Cmd) {
	daemon.Env = append(b.Env(), "HOME="+b.dir, "XDG_RUNTIME_DIR="+b.dir)
	check(b.t, daemon.Start())
	b.t.Cleanup(func() {
		daemon.Process.Kill()
		daemon.Wait()
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
