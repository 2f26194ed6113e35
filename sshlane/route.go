package sshlane

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/net/netguard"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A default sshd starts dropping clients at ten unfinished handshakes.
const handshakesPerServer = 8

// dial reaches a target's port. The caller holds one of that server's handshake
// slots until it calls release.
func (l *sshLane) dial(ctx context.Context, target targets.Target, jumps []targets.Target) (conn net.Conn, release func(), err error) {
	var server string
	var connect func(context.Context) (net.Conn, error)
	if len(jumps) == 0 {
		addresses, err := resolve(ctx, target)
		if err != nil {
			return nil, nil, err
		}
		server = netip.AddrPortFrom(slices.MinFunc(addresses, netip.Addr.Compare), uint16(target.Port)).String()
		connect = func(ctx context.Context) (net.Conn, error) { return dialDirect(ctx, target, addresses) }
	} else {
		via, err := l.bastion(ctx, jumps)
		if err != nil {
			return nil, nil, err
		}
		server = via.target.Name + " " + endpoint(target)
		connect = func(ctx context.Context) (net.Conn, error) { return via.tunnel(ctx, target) }
	}
	if release, err = l.queue(ctx, server); lane.TimedOut(ctx) && err != nil {
		return nil, nil, unreachable(target, "", err)
	} else if err != nil {
		return nil, nil, interrupted(target)
	}
	connecting, cancel := context.WithTimeout(ctx, time.Duration(target.ConnectTimeout))
	defer cancel()
	if conn, err = connect(connecting); err != nil {
		release()
		if ctx.Err() != nil && !lane.TimedOut(ctx) {
			err = interrupted(target)
		}
	}
	return conn, release, err
}

func (l *sshLane) queue(ctx context.Context, server string) (release func(), err error) {
	l.mu.Lock()
	slots := l.queues[server]
	if slots == nil {
		slots = make(chan struct{}, handshakesPerServer)
		l.queues[server] = slots
	}
	l.mu.Unlock()
	defer lane.Pause(ctx)()
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// checkHost refuses what can be refused without resolving. It is all the guard
// there is behind a jump host, which does the resolving itself.
func checkHost(target targets.Target) error {
	if address, err := netip.ParseAddr(target.Host); err == nil {
		_, err = permitted(target, []netip.Addr{address})
		return err
	}
	if strings.TrimSuffix(target.Host, ".") == "metadata.google.internal" {
		return forbidden(target, target.Host, netguard.Metadata)
	}
	return nil
}

// permitted returns the addresses that may be dialled, or an error if none may.
func permitted(target targets.Target, resolved []netip.Addr) (addresses []netip.Addr, err error) {
	for _, address := range resolved {
		if kind := netguard.Classify(address); kind.CanBeTarget() {
			addresses = append(addresses, address.Unmap())
		} else {
			err = forbidden(target, address.Unmap().String(), kind)
		}
	}
	if len(addresses) > 0 {
		return addresses, nil
	}
	return nil, err
}

func forbidden(target targets.Target, address string, kind netguard.Kind) error {
	return fault.New(report.AddressForbidden, fault.Ours("show %s", target.Name),
		"%s leads to %s, a %s address, which is never dialled; set host to the machine's own address", target.Name, address, kind)
}

func resolve(ctx context.Context, target targets.Target) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(target.Host); err == nil {
		return permitted(target, []netip.Addr{address})
	}
	resolving, cancel := context.WithTimeout(ctx, time.Duration(target.ConnectTimeout))
	defer cancel()
	resolved, err := net.DefaultResolver.LookupNetIP(resolving, "ip", target.Host)
	if ctx.Err() != nil && !lane.TimedOut(ctx) {
		return nil, interrupted(target)
	}
	if len(resolved) == 0 {
		cause := "the resolver failed or did not answer"
		if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
			cause = "there is no such name. An alias of ~/.ssh/config needs `spark-remote import ssh-config`"
		}
		return nil, fault.New(report.DNSFailed, fault.OnClient("nslookup %s", target.Host), "can't resolve %s: %s", target.Host, cause)
	}
	return permitted(target, resolved)
}

// dialDirect shares the time between the addresses, so that a dead IPv6 route
// leaves some for IPv4.
func dialDirect(ctx context.Context, target targets.Target, addresses []netip.Addr) (net.Conn, error) {
	var last error
	for i, address := range addresses {
		dialer := net.Dialer{Timeout: lane.Remaining(ctx) / time.Duration(min(len(addresses)-i, 2))}
		conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address, uint16(target.Port)).String())
		if err == nil {
			return promptAcks(conn.(*net.TCPConn)), nil
		}
		if !isRefusal(last) {
			last = err
		}
	}
	if errors.Is(last, syscall.EMFILE) {
		return nil, fault.New(report.StateUnavailable, fault.OnClient("ulimit -n"), "this process has run out of open files; lower --parallel")
	}
	return nil, unreachable(target, "", last)
}

func isRefusal(err error) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), "refused")
}

func unreachable(target targets.Target, from string, err error) error {
	if isRefusal(err) {
		return fault.New(report.ConnectionRefused, startSSHD, "nothing listens on %s%s: sshd is stopped, or is on another port", endpoint(target), from)
	}
	cause := "there was no answer in time"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause = errno.Error()
	} else if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		cause = refusal.Message
	}
	return fault.New(report.ConnectTimeout, fault.OnTarget("ip -brief address; sudo ss -ltn; sudo nft list ruleset"),
		"can't connect to %s%s: %s. The machine is down, the address is wrong, or a firewall drops the port", endpoint(target), from, cause)
}

// tunnel asks a jump host for a connection to the next hop.
func (c *conn) tunnel(ctx context.Context, next targets.Target) (net.Conn, error) {
	channel, err := c.client.DialContext(ctx, "tcp", endpoint(next))
	if err == nil {
		return decouple(channel), nil
	}
	from := " from " + c.target.Name
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case refused && refusal.Reason != ssh.ConnectionFailed:
		return nil, atHop(c.target, fault.New(report.JumpForbidden, fault.OnTarget("sudo sshd -T | grep -iE 'forwarding|permitopen'"),
			"the jump host does not let %s open a connection to %s: it needs AllowTcpForwarding local, a PermitOpen that fits, and a key without restrict", c.target.User, endpoint(next)))
	case refused && strings.Contains(strings.ToLower(refusal.Message), "name"):
		return nil, atHop(c.target, fault.New(report.DNSFailed, fault.OnTarget("getent hosts %s", next.Host), "the jump host can't resolve %s: %s", next.Host, refusal.Message))
	case refused && refusal.Message == "":
		// Dropbear gives no reason.
		return nil, fault.New(report.ConnectionRefused, startSSHD,
			"%s could not connect to %s, and does not say why: sshd is stopped there, or the address is wrong", c.target.Name, endpoint(next))
	case !refused && ctx.Err() == nil:
		return nil, atHop(c.target, fault.New(report.ConnectionClosed, sshdLog, "the connection to the jump host was lost"))
	}
	return nil, unreachable(next, from, err)
}

// decouple makes Close take effect at once. Closing a tunnel itself waits on
// the jump host, which may have stalled.
func decouple(channel net.Conn) net.Conn {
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

func endpoint(target targets.Target) string {
	return net.JoinHostPort(target.Host, strconv.Itoa(target.Port))
}
