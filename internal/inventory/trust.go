package inventory

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// TrustOptions say how a host key is to be verified.
type TrustOptions struct {
	Fingerprint string // in any form that hostkeys.ParseFingerprint reads
	Replace     bool
	// Confirm, used if there is no Fingerprint, shows a person the key that the
	// host offers. It returns a fingerprint, Unverified, or nothing to give up.
	Confirm func(ctx context.Context, host report.Result, offered string) (string, error)
}

// Unverified is the answer of a person who can't compare the key.
const Unverified = "unverified"

const newHostKey = "sudo ssh-keygen -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key && (sudo systemctl restart sshd || sudo systemctl restart ssh)"

var errDeclined = errors.New("no fingerprint was given")

func (o TrustOptions) check(target targets.Target) error {
	if o.Fingerprint == "" {
		return nil
	}
	if !backend.IsHost(target.Backend) {
		return noHostKey(target)
	}
	_, err := hostkeys.ParseFingerprint(o.Fingerprint)
	return err
}

func noHostKey(target targets.Target) error {
	return fault.New(report.Usage, fault.Ours("doctor %s", target.Name), "%s is a %s target, and has nothing to do with SSH keys", target.Name, target.Backend)
}

// Trust pins a target's host key.
func (inv *Inventory) Trust(ctx context.Context, name string, options TrustOptions) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	target, err := s.Named(name)
	if err == nil && !backend.IsHost(target.Backend) {
		err = noHostKey(target)
	} else if err == nil {
		err = options.check(target)
	}
	if err != nil {
		return outcome.Failure("trust", report.ReadOnly, err)
	}
	found, err := s.establish(ctx, target, options)
	if errors.Is(err, errDeclined) {
		err = fault.New(report.HostKeyUntrusted, fault.OnTarget("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub"),
			"there is no fingerprint to compare with, so nothing was pinned. Read it on the host's console, and give it to trust with --fingerprint")
	} else if err == nil {
		params := found.summary()
		if options.Replace {
			params += " replace=true"
		}
		err = inv.reconfigure("trust", params[1:], []string{name}, func(s *Snapshot) ([]rewrite, error) { return s.pinning(target, found, options.Replace) })
	}
	return inv.trustReport("trust", s, target, err)
}

func (inv *Inventory) trustReport(command string, before *Snapshot, target targets.Target, err error) report.Report {
	if err == nil {
		return inv.List(command, Selection{Names: []string{target.Name}})
	}
	inv.auditRefusal(command, target.Name, err)
	if file, _ := inv.readTargetFile(target.Name); file == nil {
		err = before.forUnsaved(target, err)
	}
	jumps, _ := before.JumpsTo(target)
	return outcome.Report(command, report.ReadOnly, outcome.Finish(Describe(target, jumps), err))
}

// forUnsaved mends a next command that names a target which add did not save.
func (s *Snapshot) forUnsaved(target targets.Target, cause error) error {
	err := fault.From(cause)
	if words := strings.Fields(err.Next.Command); len(words) < 3 || words[0] != "spark-remote" || words[2] != target.Name {
		return err
	}
	err.Next = fault.Ours("add --help")
	if err.Code == report.HostKeyChanged {
		err.Next = fault.Edit(s.inv.knownHostsPath())
		names, _ := s.inv.Names()
		for _, name := range names {
			if other, broken := s.Target(name); broken == nil && other.Host == target.Host && other.Port == target.Port {
				err.Message += "; " + name + " has the same address, and so the same pin"
				err.Next = fault.Ours("trust %s --replace", name)
				break
			}
		}
	}
	return err
}

// A proof is a key that a host has shown it holds and a person has vouched for.
type proof struct {
	pin  hostkeys.Pin
	held []ssh.PublicKey // every key that the host showed
}

func (p *proof) summary() string {
	switch {
	case p == nil:
		return ""
	case p.pin.Unverified:
		return " pin=" + ssh.FingerprintSHA256(p.pin.Key) + " " + Unverified
	}
	return " pin=" + ssh.FingerprintSHA256(p.pin.Key)
}

// ownPins leaves out certificate authorities.
func ownPins(known *hostkeys.File, target targets.Target) []hostkeys.Pin {
	return slices.DeleteFunc(known.Pins(target.Host, target.Port), func(pin hostkeys.Pin) bool { return pin.Authority })
}

func (s *Snapshot) isUnpinned(target targets.Target) bool {
	known, err := s.knownHosts()
	return backend.IsHost(target.Backend) && (err != nil || len(known.Pins(target.Host, target.Port)) == 0)
}

