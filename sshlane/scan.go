package sshlane

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/report"
)

// keyTypes counts Ed25519, three sizes of ECDSA, and RSA.
const keyTypes = 5

// HostKeys makes one handshake for each key, because a server shows only one at a time. Each
// handshake asks only for the types that have not been seen, and ends before the login.
// Revoked keys come last, so that nobody is asked to vouch for one while the host has another.
func (l *sshLane) HostKeys(
	ctx context.Context, spec lane.Spec, enough func(ssh.PublicKey) bool,
) ([]ssh.PublicKey, error) {
	target := spec.Target
	ctx = trace.For(ctx, target.Name)
	if err := checkHost(target); err != nil {
		return nil, err
	}
	known, err := l.env.KnownHosts()
	if err != nil {
		return nil, err
	}
	way, err := l.routeTo(ctx, target, spec.Jumps)
	if err != nil {
		return nil, err
	}
	remaining := known.Algorithms(knownhosts.PinAddress(target))
	var keys, revoked []ssh.PublicKey
	for len(remaining) > 0 && len(keys)+len(revoked) < keyTypes {
		a := &attempt{target: target}
		_, err := a.handshake(ctx, way, remaining, a.keepKeyAndStop)
		key := a.acceptedHostKey()
		hasNoMore := fault.Is(err, report.NoCommonAlgorithm) || fault.Is(err, report.ConnectionClosed)
		switch {
		case a.isDropbearWithoutRSA(remaining, err):
			remaining = withoutKeyType(remaining, ssh.KeyAlgoRSA)
			continue
		case key == nil && hasNoMore && len(keys)+len(revoked) > 0:
			return append(keys, revoked...), nil
		case key == nil:
			return nil, err
		}
		remaining = withoutKeyType(remaining, key.Type())
		if _, err := known.Verify(target, key); fault.Is(err, report.HostKeyRevoked) {
			revoked = append(revoked, key)
			continue
		}
		keys = append(keys, key)
		if enough(key) {
			break
		}
	}
	return append(keys, revoked...), nil
}

// keepKeyAndStop always fails, so that no login follows.
func (a *attempt) keepKeyAndStop(key ssh.PublicKey) error {
	a.update(func() { a.hostKey = sshkey.Plain(key) })
	return fault.New(report.HostKeyUntrusted, fault.Ours("trust %s", a.target.Name), "only the host key was wanted")
}

// isDropbearWithoutRSA recognises Dropbear 2022.83, which offers RSA without having such
// a key. It hangs up when RSA is chosen, before any login.
func (a *attempt) isDropbearWithoutRSA(algorithms []string, err error) bool {
	if a.wire == nil || !fault.Is(err, report.ConnectionClosed) || a.acceptedHostKey() != nil {
		return false
	}
	return strings.Contains(a.wire.serverVersion(), "dropbear") && strings.HasPrefix(algorithms[0], "rsa-")
}

// withoutKeyType drops the algorithms of a type of key, and those of its certificates.
func withoutKeyType(algorithms []string, keyType string) []string {
	return slices.DeleteFunc(slices.Clone(algorithms), func(algorithm string) bool {
		return strings.HasPrefix(algorithm, keyType) ||
			(keyType == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-"))
	})
}
