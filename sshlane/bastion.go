package sshlane

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A bastion is the one login to a jump host that all targets behind it share.
// Its fields are written under sshLane.mu, before settled is closed.
type bastion struct {
	settled chan struct{}
	conn    *conn
	err     *report.Error
	at      time.Time
}

// worthRedialling lets doctor --wait see a jump host come up. A rejected login
// is never tried again.
func (b *bastion) worthRedialling() bool {
	return b.err != nil && b.err.Retriable && time.Since(b.at) > time.Second || b.conn != nil && b.conn.wire.closed.Load()
}

// bastion returns the connection to the last of the jumps.
func (l *sshLane) bastion(ctx context.Context, jumps []targets.Target) (*conn, error) {
	hop := jumps[len(jumps)-1]
	l.mu.Lock()
	shared := l.bastions[hop.Name]
	first := shared == nil || shared.worthRedialling()
	if first {
		shared = &bastion{settled: make(chan struct{})}
		l.bastions[hop.Name] = shared
	}
	l.mu.Unlock()

	if first {
		opened, err := l.login(ctx, hop, jumps[:len(jumps)-1])
		l.mu.Lock()
		shared.conn, shared.at = opened, time.Now()
		if err != nil {
			shared.err = atHop(hop, err)
		}
		l.mu.Unlock()
		close(shared.settled)
	}
	defer lane.Pause(ctx)()
	<-shared.settled // the first caller's budget, or the same interrupt, ends this
	if shared.err != nil {
		return nil, shared.err
	}
	return shared.conn, nil
}

// atHop blames a jump host, unless an earlier one is at fault.
func atHop(hop targets.Target, err error) *report.Error {
	blamed := fault.From(err)
	if blamed.Hop == "" && blamed.Code != report.Interrupted && blamed.Code != report.ConfigInvalid {
		blamed.Hop, blamed.Message = hop.Name, "at jump host "+hop.Name+": "+blamed.Message
	}
	return blamed
}
