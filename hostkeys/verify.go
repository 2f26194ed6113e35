package hostkeys

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/text/wildcard"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Verify returns the pin that vouches for the key or certificate that a target
// offers. Otherwise its error is a *report.Error with a host_key_ code. A nil
// key asks whether the file says anything about the target at all.
func (f *File) Verify(target targets.Target, offered ssh.PublicKey) (Pin, error) {
	trust := fault.Ours("trust %s", target.Name)
	unpinned := fault.New(report.HostKeyUntrusted, trust, "no host key is pinned for %s, so no login was tried", addressOf(target.Host, target.Port))
	if offered == nil {
		// "@revoked *" matches every host, and says nothing about this one.
		concerns := func(e entry) bool {
			return e.marker != markerRevoked || !e.pin(addressOf(target.Host, target.Port)).Wildcard
		}
		if !slices.ContainsFunc(f.matching(target.Host, target.Port), concerns) {
			return Pin{}, unpinned
		}
		return Pin{}, nil
	}
	key := plain(offered)
	involved := []ssh.PublicKey{key}
	certificate, certified := offered.(*ssh.Certificate)
	if certified {
		involved = append(involved, certificate.SignatureKey)
	}
	replace := fault.Ours("trust %s --replace", target.Name)
	for _, candidate := range involved {
		if line := f.revokedAt(candidate); line > 0 {
			return Pin{}, fault.New(report.HostKeyRevoked, replace,
				"the host relies on %s, which line %d of known_hosts revokes; no login was tried. It needs a new host key", Describe(candidate), line)
		}
	}

	var own []Pin
	var rejection error
	for _, pin := range f.Pins(target.Host, target.Port) {
		switch {
		case !pin.Authority && pin.Is(key):
			return pin, nil
		case !pin.Authority:
			own = append(own, pin)
		case certified && pin.Is(certificate.SignatureKey):
			if rejection = checkCertificate(target.Host, certificate); rejection == nil {
				return pin, nil
			}
		case rejection == nil && certified:
			rejection = fmt.Errorf("its certificate is from another authority, %s", Describe(certificate.SignatureKey))
		case rejection == nil:
			rejection = errors.New("it has no certificate, and no pin")
		}
	}
	switch {
	case len(own) > 0:
		return Pin{}, changed(target, own, key)
	case rejection != nil:
		return Pin{}, fault.New(report.HostKeyUntrusted, trust,
			"a certificate authority covers this host, but %s; no login was tried", strings.TrimPrefix(rejection.Error(), "ssh: "))
	}
	return Pin{}, unpinned
}

func checkCertificate(host string, certificate *ssh.Certificate) error {
	switch {
	case certificate.CertType != ssh.HostCert:
		return errors.New("its certificate is a user's")
	case certificate.Signature.Format == ssh.KeyAlgoRSA:
		// Unlike a handshake's signature, this one can be attacked at leisure.
		return errors.New("its certificate is signed with SHA-1")
	}
	// OpenSSH lets a host's principals be patterns; the library does not.
	principal := host
	for _, pattern := range certificate.ValidPrincipals {
		if wildcard.Match(pattern, host) {
			principal = pattern
		}
	}
	return new(ssh.CertChecker).CheckCert(principal, certificate)
}

func changed(target targets.Target, pins []Pin, offered ssh.PublicKey) error {
	err := fault.New(report.HostKeyChanged, fault.Ours("trust %s --replace", target.Name),
		"the host key has changed, so no login was tried: pinned %s, offered %s", Describe(pins[0].Key), Describe(offered))
	for _, pin := range pins[:min(len(pins), 8)] {
		line := "pinned   " + Describe(pin.Key)
		if !pin.Date.IsZero() {
			line += pin.Date.Format("   since 2 Jan 2006")
		}
		err.Details = append(err.Details, line)
	}
	err.Details = append(err.Details, "offered  "+Describe(offered))
	return err
}

// Is reports whether the pin is of this key.
func (p Pin) Is(key ssh.PublicKey) bool { return bytes.Equal(p.Key.Marshal(), key.Marshal()) }

// Algorithms lists the host key algorithms to offer a host, those of its pins
// first. In the library's own order, a host with several keys shows one that is
// not pinned. The rest follow, so that a host is seen to rely on a revoked key,
// or to have lost its pinned type of key.
func (f *File) Algorithms(host string, port int) []string {
	keys := []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	certificates := []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
		ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	var ordered []string
	offer := func(wanted bool, algorithms ...string) {
		for _, algorithm := range algorithms {
			if wanted && !slices.Contains(ordered, algorithm) {
				ordered = append(ordered, algorithm)
			}
		}
	}
	trusted, revoked := f.lookUp(host, port)
	for _, pins := range [][]Pin{trusted, revoked} {
		types, certified := map[string]bool{}, false
		for _, pin := range pins {
			if certified = certified || pin.Authority; !pin.Authority {
				types[pin.Key.Type()] = true
			}
		}
		for _, algorithm := range keys {
			offer(types[algorithm] || types[ssh.KeyAlgoRSA] && strings.HasPrefix(algorithm, "rsa-"), algorithm)
		}
		offer(certified, certificates...)
		offer(types[ssh.KeyAlgoRSA], ssh.KeyAlgoRSA)
	}
	offer(true, slices.Concat(keys, certificates, []string{ssh.KeyAlgoRSA})...)
	return ordered
}
