package sshlane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// An attempt is one handshake, and all that was seen of it.
type attempt struct {
	env    lane.Env
	target targets.Target
	choice sshkey.Choice
	wire   *wire
	trace  func(format string, args ...any)
	// onVersion, if not nil, is called when the server has sent its version line.
	onVersion func()

	mu            sync.Mutex // guards the rest; the library calls back from its own goroutines
	bannerOverdue bool       // the version line did not come in time
	hostKey       ssh.PublicKey
	pin           knownhosts.Pin
	loginProgress
}

// update changes the attempt under its lock.
func (a *attempt) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

// login connects to a target and logs in. The checks that need no connection come first.
// app is empty, unless the login is for a locked key's deploys of that app.
func (l *sshLane) login(ctx context.Context, target targets.Target, jumps []targets.Target, app string) (*conn, error) {
	ctx = trace.For(ctx, target.Name)
	if err := checkHost(target); err != nil {
		return nil, err
	}
	known, err := l.env.KnownHosts()
	if err != nil {
		return nil, err
	}
	if err := known.RequireKnown(target); err != nil {
		return nil, err
	}
	choice, err := l.chooseKeys(ctx, target, app)
	if err != nil {
		return nil, err
	}
	way, err := l.routeTo(ctx, target, jumps)
	if err != nil {
		return nil, err
	}
	var a *attempt
	var client *ssh.Client
	err = way.server.paceLogin(ctx, credentials(target, choice), func(answered func()) (tried bool, err error) {
		algorithms := known.Algorithms(knownhosts.PinAddress(target))
		a = &attempt{env: l.env, target: target, choice: choice, onVersion: answered}
		client, err = a.handshake(ctx, way, algorithms, a.verifyWith(known))
		if a.isDropbearWithoutRSA(algorithms, err) {
			a = &attempt{env: l.env, target: target, choice: choice}
			client, err = a.handshake(ctx, way, withoutKeyType(algorithms, ssh.KeyAlgoRSA), a.verifyWith(known))
		}
		return a.acceptedHostKey() != nil, err
	})
	if _, explained := errors.AsType[*report.Error](err); err != nil && !explained {
		return nil, gaveUpWaiting(ctx, target)
	}
	if err != nil {
		return nil, blameJumpHost(ctx, way.via, err)
	}
	trace.Step(ctx, "logged in as %s", target.User)
	opened := newConn(a, client, jumps)
	opened.via = way.via
	opened.loginFor = func(ctx context.Context, app string) (*conn, error) { return l.login(ctx, target, jumps, app) }
	return opened, nil
}

// credentials is the same for two logins that one server would answer alike.
func credentials(target targets.Target, choice sshkey.Choice) string {
	text := fmt.Sprintln(target.User, target.Host, target.HostKeyAlias)
	for _, key := range choice.Keys {
		text += string(key.PublicKey().Marshal())
	}
	return text
}

func (a *attempt) verifyWith(known *knownhosts.File) func(ssh.PublicKey) error {
	return func(key ssh.PublicKey) error {
		pin, err := known.Verify(a.target, key)
		if err != nil {
			return err
		}
		a.update(func() {
			a.hostKey = key
			a.pin = pin
		})
		a.trace("the host key is trusted")
		return nil
	}
}

func (a *attempt) acceptedHostKey() ssh.PublicKey {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.hostKey
}

// handshake is the only place that starts SSH on a connection. The library calls verify
// once the host has proved that it holds the key, and logs in only if that returns nil.
func (a *attempt) handshake(
	ctx context.Context, way route, algorithms []string, verify func(ssh.PublicKey) error,
) (*ssh.Client, error) {
	a.trace = func(format string, args ...any) { trace.Step(ctx, format, args...) }
	transport, release, err := way.dial(ctx, a.target)
	if err != nil {
		return nil, err
	}
	a.wire = newWire(transport, a.onVersion)

	// The library's handshake ignores contexts and timeouts. Only closing the socket ends it.
	unwatch := context.AfterFunc(ctx, func() { a.wire.Close() })
	overdue := time.AfterFunc(time.Duration(a.target.ConnectTimeout), a.giveUpIfSilent)
	defer overdue.Stop()
	connection, channels, requests, err := ssh.NewClientConn(a.wire, endpoint(a.target), a.config(algorithms, verify))
	stillOpen := unwatch()
	if err == nil && stillOpen {
		// sshd still counts a login against MaxStartups for a moment after accepting it.
		// It has stopped by the time of its next message, so we keep the slot until then.
		a.wire.whenHeardFrom(silentTurn, release)
		go refuseAll(channels, requests)
		return &ssh.Client{Conn: connection}, nil
	}
	defer release()
	a.wire.Close()
	if err == nil {
		err = ctx.Err()
	}
	a.trace("the handshake ended: %v", err)
	err = a.explain(ctx, err)
	if program, isProxy := transport.(*proxy); isProxy {
		err = program.explain(a.target, a.wire.serverVersion() != "", err)
	}
	return nil, err
}

// refuseAll answers no to every channel and request of the server's, until the connection ends.
func refuseAll(channels <-chan ssh.NewChannel, requests <-chan *ssh.Request) {
	for channels != nil || requests != nil {
		select {
		case channel, open := <-channels:
			if !open {
				channels = nil
				continue
			}
			channel.Reject(ssh.Prohibited, "this client takes no channel")
		case request, open := <-requests:
			if !open {
				requests = nil
				continue
			}
			request.Reply(false, nil)
		}
	}
}

func (a *attempt) giveUpIfSilent() {
	if a.wire.serverVersion() == "" {
		a.update(func() { a.bannerOverdue = true })
		a.wire.Close()
	}
}

func (a *attempt) config(hostKeyAlgorithms []string, verify func(ssh.PublicKey) error) *ssh.ClientConfig {
	supported := ssh.SupportedAlgorithms()
	return &ssh.ClientConfig{
		Config: ssh.Config{
			// Old appliances have nothing better than SHA-1. It comes last, and doctor warns of it.
			KeyExchanges: append(supported.KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1),
			Ciphers:      supported.Ciphers,
			MACs:         supported.MACs,
		},
		ClientVersion:     "SSH-2.0-spark_remote",
		User:              a.target.User,
		HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			a.trace("%s shows the host key %s", a.wire.serverVersion(), knownhosts.Describe(sshkey.Plain(key)))
			return verify(key)
		},
		BannerCallback: a.keepBanner,
		AuthCallback:   a.nextMethod,
	}
}
