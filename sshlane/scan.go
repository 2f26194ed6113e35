package sshlane

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/lane/sshkey"
	"github.com/spark-remote/spark-remote/report"
)

// HostKeys needs a handshake a key, since a server shows one at a time. Each
// asks only for types that have not been seen, and is broken off before login.
// Revoked keys come last and are never enough, so that nobody is asked to vouch
// for one while the host has another.
func (l *sshLane) HostKeys(ctx context.Context, spec lane.Spec, enough func(ssh.PublicKey) bool) ([]ssh.PublicKey, error) {
	target := spec.Target
	if err := checkHost(target); err != nil {
		return nil, err
	}
	known, err := l.env.KnownHosts()
	if err != nil {
		return nil, err
	}
	remaining := known.Algorithms(target.Host, target.Port)
	var keys, revoked []ssh.PublicKey
	for len(remaining) > 0 && len(keys)+len(revoked) < keyTypes {
		a := &attempt{target: target}
		_, err := l.handshake(ctx, a, spec.Jumps, remaining, func(key ssh.PublicKey) error {
			a.note(func() { a.hostKey = sshkey.Plain(key) })
			return fault.New(report.HostKeyUntrusted, fault.Ours("trust %s", target.Name), "only looking")
		})
		switch {
		case a.lacksRSA(remaining, err):
			remaining = without(remaining, ssh.KeyAlgoRSA)
		case a.hostKey != nil:
			remaining = without(remaining, a.hostKey.Type())
			if _, err := known.Verify(target, a.hostKey); fault.Is(err, report.HostKeyRevoked) {
				revoked = append(revoked, a.hostKey)
			} else if keys = append(keys, a.hostKey); enough(a.hostKey) {
				remaining = nil
			}
		case len(keys)+len(revoked) > 0 && (fault.Is(err, report.NoCommonAlgorithm) || fault.Is(err, report.ConnectionClosed)):
			remaining = nil
		default:
			return nil, err
		}
	}
	return append(keys, revoked...), nil
}

// keyTypes counts Ed25519, three sizes of ECDSA, and RSA.
const keyTypes = 5

// lacksRSA knows Dropbear 2022.83, which offers RSA without having such a key,
// and hangs up when that is chosen. No login has been tried by then.
func (a *attempt) lacksRSA(algorithms []string, err error) bool {
	if a.wire == nil || !fault.Is(err, report.ConnectionClosed) {
		return false
	}
	version, _ := a.wire.heard()
	return a.hostKey == nil && strings.Contains(version, "dropbear") && strings.HasPrefix(algorithms[0], "rsa-")
}

// without drops the algorithms of a type of key, and of its certificates.
func without(algorithms []string, keyType string) []string {
	return slices.DeleteFunc(slices.Clone(algorithms), func(algorithm string) bool {
		return strings.HasPrefix(algorithm, keyType) || keyType == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-")
	})
}
