package engine

import (
	"context"
	"crypto/ed25519"
	"os"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/targets"
)

// A notedLane notes that it was used. A real lane holds the bastion's login, so a new login needs a new lane.
type notedLane struct {
	countingLane
	used map[*notedLane]bool
}

func (l *notedLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	l.used[l] = true
	return l.countingLane.Open(ctx, spec)
}

func newPin(host string) string {
	public, _, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewPublicKey(public)
	return host + " " + string(ssh.MarshalAuthorizedKey(key))
}

func TestRoundsKeepNoLoginAfterItsPinHasChanged(t *testing.T) {
	home, host := state.Home{Dir: t.TempDir()}, &countingHost{}
	os.Mkdir(home.Path("targets"), 0o700)
	os.WriteFile(home.Path("targets", "gate.toml"), []byte("version = 1\nhost = 'gate.test'\nuser = 'u'"), 0o600)
	os.WriteFile(home.Path("targets", "web.toml"),
		[]byte("version = 1\nhost = 'web.test'\nuser = 'u'\njump = 'gate'"), 0o600)
	used := map[*notedLane]bool{}
	handle := lane.Seal(targets.SSH, func(lane.Env) lane.Lane { return &notedLane{countingLane{host}, used} })
	reads := &scripted{plan: Plan{Effect: Reads, Classes: []capability.Class{capability.ReadOnly}}}
	e := New(Options{Home: home, Lanes: []lane.Handle{handle}})
	rounds := e.Repeat(Selection{Names: []string{"web"}}, Command{Name: "doctor", Action: reads.perform}, time.Minute)
	defer rounds.Close()
	series := rounds.Series("web")
	defer series.Close()

	web, newWeb, gate, newGate := newPin("web.test"), newPin("web.test"), newPin("gate.test"), newPin("gate.test")
	for _, step := range []struct {
		name, pins string
		logins     int
	}{
		{"the first round", web + gate, 1},
		{"another host is pinned", web + gate + newPin("other.test"), 1},
		{"the target's pin changes", newWeb + gate, 2},
		{"the bastion's pin changes", newWeb + newGate, 3},
		{"the target's key is revoked", newWeb + newGate + "@revoked " + newWeb, 4},
	} {
		os.WriteFile(home.Path("known_hosts"), []byte(step.pins), 0o600)
		if roster, err := rounds.Reload(); err != nil || len(roster.Broken) > 0 {
			t.Fatal(step.name, err, roster.Broken)
		}
		if result := series.Next(t.Context()); result.Error != nil {
			t.Fatal(step.name, result.Error)
		}
		if len(host.logins) != step.logins || len(used) != step.logins || host.open != 1 {
			t.Fatalf("%s: %d logins through %d lanes, and %d open; want %d of each, and 1 open",
				step.name, len(host.logins), len(used), host.open, step.logins)
		}
	}
}
