package sshlane

import (
	"cmp"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane/sshkey"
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
	verdict  string   // the part of the banner that came after a signature
	methods  []string // that the server would go on with
	accepted int      // how many keys the server took, and found not enough
	offered  bool
	reached  int         // how many of the keys the server has been shown
	signedBy *sshkey.Key // the last key whose signature was sent
	unsigned error       // why a key that the server wanted could not sign
	resume   bool        // the library has stopped short of the other keys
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
	if err := known.RequireKnown(target); err != nil {
		return nil, err
	}
	a := &attempt{target: target}
	if a.choice, err = l.ring.Choose(ctx, target.IdentityFile, target.Name); err != nil {
		return nil, err
	}
	verify := func(key ssh.PublicKey) error {
		pin, err := known.Verify(target, key)
		if err == nil {
			a.note(func() { a.hostKey, a.pin = key, pin })
		}
		return err
	}
	algorithms := known.Algorithms(target.Host, target.Port)
	client, err := l.handshake(ctx, a, jumps, algorithms, verify)
	if a.lacksRSA(algorithms, err) {
		a = &attempt{target: target, choice: a.choice}
		client, err = l.handshake(ctx, a, jumps, without(algorithms, ssh.KeyAlgoRSA), verify)
	}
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
	a.note(func() {
		text = text[:min(len(text), 16<<10-len(a.banner))]
		if a.banner += text; a.signedBy != nil {
			a.verdict += text
		}
	})
	return nil
}

// offerKeys offers every key at most once, and nothing else ever. It goes on
// after a key that could not sign, or that the server wants a second one beside.
func (a *attempt) offerKeys(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	goOn := !a.offered || a.resume || len(state.PartialSuccessMethods) > a.accepted
	a.methods, a.accepted, a.resume = state.AllowedMethods, len(state.PartialSuccessMethods), false
	if !goOn || a.reached == len(a.choice.Keys) || !slices.Contains(a.methods, "publickey") {
		return nil, nil
	}
	a.offered = true
	var signers []ssh.Signer
	for i := a.reached; i < len(a.choice.Keys); i++ {
		signers = append(signers, notingSigner{a.choice.Keys[i].Signer.(ssh.AlgorithmSigner), a, i})
	}
	return ssh.PublicKeys(signers...), nil
}

// A notingSigner tells how far the library got with one of the keys.
type notingSigner struct {
	ssh.AlgorithmSigner
	attempt *attempt
	index   int
}

// PublicKey is first called when the key's turn has come.
func (s notingSigner) PublicKey() ssh.PublicKey {
	s.attempt.note(func() { s.attempt.reached = max(s.attempt.reached, s.index+1) })
	return s.AlgorithmSigner.PublicKey()
}

func (s notingSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signature, err := s.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
	a := s.attempt
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.signedBy = &a.choice.Keys[s.index]
	} else {
		a.unsigned, a.resume = cmp.Or(a.unsigned, err), true
	}
	return signature, err
}

func interrupted(target targets.Target) error {
	return fault.New(report.Interrupted, fault.Ours("doctor %s", target.Name), "interrupted while connecting")
}
