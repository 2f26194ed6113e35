package inventory

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const newHostKey = "sudo ssh-keygen -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key && " +
	"(sudo systemctl restart sshd || sudo systemctl restart ssh)"

// ownPins returns a target's pins without the certificate authorities.
func ownPins(known *knownhosts.File, target targets.Target) []knownhosts.Pin {
	isAuthority := func(pin knownhosts.Pin) bool { return pin.Authority }
	return slices.DeleteFunc(known.Pins(knownhosts.PinAddress(target)), isAuthority)
}

func holds(pins []knownhosts.Pin, key ssh.PublicKey) bool {
	return slices.ContainsFunc(pins, func(pin knownhosts.Pin) bool { return pin.Is(key) })
}

func (s *Snapshot) isUnpinned(target targets.Target) bool {
	known, err := s.knownHosts()
	return backend.IsHost(target.Backend) && (err != nil || len(known.Pins(knownhosts.PinAddress(target))) == 0)
}

// planPin returns the rewrite of known_hosts that trusts a key. There is none if the key is nil, or is trusted already.
func (s *Snapshot) planPin(target targets.Target, vouched *vouchedKey, options TrustOptions) ([]Rewrite, error) {
	if vouched == nil {
		return nil, nil
	}
	known, err := s.knownHosts()
	if err != nil {
		return nil, err
	}
	key := vouched.pin.Key
	existing, err := known.Verify(target, key)
	switch {
	case fault.Is(err, report.HostKeyRevoked):
		// Trusting again can't help while the host has this key.
		revoked := fault.From(err)
		revoked.Next = fault.OnTarget(newHostKey)
		return nil, revoked
	case options.Replace:
	case err == nil && (!existing.Unverified || vouched.pin.Unverified):
		return nil, nil
	case !fault.Is(err, report.HostKeyChanged), options.Add:
	case options.HostKey != "":
		return nil, alreadyPinned(target)
	case !vouched.extends(ownPins(known, target)):
		return nil, err
	}
	var replaced []knownhosts.Pin
	host, port := knownhosts.PinAddress(target)
	contents := known.Without(host, port, func(pin knownhosts.Pin) bool {
		// A verified key takes the place of any that was only accepted.
		goes := options.Replace || (pin.Unverified && !options.Add)
		if goes && !pin.Is(key) {
			replaced = append(replaced, pin)
		}
		return goes || pin.Is(key)
	})
	note := fingerprints("pin", []knownhosts.Pin{vouched.pin})
	if vouched.pin.Unverified {
		note += " " + Unverified
	}
	if options.Replace {
		note += " replace=true"
	}
	note += " " + fingerprints("replaced", replaced)
	change, err := s.rewriteKnownHosts(append(contents, vouched.pin.Line(host, port)...), note)
	return []Rewrite{change}, err
}

func alreadyPinned(target targets.Target) error {
	err := fault.New(report.Usage, fault.Ours("trust --help"),
		"%s has another key pinned, so nothing was saved; "+
			"give trust --add to keep both, or --replace to keep only this one", target.Name)
	err.NeedsHuman = true
	return err
}

// extends reports whether the key is a further type of key of a host that has also shown a pinned one.
func (v *vouchedKey) extends(pins []knownhosts.Pin) bool {
	showedPin := slices.ContainsFunc(v.shown, func(key ssh.PublicKey) bool { return holds(pins, key) })
	hasItsType := func(pin knownhosts.Pin) bool { return pin.Key.Type() == v.pin.Key.Type() }
	typeIsPinned := slices.ContainsFunc(pins, hasItsType)
	return showedPin && !typeIsPinned
}

func (s *Snapshot) rewriteKnownHosts(contents []byte, note string) (Rewrite, error) {
	before, err := s.inv.readKnownHostsFile()
	// Nil contents would remove the file.
	return Rewrite{path: s.inv.knownHostsPath(), before: before, after: append([]byte{}, contents...), note: note}, err
}

// fingerprints writes LABEL=FINGERPRINT,… for the audit log, or nothing for no pins.
func fingerprints(label string, pins []knownhosts.Pin) string {
	const most = 8
	var list []string
	for _, pin := range pins {
		list = append(list, ssh.FingerprintSHA256(pin.Key))
	}
	if len(list) == 0 {
		return ""
	}
	return label + "=" + strings.Join(excerpt.Items(list, most), ",")
}
