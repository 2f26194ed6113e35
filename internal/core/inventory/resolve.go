package inventory

import (
	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/targets"
)

// Resolved is a target with its profiles merged in, and the way to it.
type Resolved struct {
	Target targets.Target
	Jumps  []targets.Target // nearest to the client first
}

// Resolve reads all that defines a target. With an error it returns what it had read by then.
func (s *Snapshot) Resolve(name string) (Resolved, error) {
	target, err := s.Target(name)
	if err != nil {
		return Resolved{}, err
	}
	jumps, err := s.JumpsTo(target)
	if err != nil {
		return Resolved{Target: target}, err
	}
	merged, err := s.WithProfiles(target)
	if err != nil {
		return Resolved{target, jumps}, err
	}
	return Resolved{merged, jumps}, nil
}

// Digest is the one in receipts. It covers the profiles, so that an edit to one makes a doctor stale.
func (r Resolved) Digest() string {
	r.Target.Manifest = capability.Manifest{} // It has a digest of its own.
	r.Target.Waivers = declared.InForce(r.Target.Waivers)
	return state.Digest(append([]targets.Target{r.Target}, r.Jumps...))
}

// LoginDigest covers all that a login depends on: each hop's address, account, keys and pins.
func (s *Snapshot) LoginDigest(r Resolved) string {
	known, err := s.knownHosts()
	if err != nil || !backend.IsHost(r.Target.Backend) {
		return ""
	}
	var parts []string
	for _, key := range known.Revocations() {
		parts = append(parts, string(ssh.MarshalAuthorizedKey(key)))
	}
	for _, hop := range append([]targets.Target{r.Target}, r.Jumps...) {
		hop.Tags, hop.Use, hop.Logs, hop.Checks, hop.Waivers = nil, nil, nil, nil, nil
		hop.Workspace, hop.Expect, hop.Manifest = "", targets.Expect{}, capability.Manifest{}
		parts = append(parts, state.Digest(hop))
		for _, pin := range known.Pins(knownhosts.PinAddress(hop)) {
			parts = append(parts, pin.Line(knownhosts.PinAddress(hop)))
		}
	}
	return state.Digest(parts)
}

// KeepPinsIfBroken reads known_hosts. If that fails, s goes on with the pins of an earlier
// snapshot, which may be nil. It must come before any other use of s.
func (s *Snapshot) KeepPinsIfBroken(earlier *Snapshot) error {
	_, err := s.knownHosts()
	if err != nil && earlier != nil {
		s.knownHosts = earlier.knownHosts
	}
	return err
}

// Subject is what a doctor of the target is about. Tags, keys and time limits are no part of it.
func (s *Snapshot) Subject(r Resolved) record.Subject {
	var subject record.Subject
	hops := append([]targets.Target{r.Target}, r.Jumps...)
	for i, hop := range hops {
		if known, err := s.knownHosts(); err == nil && backend.IsHost(hop.Backend) {
			for _, pin := range known.Pins(knownhosts.PinAddress(hop)) {
				subject.Pins = append(subject.Pins, ssh.FingerprintSHA256(pin.Key))
			}
		}
		hop.Tags, hop.Use, hop.Logs, hop.ConnectTimeout, hop.HostKeyAlias = nil, nil, nil, 0, ""
		hop.IdentityFile, hop.IdentityFiles, hop.CertificateFile, hop.IdentityAgent = "", nil, "", ""
		hop.Waivers = declared.InForce(hop.Waivers)
		if i > 0 {
			hop = targets.Target{Host: hop.Host, Port: hop.Port, User: hop.User, ProxyCommand: hop.ProxyCommand}
		}
		hops[i] = hop
	}
	subject.Digest = state.Digest(hops)
	return subject
}
