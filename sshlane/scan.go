package sshlane

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/report"
)

// HostKeys needs a handshake a key, since a server shows one at a time. Each
// asks only for types that have not been seen, and is broken off before login.
func (l *sshLane) HostKeys(ctx context.Context, spec lane.Spec, enough func(ssh.PublicKey) bool) ([]ssh.PublicKey, error) {
	target := spec.Target
	if err := checkHost(target); err != nil {
		return nil, err
	}
	known, err := l.env.KnownHosts()
	if err != nil {
		return nil, err
	}
	remaining := slices.DeleteFunc(known.Algorithms(target.Host, target.Port), isCertificateAlgorithm)
	var keys []ssh.PublicKey
	for len(remaining) > 0 {
		a := &attempt{target: target}
		_, err := l.handshake(ctx, a, spec.Jumps, remaining, func(key ssh.PublicKey) error {
			a.note(func() { a.hostKey = key })
			return fault.New(report.HostKeyUntrusted, fault.Ours("trust %s", target.Name), "only looking")
		})
		if a.hostKey == nil {
			// Dropbear offers types that it has no key for, and hangs up when one is chosen.
			if len(keys) > 0 && (fault.Is(err, report.NoCommonAlgorithm) || fault.Is(err, report.ConnectionClosed)) {
				break
			}
			return nil, err
		}
		if keys = append(keys, a.hostKey); enough(a.hostKey) || len(keys) == 5 {
			break
		}
		remaining = slices.DeleteFunc(remaining, func(algorithm string) bool {
			return algorithm == a.hostKey.Type() || a.hostKey.Type() == ssh.KeyAlgoRSA && (algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512)
		})
	}
	return keys, nil
}

func isCertificateAlgorithm(algorithm string) bool { return strings.Contains(algorithm, "-cert-") }
