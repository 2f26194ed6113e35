package knownhosts

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// RequireKnown fails unless the file says something about a target: a pin, an authority or a
// revocation. It verifies no key. It only lets a caller refuse a target without connecting.
func (f *File) RequireKnown(target targets.Target) error {
	host, port := PinAddress(target)
	for _, e := range f.matching(host, port) {
		// "@revoked *" matches every host, and says nothing about this one.
		if e.marker != markerRevoked || !e.pin(addressOf(host, port)).Wildcard {
			return nil
		}
	}
	return unpinned(target)
}

func unpinned(target targets.Target) error {
	return fault.New(report.HostKeyUntrusted, fault.Ours("trust %s", target.Name),
		"no host key is pinned for %s, so no login was tried", addressOf(PinAddress(target)))
}

// Verify returns the pin that vouches for the key or certificate that a target
// offers. Otherwise its error is a *report.Error with a host_key_ code.
func (f *File) Verify(target targets.Target, offered ssh.PublicKey) (Pin, error) {
	if offered == nil {
		return Pin{}, fault.New(report.HostKeyUntrusted, fault.Ours("doctor %s", target.Name),
			"no host key was offered")
	}
	if err := f.checkRevocations(target, offered); err != nil {
		return Pin{}, err
	}
	host, port := PinAddress(target)
	key := plain(offered)
	certificate, certified := offered.(*ssh.Certificate)
	var own []Pin
	var rejection error // why no authority vouches for the key
	for _, pin := range f.Pins(host, port) {
		switch {
		case !pin.Authority && pin.Is(key):
			return pin, nil
		case !pin.Authority:
			own = append(own, pin)
		case certified && pin.Is(certificate.SignatureKey):
			rejection = checkCertificate(host, certificate)
			if rejection == nil {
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
		return Pin{}, fault.New(report.HostKeyUntrusted, fault.Ours("trust %s", target.Name),
			"a certificate authority covers this host, but %s; no login was tried",
			strings.TrimPrefix(rejection.Error(), "ssh: "))
	}
	return Pin{}, unpinned(target)
}

// checkRevocations fails if the offered key is revoked, or the authority that certified it is.
func (f *File) checkRevocations(target targets.Target, offered ssh.PublicKey) error {
	involved := []ssh.PublicKey{plain(offered)}
	if certificate, ok := offered.(*ssh.Certificate); ok {
		involved = append(involved, certificate.SignatureKey)
	}
	for _, key := range involved {
		if line := f.revokedAt(key); line > 0 {
			return fault.New(report.HostKeyRevoked, fault.Ours("trust %s --replace", target.Name),
				"the host relies on %s, which line %d of known_hosts revokes; "+
					"no login was tried. It needs a new host key",
				Describe(key), line)
		}
	}
	return nil
}

func checkCertificate(host string, certificate *ssh.Certificate) error {
	switch {
	case certificate.CertType != ssh.HostCert:
		return errors.New("its certificate is a user's")
	case certificate.Signature.Format == ssh.KeyAlgoRSA:
		// A handshake lasts seconds, but an attacker has years to forge a certificate.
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
		"the host key has changed, so no login was tried: pinned %s, offered %s",
		Describe(pins[0].Key), Describe(offered))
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

// The host key algorithms that we offer, best first. SHA-1's ssh-rsa comes after all of them.
var (
	keyAlgorithms = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
	certificateAlgorithms = []string{
		ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
		ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
	}
)

// Algorithms lists the host key algorithms to offer a host. Those of its pins come first,
// or a host with several keys might show one that is not pinned. The others follow, so
// that we see when a host relies on a revoked key, or has lost its pinned type of key.
func (f *File) Algorithms(host string, port int) []string {
	trusted, revoked := f.lookUp(host, port)
	var ordered []string
	for _, algorithm := range slices.Concat(
		algorithmsOf(trusted), algorithmsOf(revoked), keyAlgorithms, certificateAlgorithms, []string{ssh.KeyAlgoRSA},
	) {
		if !slices.Contains(ordered, algorithm) {
			ordered = append(ordered, algorithm)
		}
	}
	return ordered
}

// algorithmsOf returns the algorithms with which a host can prove that it has one of the pins.
func algorithmsOf(pins []Pin) []string {
	hasType := func(keyType string) bool {
		return slices.ContainsFunc(pins, func(pin Pin) bool { return !pin.Authority && pin.Key.Type() == keyType })
	}
	var algorithms []string
	for _, algorithm := range keyAlgorithms {
		// An RSA key also signs with SHA-2, under other names.
		if hasType(algorithm) || (strings.HasPrefix(algorithm, "rsa-") && hasType(ssh.KeyAlgoRSA)) {
			algorithms = append(algorithms, algorithm)
		}
	}
	if slices.ContainsFunc(pins, func(pin Pin) bool { return pin.Authority }) {
		algorithms = append(algorithms, certificateAlgorithms...)
	}
	if hasType(ssh.KeyAlgoRSA) {
		algorithms = append(algorithms, ssh.KeyAlgoRSA)
	}
	return algorithms
}
