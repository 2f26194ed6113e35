package sshlane

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/certify"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A conn is a finished login.
type conn struct {
	target   targets.Target
	client   *ssh.Client
	wire     *wire
	via      *conn // the jump host that carries it, if any
	identity report.Identity
	checks   []report.Check
	offers   []string

	// locked is nil unless the login used a certificate from authorize.
	locked    *certify.Certificate
	loginFor  func(ctx context.Context, app string) (*conn, error)
	deploying sync.Mutex       // guards deployers
	deployers map[string]*conn // by app

	wentSilent    atomic.Bool // the server did not answer when a session was asked for
	sessionsAsked atomic.Int32
	// inSession is read-locked by each session until it has ended. Locking it waits for them all.
	inSession sync.RWMutex
}

func newConn(a *attempt, client *ssh.Client, jumps []targets.Target) *conn {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &conn{target: a.target, client: client, wire: a.wire, identity: report.Identity{
		Host: a.target.Host, Port: a.target.Port, User: a.target.User,
		HostKey: ssh.FingerprintSHA256(sshkey.Plain(a.hostKey)),
	}}
	for _, hop := range jumps {
		c.identity.Via = append(c.identity.Via, hop.Name)
	}
	c.offers = a.offers()
	if a.signedBy != nil {
		c.locked = a.signedBy.Locked
		c.deployers = map[string]*conn{}
	}
	negotiated := client.Conn.(ssh.AlgorithmsConnMetadata).Algorithms()
	c.checks = []report.Check{
		a.routeCheck(c.identity.Via), a.identityCheck(), algorithmsCheck(negotiated), a.loginCheck(),
	}
	return c
}

func (c *conn) Identity() report.Identity { return c.identity }
func (c *conn) Checks() []report.Check    { return c.checks }

// Closed is also true once authorize has renewed the login's certificate, so that a watch logs in with the new one.
func (c *conn) Closed() bool {
	return c.wire.closed.Load() || (c.locked != nil && c.locked.IsReplaced())
}

// Close has nothing to confirm, because a probe tidies up after itself and reports that.
func (c *conn) Close(context.Context) error {
	c.wire.Close()
	c.deploying.Lock()
	defer c.deploying.Unlock()
	for _, deployer := range c.deployers {
		deployer.wire.Close()
	}
	return nil
}

func (c *conn) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	again := fault.Ours("doctor %s", c.target.Name)
	if strings.Contains(c.wire.serverVersion(), "for_Windows") {
		return lane.Exit{}, fault.New(report.ShellUnusable, fault.Ours("remove %s", c.target.Name),
			"the host runs Windows, and has no POSIX shell for the probes")
	}
	session, stdout, err := c.start(ctx, lane.LoaderCommand(probe, streams.Grants...), streams)
	if err != nil {
		return lane.Exit{}, c.explainSession(ctx, err)
	}
	ended := make(chan error, 1)
	go func() {
		defer c.inSession.RUnlock()
		inSmallPieces{streams.Stdout}.ReadFrom(stdout)
		ended <- session.Wait()
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
		if lane.TimedOut(ctx) && !c.wire.closed.Load() && !c.answers(ctx) {
			c.wire.Close()
			return lane.Exit{}, blameJumpHost(ctx, c.via, c.linkLost())
		}
		// A job that a start-up file began may hold the session open. The
		// connection stays, for the smoke that may follow a doctor.
		go session.Close()
		return lane.Exit{}, fault.New(report.Interrupted, again, "the session was cut off")
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return lane.Exit{Code: exit.ExitStatus()}, nil
	}
	if _, missing := errors.AsType[*ssh.ExitMissingError](err); missing {
		return lane.Exit{}, c.explainClosed(ctx, fault.New(report.ConnectionClosed, again,
			"the connection was lost during the %s probe", probe.ID()))
	}
	return lane.Exit{}, nil
}

// start runs a command in a new session. If it succeeds, the caller holds a read lock of inSession, and reads stdout.
func (c *conn) start(ctx context.Context, command string, streams lane.Streams) (*ssh.Session, io.Reader, error) {
	// If the server stalls before the session has begun, only closing the connection ends the wait.
	before := c.wire.received.Load()
	defer context.AfterFunc(ctx, func() {
		if lane.TimedOut(ctx) && (c.wire.received.Load() == before || !c.answers(ctx)) {
			c.wentSilent.Store(true)
		}
		c.wire.Close()
	})()
	session, err := c.openSession(ctx)
	if err != nil {
		return nil, nil, err
	}
	// These fail only once a session has started.
	stdin, _ := session.StdinPipe()
	stdout, _ := session.StdoutPipe()
	session.Stderr = inSmallPieces{streams.Stderr}
	if err := session.Start(command); err != nil {
		c.inSession.RUnlock()
		return nil, nil, err
	}
	go feed(stdin, streams)
	return session, stdout, nil
}

// feed copies a session's input. Session.Stdin would take two goroutines and two buffers for that.
func feed(stdin io.WriteCloser, streams lane.Streams) {
	defer stdin.Close()
	size := 16 << 10 // It holds the doctor's script. A connection keeps a buffer as large as its largest packet.
	if len(streams.Grants) > 0 && streams.Grants[0].App != "" {
		size = 32 << 10 // the largest packet, for a deploy's upload
	}
	if streams.Stdin != nil {
		io.CopyBuffer(stdin, streams.Stdin, make([]byte, size))
	}
}

// inSmallPieces keeps the library's io.Copy from holding 32 KiB for each stream of each open host.
// The library has the bytes in memory already, so more reads cost no system calls.
type inSmallPieces struct{ io.Writer }

func (w inSmallPieces) ReadFrom(from io.Reader) (int64, error) {
	return io.CopyBuffer(cmp.Or(w.Writer, io.Discard), from, make([]byte, 1<<10))
}

// openSession copes with MaxSessions 1. Such a server refuses a session until it has freed the
// last one, which happens a moment after that has ended.
func (c *conn) openSession(ctx context.Context) (*ssh.Session, error) {
	c.sessionsAsked.Add(1)
	for pause := 10 * time.Millisecond; ; pause *= 3 {
		c.inSession.RLock()
		session, err := c.client.NewSession()
		if err == nil {
			return session, nil
		}
		c.inSession.RUnlock()
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		if !refused || c.sessionsAsked.Load() == 1 || pause > time.Second {
			return nil, err
		}
		trace.Step(ctx, "the server refused a second session; waiting for the first to end")
		c.inSession.Lock()
		time.Sleep(pause)
		c.inSession.Unlock()
	}
}

func (c *conn) explainSession(ctx context.Context, err error) error {
	user := c.target.User
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused || strings.HasSuffix(err.Error(), " failed") {
		return fault.New(report.ShellUnusable, fault.OnTarget("sudo sshd -T -C %s | grep -i maxsessions", "user="+user),
			"%s may log in, but not run commands: MaxSessions is 0, the server only forwards or serves files, "+
				"or the account is at its process limit", user)
	}
	return c.explainClosed(ctx, fault.New(report.ConnectionClosed, sshdLog,
		"the server closed the connection after the login of %s", user))
}

// explainClosed returns usual, unless we closed the connection to a silent server, or a jump host is gone.
func (c *conn) explainClosed(ctx context.Context, usual error) error {
	switch {
	case c.wentSilent.Load():
		return blameJumpHost(ctx, c.via, c.linkLost())
	case ctx.Err() != nil:
		return usual
	}
	return blameJumpHost(ctx, c.via, usual)
}
