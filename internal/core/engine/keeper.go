package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/lane"
)

// loginLife is how long a login is kept. A revoked key or a changed group shows only at the next one.
const loginLife = 15 * time.Minute

// A laneSet is the lanes of one snapshot. They hold what targets share, such as the login to
// a bastion, so they are closed when their last user lets go.
type laneSet struct {
	config *inventory.Snapshot
	made   time.Time
	users  atomic.Int32
	// suspect means that one of its connections broke, perhaps at a bastion.
	suspect atomic.Bool
}

func newLaneSet(config *inventory.Snapshot, now time.Time) *laneSet {
	return (&laneSet{config: config, made: now}).hold()
}

func (l *laneSet) hold() *laneSet {
	l.users.Add(1)
	return l
}

func (l *laneSet) release() {
	if l.users.Add(-1) == 0 {
		l.config.Close()
	}
}

// A keeper holds one host's connection between rounds. One goroutine uses it.
type keeper struct {
	rounds   *Rounds
	conn     lane.Conn // nil if there is none
	lanes    *laneSet  // that opened conn, or will
	login    string    // the digest of what conn's login depended on
	loggedIn time.Time
}

// prepare drops a connection that must not serve another round.
func (k *keeper) prepare(login string, current *laneSet) {
	if k.conn != nil {
		host, isHost := k.conn.(lane.HostConn)
		// The age is that of the lanes, because a bastion's login may be that old.
		isDue := k.rounds.now().Add(k.rounds.every).After(k.lanes.made.Add(loginLife))
		if !isHost || host.Closed() || isDue || login != k.login {
			k.drop()
		}
	}
	k.login = login
	if k.conn == nil {
		k.lanes = current
	}
}

// open logs in, unless it has a connection.
func (k *keeper) open(ctx context.Context, through lane.Lane, spec lane.Spec) (lane.Conn, error) {
	if k.conn != nil {
		return k.conn, nil
	}
	began := k.rounds.now()
	conn, err := through.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	k.conn = conn
	k.lanes.hold()
	k.loggedIn = began
	return conn, nil
}

func (k *keeper) drop() {
	if k.conn == nil {
		return
	}
	k.conn.Close(context.Background())
	k.conn = nil
	k.lanes.release()
}