// establish connects, without logging in, and finds the key that a person vouches for.
func (s *Snapshot) establish(ctx context.Context, target targets.Target, options TrustOptions) (*proof, error) {
	answer, today := options.Fingerprint, time.Now().UTC()
	if answer == "" && options.Confirm == nil {
		return nil, errDeclined
	}
	known, err := s.knownHosts()
	if err != nil {
		return nil, err
	}
	var held []ssh.PublicKey
	if answer == "" {
		if held, err = s.hostKeys(ctx, target, func(ssh.PublicKey) bool { return true }); err != nil {
			return nil, err
		}
		if _, err := known.Verify(target, held[0]); fault.Is(err, report.HostKeyChanged) && !options.Replace {
			return nil, err
		}
		jumps, _ := s.JumpsTo(target)
		if answer, err = options.Confirm(ctx, Describe(target, jumps), hostkeys.Describe(held[0])); err != nil {
			return nil, err
		} else if answer == "" {
			return nil, errDeclined
		} else if answer == Unverified {
			return &proof{hostkeys.Pin{Key: held[0], Unverified: true, Date: today}, held}, nil
		}
	}
	fingerprint, err := hostkeys.ParseFingerprint(answer)
	if err != nil {
		return nil, err
	}
	matches := func(key ssh.PublicKey) bool { return ssh.FingerprintSHA256(key) == fingerprint }
	if !slices.ContainsFunc(held, matches) {
		if held, err = s.hostKeys(ctx, target, matches); err != nil {
			return nil, err
		}
	}
	if at := slices.IndexFunc(held, matches); at >= 0 {
		return &proof{hostkeys.Pin{Key: held[at], Date: today}, held}, nil
	}
	if _, err := known.Verify(target, held[0]); fault.Is(err, report.HostKeyChanged) && !options.Replace {
		return nil, err
	}
	mismatch := fault.New(report.HostKeyUntrusted, fault.OnTarget("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub"),
		"the host holds no key with the fingerprint %s, so nothing was saved: it is another machine's, or someone is intercepting", fingerprint)
	for _, key := range held {
		mismatch.Details = append(mismatch.Details, "offered  "+hostkeys.Describe(key))
	}
	return nil, mismatch
}

func (s *Snapshot) scanner(target targets.Target) (lane.Scanner, error) {
	found, err := s.LaneFor(target)
	if scanner, ok := found.(lane.Scanner); ok || err != nil {
		return scanner, err
	}
	return nil, noHostKey(target)
}

func (s *Snapshot) hostKeys(ctx context.Context, target targets.Target, enough func(ssh.PublicKey) bool) ([]ssh.PublicKey, error) {
	scanner, err := s.scanner(target)
	if err != nil {
		return nil, err
	}
	jumps, err := s.JumpsTo(target)
	if err != nil {
		return nil, err
	}
	ctx, cancel := lane.WithBudget(ctx, DefaultTimeout)
	defer cancel()
	return scanner.HostKeys(ctx, lane.Spec{Target: target, Jumps: jumps}, enough)
}

// pinning is the rewrite of known_hosts that trusts a proof. Without replace, it
// adds to a host's pins only if the host has also shown a pinned key.
func (s *Snapshot) pinning(target targets.Target, found *proof, replace bool) ([]rewrite, error) {
	if found == nil {
		return nil, nil
	}
	known, err := s.knownHosts()
	if err != nil {
		return nil, err
	}
	key := found.pin.Key
	existing, err := known.Verify(target, key)
	pins := ownPins(known, target)
	switch {
	case fault.Is(err, report.HostKeyRevoked):
		// Trusting again can't help while the host has this key.
		revoked := fault.From(err)
		revoked.Next = fault.OnTarget(newHostKey)
		return nil, revoked
	case replace:
	case err == nil && (!existing.Unverified || found.pin.Unverified):
		return nil, nil
	case fault.Is(err, report.HostKeyChanged) && (!slices.ContainsFunc(pins, func(pin hostkeys.Pin) bool { return slices.ContainsFunc(found.held, pin.Is) }) ||
		slices.ContainsFunc(pins, func(pin hostkeys.Pin) bool { return pin.Key.Type() == key.Type() })):
		return nil, err
	}
	before, err := s.inv.readKnownHostsFile()
	if err != nil {
		return nil, err
	}
	// A verified key takes the place of any that was only accepted.
	after := known.Without(target.Host, target.Port, func(pin hostkeys.Pin) bool { return replace || pin.Unverified || pin.Is(key) })
	after = append(after, found.pin.Line(target.Host, target.Port)...)
	return []rewrite{{s.inv.knownHostsPath(), before, after}}, nil
}

func (s *Snapshot) unpinning(target targets.Target) ([]rewrite, error) {
	known, err := s.knownHosts()
	if err != nil {
		return nil, err
	}
	before, err := s.inv.readKnownHostsFile()
	without := func(all bool) []byte {
		return known.Without(target.Host, target.Port, func(pin hostkeys.Pin) bool { return all && !pin.Wildcard })
	}
	if after := without(true); !bytes.Equal(after, without(false)) {
		return []rewrite{{s.inv.knownHostsPath(), before, append([]byte{}, after...)}}, err
	}
	return nil, err
}

func pinCheck(name string, pin hostkeys.Pin) report.Check {
	switch {
	case pin.Authority:
		return fault.Passed("identity", "certified by %s", hostkeys.Describe(pin.Key))
	case pin.Unverified:
		return fault.Warned("identity", fault.Ours("trust %s", name), "pinned %s, but nobody has verified it", hostkeys.Describe(pin.Key))
	}
	return fault.Passed("identity", "pinned %s", hostkeys.Describe(pin.Key))
}
