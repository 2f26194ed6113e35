// Package sshlane runs the catalogue's probes over SSH.
//
// Each target gets a fresh handshake and one connection, checked against our own
// known_hosts before any login. The only channels that it opens are a session
// whose command is the probe loader, and a tunnel through a jump host to the
// next hop. It asks for no PTY, sends no environment and forwards nothing.
package sshlane

import (
	"context"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/targets"
)

// New returns the lane, to be listed in sparkremote.Options.
func New() lane.Handle {
	return lane.Seal(targets.SSH, func(env lane.Env) lane.Lane {
		return &sshLane{
			env:      env,
			ring:     sshkey.NewRing(env),
			servers:  map[string]*server{},
			bastions: map[string]*bastion{},
		}
	})
}

type sshLane struct {
	env  lane.Env
	ring *sshkey.Ring

	mu       sync.Mutex          // guards the maps
	servers  map[string]*server  // by where their route ends
	bastions map[string]*bastion // by target name
}

// Enforces lists no axis, because SSH is not a sandbox. Doctor can only observe.
func (l *sshLane) Enforces(targets.Target) lane.Traits {
	return lane.Traits{Doctor: []string{"doctor"}, Smoke: []string{"smoke"}}
}

func (l *sshLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	opened, err := l.login(ctx, spec.Target, spec.Jumps, "")
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (l *sshLane) LoginKey(ctx context.Context, target targets.Target) (ssh.PublicKey, string, error) {
	return l.ring.Public(ctx, target)
}

func (l *sshLane) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, shared := range l.bastions {
		if shared.conn != nil {
			shared.conn.wire.Close()
		}
	}
}
