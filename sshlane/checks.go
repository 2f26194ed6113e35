package sshlane

import (
	"crypto/rsa"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/report"
)

func (a *attempt) routeCheck(via []string) report.Check {
	where := endpoint(a.target)
	if len(via) > 0 {
		where += " via " + strings.Join(via, ", ")
	}
	if len(a.target.ProxyCommand) > 0 {
		where += " through " + a.target.ProxyCommand[0]
	}
	return fault.Passed("route", "%s answers as %s", where, strings.TrimPrefix(a.wire.serverVersion(), "SSH-2.0-"))
}

func (a *attempt) identityCheck() report.Check {
	key := sshkey.Plain(a.hostKey)
	described := knownhosts.Describe(key)
	if a.pin.Unverified {
		return fault.Warned("identity", fault.Ours("trust %s", a.target.Name),
			"pinned %s, but nobody has verified it", described)
	}
	if crypto, ok := key.(ssh.CryptoPublicKey); ok {
		if short, ok := crypto.CryptoPublicKey().(*rsa.PublicKey); ok && short.N.BitLen() < 2048 {
			return fault.Warned("identity",
				fault.OnTarget("sudo ssh-keygen -A && ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub"),
				"pinned %s, a short key of %d bits; pin an Ed25519 one in its place", described, short.N.BitLen())
		}
	}
	switch {
	case a.pin.Authority:
		return fault.Passed("identity", "%s, certified by %s", described, knownhosts.Describe(a.pin.Key))
	case !a.pin.Date.IsZero():
		return fault.Passed("identity", "pinned %s, verified %s", described, a.pin.Date.Format("2 Jan 2006"))
	}
	return fault.Passed("identity", "pinned %s", described)
}

func algorithmsCheck(negotiated ssh.NegotiatedAlgorithms) report.Check {
	var used, weak []string
	for _, name := range []string{
		negotiated.KeyExchange, negotiated.HostKey,
		negotiated.Read.Cipher, negotiated.Write.Cipher, negotiated.Read.MAC, negotiated.Write.MAC,
	} {
		if name == "" || slices.Contains(used, name) {
			continue
		}
		used = append(used, name)
		if strings.Contains(name, "sha1") || name == ssh.KeyAlgoRSA {
			weak = append(weak, name)
		}
	}
	if len(weak) > 0 {
		return fault.Warned("algorithms",
			fault.OnTarget("sudo grep -rniE '^ *(KexAlgorithms|HostKeyAlgorithms|Ciphers|MACs)' /etc/ssh/sshd_config*"),
			"the server offers nothing better than SHA-1: %s", strings.Join(weak, ", "))
	}
	return fault.Passed("algorithms", "%s", strings.Join(used, ", "))
}

func (a *attempt) loginCheck() report.Check {
	if a.signedBy == nil {
		return fault.Warned("login", fault.OnTarget("sudo sshd -T | grep -i permitemptypasswords"),
			"%s was let in without any key; unless the network itself authenticates, anyone can log in", a.target.User)
	}
	summary := fmt.Sprintf("%s, with %s", a.target.User, a.signedBy.Origin)
	certificate, certified := a.signedBy.PublicKey().(*ssh.Certificate)
	if certified && certificate.ValidBefore != ssh.CertTimeInfinity {
		summary += ", valid until " + time.Unix(int64(certificate.ValidBefore), 0).UTC().Format(time.RFC3339)
	}
	if lapsed := fault.From(a.choice.Lapsed); !certified && lapsed != nil {
		return fault.Warned("login", lapsed.Next, "%s; but %s", summary, lapsed.Message)
	}
	return fault.Passed("login", "%s", summary)
}
