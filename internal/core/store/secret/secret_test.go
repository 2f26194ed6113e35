//go:build linux

package secret

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/report"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNames(t *testing.T, want ...string) {
	t.Helper()
	if got, err := List(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Fatalf("List = %q, %v; want %q", got, err, want)
	}
}

// wantUnavailable checks that all four calls fail in the same way.
func wantUnavailable(t *testing.T, isAbsent bool, phrase string) {
	t.Helper()
	_, _, getErr := Get(t.Context(), "A")
	_, listErr := List(t.Context())
	for _, err := range []error{getErr, listErr, Set(t.Context(), "A", "v"), Remove(t.Context(), "A")} {
		if !fault.Is(err, report.KeyringUnavailable) || Absent(err) != isAbsent || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v (absent %t), want keyring_unavailable with %q (absent %t)", err, Absent(err), phrase, isAbsent)
		}
	}
}

func TestSecretsRoundTripThroughARealKeyring(t *testing.T) {
	secrettest.Start(t).Use()
	ctx, value := t.Context(), " "+rand.Text()+" é "
	wantNames(t)
	must(t, Set(ctx, "passphrase.web", "first"))
	must(t, Set(ctx, "passphrase.web", value))
	must(t, Set(ctx, "HF_TOKEN", value))
	wantNames(t, "HF_TOKEN", "passphrase.web")
	if got, found, err := Get(ctx, "passphrase.web"); got != value || !found || err != nil {
		t.Fatalf("Get = %q, %t, %v", got, found, err)
	}
	must(t, Remove(ctx, "passphrase.web"))
	if _, found, err := Get(ctx, "passphrase.web"); found || err != nil {
		t.Fatalf("after Remove, Get = %t, %v", found, err)
	}
	must(t, Remove(ctx, "passphrase.web"))
	must(t, keyring.Delete(service, "HF_TOKEN"))
	wantNames(t)
}

func TestANewerIndexIsRefusedAndKept(t *testing.T) {
	secrettest.Start(t).Use()
	must(t, keyring.Set(service, indexItem, "version 2\nA"))
	if err := Set(t.Context(), "B", "v"); !fault.Is(err, report.KeyringUnavailable) {
		t.Fatalf("Set = %v", err)
	}
	if index, _ := keyring.Get(service, indexItem); index != "version 2\nA" {
		t.Fatalf("the index became %q", index)
	}
}

func TestBadInputIsRefusedBeforeTheKeyringAndNotRepeated(t *testing.T) {
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+filepath.Join(t.TempDir(), "none"))
	value := rand.Text()
	for _, c := range [][2]string{{"", "v"}, {"A=" + value, "v"}, {indexItem, "v"}, {"-a", "v"}, {strings.Repeat("a", 129), "v"},
		{"A", ""}, {"passphrase.a", "-----\n" + value}, {"A", value + "\x00"}, {"A", strings.Repeat("v", MaxValueBytes+1)}} {
		if err := Set(t.Context(), c[0], c[1]); !fault.Is(err, report.Usage) || strings.Contains(err.Error(), value) {
			t.Errorf("Set(%.20q, %.20q) = %v", c[0], c[1], err)
		}
	}
}

func TestNoBusIsAbsentAndNothingIsLaunched(t *testing.T) {
	if _, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid())); err == nil {
		t.Skip("this user has a session bus, which a test must leave alone")
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "dbus-launch"), []byte("#!/bin/sh\n: > \"$0.ran\"\n"), 0o700))
	t.Setenv("PATH", dir)
	for _, address := range []string{"", "autolaunch:"} {
		t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
		wantUnavailable(t, true, "no D-Bus session")
	}
	if _, err := os.Stat(filepath.Join(dir, "dbus-launch.ran")); err == nil {
		t.Fatal("dbus-launch was run")
	}
}

func TestADeadBusIsAbsent(t *testing.T) {
	for _, address := range []string{"unix:path=" + filepath.Join(t.TempDir(), "gone"), "disabled:", "/dev/null"} {
		t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
		wantUnavailable(t, true, "nothing answers")
	}
}

func TestABusWithoutAKeyringIsAbsent(t *testing.T) {
	secrettest.StartBus(t).Use()
	wantUnavailable(t, true, "org.freedesktop.secrets")
}

func TestALockedKeyringIsNamed(t *testing.T) {
	ring := secrettest.Start(t)
	ring.Use()
	must(t, Set(t.Context(), "A", "v"))
	ring.Lock()
	wantUnavailable(t, false, "locked")
}

func TestAStalledKeyringIsGivenUpOn(t *testing.T) {
	ring := secrettest.Start(t)
	ring.Use()
	ring.Stall()
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 100 * time.Millisecond
	wantUnavailable(t, false, "stalled")

	patience = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if _, _, err := Get(ctx, "A"); !fault.Is(err, report.Interrupted) {
		t.Fatalf("cancelled Get = %v", err)
	}
}
