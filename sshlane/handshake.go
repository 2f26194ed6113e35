package sshlane

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/sshkey"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// An attempt is one handshake, and all that was seen of it.
type attempt struct {
	target targets.Target
	choice sshkey.Choice
	wire   *wire

	mu       sync.Mutex // the library calls back from its own goroutines
	silent   bool       // the version line was overdue
	hostKey  ssh.PublicKey
	pin      hostkeys.Pin
	banner   string
	methods  []string // that the server would go on with
	partial  bool     // the key was accepted, and is not enough
	offered  bool
	signedBy *sshkey.Key
}

func (a *attempt) note(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

// login makes its refusals in order of cost: those that need no connection come first.
func (l *sshLane) login(ctx context.Context, target targets.Target, jumps []targets.Target) (*conn, error) {
	if err := checkHost(target); err != nil {
		return nil, err
	}
	known, err := l.env.KnownHosts()
	if err != nil {
		return nil, err
	}
	if _, err := known.Verify(target, nil); err != nil {
		return nil, err
	}
	a := &attempt{target: target}
	if a.choice, err = l.ring.Choose(ctx, target.IdentityFile, target.Name); err != nil {
		return nil, err
	}
	client, err := l.handshake(ctx, a, jumps, known.Algorithms(target.Host, target.Port), func(key ssh.PublicKey) error {
		pin, err := known.Verify(target, key)
		if err == nil {
			a.note(func() { a.hostKey, a.pin = key, pin })
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return newConn(a, client, jumps), nil
}

// handshake is the only place that starts SSH on a connection. The library
// calls verify once the host has proved that it holds the key, and logs in only
// if that returns nil.
func (l *sshLane) handshake(ctx context.Context, a *attempt, jumps []targets.Target, algorithms []string, verify func(ssh.PublicKey) error) (*ssh.Client, error) {
	transport, release, err := l.dial(ctx, a.target, jumps)
	if err != nil {
		return nil, err
	}
	defer release()
	a.wire = newWire(transport)

	// The handshake ignores contexts and timeouts; only closing the socket ends it.
	unwatch := context.AfterFunc(ctx, func() { a.wire.Close() })
	overdue := time.AfterFunc(time.Duration(a.target.ConnectTimeout), func() {
		if version, _ := a.wire.heard(); version == "" {
			a.note(func() { a.silent = true })
			a.wire.Close()
		}
	})
	defer overdue.Stop()

	supported := ssh.SupportedAlgorithms()
	connection, channels, requests, err := ssh.NewClientConn(a.wire, endpoint(a.target), &ssh.ClientConfig{
		// Old appliances have nothing better than SHA-1. It comes last, and doctor warns of it.
		Config:            ssh.Config{KeyExchanges: append(supported.KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1), Ciphers: supported.Ciphers, MACs: supported.MACs},
		ClientVersion:     "SSH-2.0-spark_remote",
		User:              a.target.User,
		HostKeyAlgorithms: algorithms,
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return verify(key) },
		BannerCallback:    a.keepBanner,
		AuthCallback:      a.offerKeys,
	})
	if !unwatch() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		a.wire.Close()
		return nil, a.explain(ctx, err)
	}
	// With no handlers set, the client refuses every channel and request of the server's.
	return ssh.NewClient(connection, channels, requests), nil
}

func (a *attempt) keepBanner(text string) error {
	a.note(func() { a.banner += text[:min(len(text), 16<<10-len(a.banner))] })
	return nil
}

// offerKeys offers every key once, and nothing else ever.
func (a *attempt) offerKeys(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.methods, a.partial = state.AllowedMethods, len(state.PartialSuccessMethods) > 0
	if a.offered || !slices.Contains(a.methods, "publickey") {
		return nil, nil
	}
	a.offered = true
	signers := make([]ssh.Signer, len(a.choice.Keys))
	for i := range a.choice.Keys {
		signers[i] = notingSigner{a.choice.Keys[i].Signer.(ssh.AlgorithmSigner), func() { a.note(func() { a.signedBy = &a.choice.Keys[i] }) }}
	}
	return ssh.PublicKeys(signers...), nil
}

// A notingSigner tells which key the server wanted a signature from.
type notingSigner struct {
	ssh.AlgorithmSigner
	used func()
}

func (s notingSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	s.used()
	return s.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
}

func interrupted(target targets.Target) error {
	return fault.New(report.Interrupted, fault.Ours("doctor %s", target.Name), "interrupted while connecting")
}
