package sshlane

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// tunnel asks a jump host for a connection to the next hop.
func (c *conn) tunnel(ctx context.Context, next targets.Target) (net.Conn, error) {
	channel, err := c.client.DialContext(ctx, "tcp", endpoint(next))
	if err == nil {
		return withInstantClose(channel), nil
	}
	from := " from " + c.target.Name
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	forbidden := refused && refusal.Reason != ssh.ConnectionFailed
	switch {
	case forbidden && c.locked != nil:
		return nil, atHop(c.target, fault.New(report.JumpForbidden, c.locked.Renew(true),
			"the jump host does not let the locked key open a connection to %s. Its line lists the targets behind it: "+
				"replace it with the one that authorize prints. sshd also needs AllowTcpForwarding local",
			endpoint(next)))
	case forbidden:
		return nil, atHop(c.target,
			fault.New(report.JumpForbidden, fault.OnTarget("sudo sshd -T | grep -iE 'forwarding|permitopen'"),
				"the jump host does not let %s open a connection to %s: "+
					"it needs AllowTcpForwarding local and a PermitOpen that fits. "+
					"If the key is locked, print its line again with authorize --jump", c.target.User, endpoint(next)))
	case refused && strings.Contains(strings.ToLower(refusal.Message), "name"):
		return nil, atHop(c.target, fault.New(report.DNSFailed, fault.OnTarget("getent hosts %s", next.Host),
			"the jump host can't resolve %s: %s", next.Host, refusal.Message))
	case refused && refusal.Message == "":
		// Dropbear gives no reason.
		return nil, fault.New(report.ConnectionRefused, startSSHD,
			"%s could not connect to %s, and does not say why: sshd is stopped there, or the address is wrong",
			c.target.Name, endpoint(next))
	case !refused && ctx.Err() == nil:
		return nil, atHop(c.target, fault.New(report.ConnectionClosed, sshdLog,
			"the connection to the jump host was lost"))
	}
	return nil, unreachable(next, from, err)
}

// withInstantClose wraps a tunnel so that Close takes effect at once. The tunnel's
// own Close waits for the jump host, which may have stalled.
func withInstantClose(channel net.Conn) net.Conn {
	ours, theirs := net.Pipe()
	relay := func(to, from net.Conn) {
		io.Copy(to, from)
		theirs.Close()
		channel.Close()
	}
	go relay(channel, theirs)
	go relay(theirs, channel)
	return ours
}
