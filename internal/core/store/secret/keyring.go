package secret

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/zalando/go-keyring"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// patience is how long one call may take. The library has no limit of its own,
// and waits for ever at an unlock prompt. Only tests change it.
var patience = 10 * time.Second

var errAbsent = errors.New("no keyring")

// Absent reports whether err means that this machine simply has no keyring, as
// is usual on servers and in CI. A locked or stalled one is not absent.
func Absent(err error) bool { return errors.Is(err, errAbsent) }

// absentError reads as its report.Error, and is also errAbsent.
type absentError struct{ cause *report.Error }

func (e absentError) Error() string   { return e.cause.Error() }
func (e absentError) Unwrap() []error { return []error{e.cause, errAbsent} }

func absent(why string) error {
	return absentError{fault.New(report.KeyringUnavailable,
		fault.OnClient(
			"dbus-run-session -- sh -c 'systemd-ask-password -n | gnome-keyring-daemon --unlock; exec $SHELL'"),
		"this machine has no keyring: %s; start one, or use ssh-agent for keys and the environment for tokens", why)}
}

// bounded runs one call of the library. A call that is given up on keeps its
// goroutine until the keyring answers or the process ends.
func bounded(ctx context.Context, call func() (string, error)) (string, error) {
	if usesBus() && !hasBus() {
		return "", absent("there is no D-Bus session")
	}
	if ctx.Err() != nil {
		return "", gaveUp(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	type answer struct {
		value string
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		// The library asserts the types of replies, and reads a nil one when the bus dies at a prompt.
		defer func() {
			if recover() != nil {
				answered <- answer{err: errors.New("its reply was cut off or malformed")}
			}
		}()
		value, err := call()
		answered <- answer{value, err}
	}()
	select {
	case got := <-answered:
		return got.value, explain(got.err)
	case <-ctx.Done():
		return "", gaveUp(ctx)
	}
}

func usesBus() bool { return runtime.GOOS != "darwin" && runtime.GOOS != "windows" }

// hasBus follows the library's own search. Where that finds nothing the library
// runs dbus-launch, which leaves two daemons behind.
func hasBus() bool {
	if address := os.Getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" && address != "autolaunch:" {
		return true
	}
	_, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid()))
	if err != nil {
		return false
	}
	// The library also needs to know who we are before it finds that socket.
	conn, err := dbus.SessionBusPrivateNoAutoStartup()
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func gaveUp(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return fault.New(report.Interrupted, fault.Ours("secret list"), "interrupted while waiting for the keyring")
	}
	err := fault.New(report.KeyringUnavailable, fault.Ours("secret list"),
		"the keyring did not answer in time: it is stalled, or waits at an unlock prompt on the desktop; "+
			"answer that, or restart the keyring")
	err.Retriable = true
	return err
}

func explain(err error) error {
	if err == nil || errors.Is(err, keyring.ErrNotFound) {
		return err
	}
	busErr, _ := errors.AsType[dbus.Error](err)
	_, unreachable := errors.AsType[*net.OpError](err)
	switch text := err.Error(); {
	case errors.Is(err, keyring.ErrSetDataTooBig):
		return fault.New(report.Usage, fault.Ours("secret list"),
			"this system's keyring takes about 2,500 bytes an item; nothing was stored")
	case errors.Is(err, keyring.ErrUnsupportedPlatform):
		return absent("none is supported on " + runtime.GOOS)
	case unreachable, strings.Contains(text, "invalid bus address"):
		return absent("nothing answers at DBUS_SESSION_BUS_ADDRESS")
	case busErr.Name == "org.freedesktop.DBus.Error.ServiceUnknown":
		return absent("nothing on the D-Bus session provides org.freedesktop.secrets")
	// The library has no type for a failed unlock. On macOS, 36 is the status of security(1) for it.
	case busErr.Name == "org.freedesktop.Secret.Error.IsLocked",
		strings.Contains(text, "failed to unlock"),
		text == "exit status 36":
		return fault.New(report.KeyringUnavailable, unlockCommand(),
			"the keyring is locked, or has not been created yet")
	}
	return fault.New(report.KeyringUnavailable, fault.Ours("secret list"), "the keyring failed: %v", err)
}

func unlockCommand() report.Next {
	if runtime.GOOS == "darwin" {
		return fault.OnClient("security unlock-keychain")
	}
	return fault.OnClient("systemd-ask-password -n | gnome-keyring-daemon --replace --unlock")
}
