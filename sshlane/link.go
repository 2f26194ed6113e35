package sshlane

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// answerLimit is how long a server gets to show that it is still there, once a target's time is up.
const answerLimit = 2 * time.Second

// answers tells a lost link from a slow host. sshd replies to a request by itself, whatever the session does.
func (c *conn) answers(ctx context.Context) bool {
	trace.Step(ctx, "asking whether %s still answers", c.target.Name)
	before := c.wire.received.Load()
	replied := make(chan bool, 1)
	go func() {
		_, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil)
		replied <- err == nil
	}()
	select {
	case isOpen := <-replied:
		return isOpen
	case <-time.After(answerLimit):
		// On a busy jump host the reply may be queued behind others, so any byte counts.
		return c.wire.received.Load() > before
	}
}

// linkLost is the error for a server that has gone silent.
func (c *conn) linkLost() *report.Error {
	next := report.Next{On: report.Target, Command: "uptime; ip -brief address; " + sshdLog.Command}
	return fault.New(report.ConnectionClosed, next,
		"%w: %s stopped answering after the login. The network is down, or the machine is off or frozen",
		lane.ErrLinkLost, endpoint(c.target))
}

// blameJumpHost replaces the error of a broken or silent connection, if the jump host that carried it is gone too.
// Of several that are gone, the one nearest to us is the cause. via is nil if there is no jump host.
func blameJumpHost(ctx context.Context, via *conn, err error) error {
	switch fault.From(err).Code {
	case report.ConnectTimeout, report.NoBanner, report.HandshakeTimeout, report.ConnectionClosed:
		if via != nil && !via.answers(ctx) {
			return atHop(via.target, blameJumpHost(ctx, via.via, via.linkLost()))
		}
	}
	return err
}
