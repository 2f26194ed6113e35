package hostkeys

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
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
		if len(f.matching(target.Host, target.Port)) == 0 {
			return Pin{}, unpinned
		}
		return Pin{}, nil
	}
	key, involved := offered, []ssh.PublicKey{offered}
	certificate, certified := offered.(*ssh.Certificate)
	if certified {
		key, involved = certificate.Key, append(involved, certificate.Key, certificate.SignatureKey)
	}
	replace := fault.Ours("trust %s --replace", target.Name)
	for _, candidate := range involved {
		if line := f.revokedAt(candidate.Marshal()); line > 0 {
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
			rejection = fmt.Errorf("it has no certificate, and no pin")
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
	if certificate.CertType != ssh.HostCert {
		return fmt.Errorf("its certificate is a user's")
	}
	return new(ssh.CertChecker).CheckCert(host, certificate)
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
// not pinned. The rest follow so that a host that has lost its pinned type of
// key is seen to have changed.
func (f *File) Algorithms(host string, port int) []string {
	var pinned, certified, others []string
	pins := f.Pins(host, port)
	for _, keyType := range []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSA} {
		algorithms := []string{keyType}
		if keyType == ssh.KeyAlgoRSA {
			algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
		}
		if slices.ContainsFunc(pins, func(pin Pin) bool { return !pin.Authority && pin.Key.Type() == keyType }) {
			pinned = append(pinned, algorithms...)
		} else {
			others = append(others, algorithms...)
		}
	}
	if slices.ContainsFunc(pins, func(pin Pin) bool { return pin.Authority }) {
		certified = []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
			ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	}
	return slices.Concat(pinned, certified, others)
}
