package sshlane

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/lane/sshkey"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A conn is a finished login.
type conn struct {
	target   targets.Target
	client   *ssh.Client
	wire     *wire
	identity report.Identity
	checks   []report.Check
}

func newConn(a *attempt, client *ssh.Client, jumps []targets.Target) *conn {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &conn{target: a.target, client: client, wire: a.wire, identity: report.Identity{
		Host: a.target.Host, Port: a.target.Port, User: a.target.User, HostKey: ssh.FingerprintSHA256(sshkey.Plain(a.hostKey)),
	}}
	for _, hop := range jumps {
		c.identity.Via = append(c.identity.Via, hop.Name)
	}
	negotiated := client.Conn.(ssh.AlgorithmsConnMetadata).Algorithms()
	c.checks = []report.Check{a.routeCheck(c.identity.Via), a.identityCheck(), algorithmsCheck(negotiated), a.loginCheck()}
	return c
}

func (c *conn) Identity() report.Identity { return c.identity }
func (c *conn) Checks() []report.Check    { return c.checks }

// Close has nothing to confirm: a probe tidies up after itself, and says so.
func (c *conn) Close(context.Context) error {
	c.wire.Close()
	return nil
}

func (c *conn) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	if version, _ := c.wire.heard(); strings.Contains(version, "for_Windows") {
		return lane.Exit{}, fault.New(report.ShellUnusable, fault.Ours("remove %s", c.target.Name), "the host runs Windows, and has no POSIX shell for the probes")
	}
	// A server that stalls before the session has begun would ignore anything less.
	unwatch := context.AfterFunc(ctx, func() { c.wire.Close() })
	session, err := c.client.NewSession()
	if err == nil {
		session.Stdin, session.Stdout, session.Stderr = streams.Stdin, streams.Stdout, streams.Stderr
		err = session.Start(lane.LoaderCommand(probe, streams.Grants...))
	}
	unwatch()
	if err != nil {
		return lane.Exit{}, c.explainSession(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- session.Wait() }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		// A job that a start-up file began may hold the session open. The
		// connection stays, for the smoke that may follow a doctor.
		go session.Close()
		return lane.Exit{}, fault.New(report.Interrupted, fault.Ours("doctor %s", c.target.Name), "the session was cut off")
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return lane.Exit{Code: exit.ExitStatus()}, nil
	} else if _, missing := errors.AsType[*ssh.ExitMissingError](err); missing {
		return lane.Exit{}, fault.New(report.ConnectionClosed, fault.Ours("doctor %s", c.target.Name), "the connection was lost during the %s probe", probe.ID())
	}
	return lane.Exit{}, nil
}

func (c *conn) explainSession(err error) error {
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused || strings.HasSuffix(err.Error(), " failed") {
		return fault.New(report.ShellUnusable, fault.OnTarget("sudo sshd -T -C %s | grep -i maxsessions", "user="+c.target.User),
			"%s may log in, but not run commands: MaxSessions is 0, or the server only forwards or serves files", c.target.User)
	}
	return fault.New(report.ConnectionClosed, sshdLog, "the server closed the connection right after the login of %s", c.target.User)
}
