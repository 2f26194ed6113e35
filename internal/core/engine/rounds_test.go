package engine

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A countingHost is both the lane and its connection.
type countingHost struct {
	lane.Conn
	now    time.Time
	logins []time.Time
	open   int
}

func (h *countingHost) Identity() report.Identity   { return report.Identity{} }
func (h *countingHost) Offers() []string            { return nil }
func (h *countingHost) Closed() bool                { return false }
func (h *countingHost) Close(context.Context) error { h.open--; return nil }

type countingLane struct{ host *countingHost }

func (countingLane) Enforces(targets.Target) lane.Traits { return lane.Traits{} }
func (countingLane) Close()                              {}

func (l countingLane) Open(context.Context, lane.Spec) (lane.Conn, error) {
	l.host.logins = append(l.host.logins, l.host.now)
	l.host.open++
	return l.host, nil
}

func TestRoundsLogInAfreshWithinFifteenMinutes(t *testing.T) {
	home, host := state.Home{Dir: t.TempDir()}, &countingHost{now: time.Now()}
	os.Mkdir(home.Path("targets"), 0o700)
	os.WriteFile(home.Path("targets", "web.toml"), []byte("version = 1\nhost = 'web.test'\nuser = 'u'\n"), 0o600)
	e := New(Options{Home: home, Lanes: []lane.Handle{lane.Seal(targets.SSH, func(lane.Env) lane.Lane { return countingLane{host} })}})
	reads := &scripted{plan: Plan{Effect: Reads, Classes: []capability.Class{capability.ReadOnly}}}
	rounds := e.Repeat(Selection{}, Command{Name: "doctor", Action: reads.perform}, time.Minute)
	rounds.now = func() time.Time { return host.now }
	series := rounds.Series("web")
	for range 100 {
		if _, err := rounds.Reload(); err != nil {
			t.Fatal(err)
		}
		if result := series.Next(t.Context()); result.Error != nil {
			t.Fatal(result.Error)
		}
		host.now = host.now.Add(time.Minute)
	}
	for i, next := range append(host.logins[1:], host.now) {
		if gap := next.Sub(host.logins[i]); gap > 15*time.Minute {
			t.Errorf("a login lasted %v", gap)
		}
	}
	series.Close()
	rounds.Close()
	if len(host.logins) > 10 || host.open != 0 || rounds.lanes.users.Load() != 0 {
		t.Errorf("%d logins, of which %d are open", len(host.logins), host.open)
	}
}
