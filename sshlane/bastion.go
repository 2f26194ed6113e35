package sshlane

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A bastion is the one login to a jump host that all targets behind it share.
// Its fields are written under sshLane.mu, before done is closed.
type bastion struct {
	done     chan struct{}
	conn     *conn
	err      *report.Error
	finished time.Time
}

// needsNewLogin lets doctor --wait see a jump host come up. A rejected login is never tried again.
func (b *bastion) needsNewLogin() bool {
	if b.err != nil {
		return b.err.Retriable && time.Since(b.finished) > time.Second
	}
	return b.conn != nil && b.conn.wire.closed.Load()
}

// bastion returns the connection to the last of the jumps. The first caller logs in, and the others wait for it.
func (l *sshLane) bastion(ctx context.Context, jumps []targets.Target) (*conn, error) {
	hop := jumps[len(jumps)-1]
	l.mu.Lock()
	shared := l.bastions[hop.Name]
	isFirst := shared == nil || shared.needsNewLogin()
	if isFirst {
		shared = &bastion{done: make(chan struct{})}
		l.bastions[hop.Name] = shared
	}
	l.mu.Unlock()

	if isFirst {
		opened, err := l.login(ctx, hop, jumps[:len(jumps)-1], "")
		l.mu.Lock()
		shared.conn = opened
		shared.finished = time.Now()
		if err != nil {
			shared.err = atHop(hop, err)
		}
		l.mu.Unlock()
		close(shared.done)
	}
	defer lane.Pause(ctx)()
	// This wait needs no limit. The first caller's login ends on its own timeout, or on the same interrupt.
	<-shared.done
	if shared.err != nil {
		return nil, shared.err
	}
	return shared.conn, nil
}

// atHop says that an error happened at a jump host, unless it names an earlier one.
func atHop(hop targets.Target, cause error) *report.Error {
	err := fault.From(cause)
	if err.Hop == "" && err.Code != report.Interrupted && err.Code != report.ConfigInvalid {
		err.Hop = hop.Name
		err.Message = "at jump host " + hop.Name + ": " + err.Message
	}
	return err
}
