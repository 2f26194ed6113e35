package sshlane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A route is a way to a target's SSH port.
type route struct {
	server  *server
	connect func(context.Context) (net.Conn, error)
	via     *conn // the last jump host, if any
}

// routeTo resolves the target's name, or logs in to its jump hosts. It does not yet connect to the target.
func (l *sshLane) routeTo(ctx context.Context, target targets.Target, jumps []targets.Target) (route, error) {
	switch {
	case len(jumps) > 0:
		via, err := l.bastion(ctx, jumps)
		if err != nil {
			return route{}, err
		}
		connect := func(ctx context.Context) (net.Conn, error) {
			trace.Step(ctx, "asking %s for a tunnel to %s", via.target.Name, endpoint(target))
			return via.tunnel(ctx, target)
		}
		return route{l.server(via.target.Name + " " + endpoint(target)), connect, via}, nil
	case len(target.ProxyCommand) > 0:
		connect := func(ctx context.Context) (net.Conn, error) { return startProxy(ctx, target) }
		return route{l.server(fmt.Sprint(target.ProxyCommand, endpoint(target))), connect, nil}, nil
	}
	addresses, err := resolve(ctx, target)
	if err != nil {
		return route{}, err
	}
	connect := func(ctx context.Context) (net.Conn, error) { return dialDirect(ctx, target, addresses) }
	lowest := slices.MinFunc(addresses, netip.Addr.Compare)
	return route{l.server(netip.AddrPortFrom(lowest, uint16(target.Port)).String()), connect, nil}, nil
}

// dial connects. The caller holds one of the server's handshake slots until it calls release.
func (r route) dial(ctx context.Context, target targets.Target) (conn net.Conn, release func(), err error) {
	release, err = r.server.takeSlot(ctx)
	if err != nil {
		return nil, nil, gaveUpWaiting(ctx, target)
	}
	connecting, cancel := context.WithTimeout(ctx, time.Duration(target.ConnectTimeout))
	defer cancel()
	conn, err = r.connect(connecting)
	if err == nil {
		return conn, release, nil
	}
	release()
	if isInterrupted(ctx) {
		return nil, nil, interrupted(target)
	}
	return nil, nil, err
}

// gaveUpWaiting is the error for a context that ended before a connection was tried.
func gaveUpWaiting(ctx context.Context, target targets.Target) error {
	if lane.TimedOut(ctx) {
		return unreachable(target, "", ctx.Err())
	}
	return interrupted(target)
}

func isInterrupted(ctx context.Context) bool { return ctx.Err() != nil && !lane.TimedOut(ctx) }

func interrupted(target targets.Target) error {
	return fault.New(report.Interrupted, fault.Ours("doctor %s", target.Name), "interrupted while connecting")
}

// dialDirect shares the time between the addresses, so that a dead IPv6 route
// leaves some for IPv4.
func dialDirect(ctx context.Context, target targets.Target, addresses []netip.Addr) (net.Conn, error) {
	var last error
	for i, address := range addresses {
		dialer := net.Dialer{Timeout: lane.Remaining(ctx) / time.Duration(min(len(addresses)-i, 2))}
		destination := netip.AddrPortFrom(address, uint16(target.Port))
		trace.Step(ctx, "connecting to %v", destination)
		conn, err := dialer.DialContext(ctx, "tcp", destination.String())
		if err == nil {
			return promptAcks(conn.(*net.TCPConn)), nil
		}
		trace.Step(ctx, "%v", err)
		// A refusal says more than a timeout, so keep it.
		if !isRefusal(last) {
			last = err
		}
	}
	if errors.Is(last, syscall.EMFILE) {
		return nil, fault.New(report.StateUnavailable, fault.OnClient("ulimit -n"),
			"this process has run out of open files; lower --parallel")
	}
	return nil, unreachable(target, "", last)
}

func isRefusal(err error) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), "refused")
}

func unreachable(target targets.Target, from string, err error) error {
	if isRefusal(err) {
		return fault.New(report.ConnectionRefused, startSSHD,
			"nothing listens on %s%s: sshd is stopped, or is on another port", endpoint(target), from)
	}
	cause := "there was no answer in time"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause = errno.Error()
	} else if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		cause = refusal.Message
	}
	return fault.New(report.ConnectTimeout, fault.OnTarget("ip -brief address; sudo ss -ltn; sudo nft list ruleset"),
		"can't connect to %s%s: %s. The machine is down, the address is wrong, or a firewall drops the port",
		endpoint(target), from, cause)
}

func endpoint(target targets.Target) string {
	return net.JoinHostPort(target.Host, strconv.Itoa(target.Port))
}
