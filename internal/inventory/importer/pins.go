package importer

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Trust is where a target's host key stands after an import.
type Trust struct {
	// Pins are all that is trusted for it, and Copied says that they are new.
	Pins   []hostkeys.Pin
	Copied bool
	// Problem says why there are none, or why the source's were not taken.
	Problem string
	Next    report.Next
}

type address struct {
	host string
	port int
}

// An offer is what a source's files say of one host.
type offer struct {
	pins                []hostkeys.Pin
	revoked, mismatched bool
}

func (p *planner) planPins(ctx context.Context, source *Source) error {
	items := slices.DeleteFunc(slices.Clone(p.Items), func(item *Item) bool { return item.Action == Skip })
	ours, theirs := make([]targets.Target, len(items)), make([]targets.Target, len(items))
	for i, item := range items {
		ours[i], theirs[i] = item.Target, item.Target
		if alias := item.host.keyAlias; alias != "" {
			theirs[i] = targets.Target{Host: alias, Port: 22} // ssh files an alias without the port
		}
	}
	pinned, pinnedRevoked, err := p.home.Keys.Survey(ctx, ours)
	if err != nil {
		return err
	}
	isRevoked := p.copyRevocations(source)
	offers := make([]offer, len(items))
	for _, file := range []*hostkeys.File{source.sparkKeys, source.keys} {
		if file == nil {
			continue
		}
		trusted, revoked, err := file.Survey(ctx, theirs)
		if err != nil {
			return err
		}
		for i, item := range items {
			for _, pin := range slices.Concat(trusted[i], revoked[i]) {
				mustMatch := file == source.sparkKeys || item.host.fingerprint != ""
				switch o := &offers[i]; {
				case mustMatch && (pin.Authority || ssh.FingerprintSHA256(pin.Key) != item.host.fingerprint):
					o.mismatched = true
				case isRevoked(pin):
					o.revoked = true
				case !holds(o.pins, pin):
					o.pins = append(o.pins, pin)
				}
			}
		}
	}

	// Pins belong to an address, which several targets may share.
	copied := map[address][]hostkeys.Pin{}
	for i, item := range items {
		at := address{item.Target.Host, item.Target.Port}
		if len(pinned[i])+len(pinnedRevoked[i])+len(copied[at]) == 0 {
			copied[at] = offers[i].pins
			for _, pin := range offers[i].pins {
				p.KnownHosts = append(p.KnownHosts, pin.Line(at.host, at.port)...)
			}
		}
	}
	for i, item := range items {
		fresh := copied[address{item.Target.Host, item.Target.Port}]
		item.Trust = Trust{Pins: slices.DeleteFunc(slices.Concat(pinned[i], fresh), isRevoked), Copied: len(fresh) > 0}
		item.explainTrust(source, offers[i], len(pinned[i])+len(pinnedRevoked[i]) > 0)
	}
	return nil
}

func holds(pins []hostkeys.Pin, pin hostkeys.Pin) bool {
	return slices.ContainsFunc(pins, func(other hostkeys.Pin) bool { return other.Authority == pin.Authority && other.Is(pin.Key) })
}

func (item *Item) explainTrust(source *Source, offered offer, hadPins bool) {
	t := &item.Trust
	t.Next = fault.Ours("trust %s", item.Name)
	agrees := slices.ContainsFunc(offered.pins, func(pin hostkeys.Pin) bool { return holds(t.Pins, pin) })
	switch {
	case len(t.Pins) == 0 && hadPins:
		t.Problem, t.Next = "its pinned host key is revoked", fault.Ours("trust %s --replace", item.Name)
	case len(offered.pins) > 0 && !agrees:
		t.Problem, t.Next = "the source has another host key than the one pinned for its address; the pin was left as it is", fault.Ours("doctor %s", item.Name)
	case len(t.Pins) > 0:
	case offered.revoked:
		t.Problem = "not trusted: its host key is revoked"
	case item.host.fingerprint != "" && offered.mismatched:
		t.Problem = "not trusted: the key on file does not match the fingerprint that Spark recorded"
	case item.host.fingerprint != "":
		t.Problem = "not trusted: " + sparkKeys + " has no key for it"
	case source.keys != nil:
		t.Problem = "not trusted: the --known-hosts file has no key for it"
	default:
		t.Problem = "not trusted yet"
	}
}

// copyRevocations takes every revocation, whichever host it names: a revoked key
// is revoked for all. It returns the test for what will then be revoked.
func (p *planner) copyRevocations(source *Source) func(hostkeys.Pin) bool {
	revoked := map[string]bool{}
	for _, key := range p.home.Keys.Revocations() {
		revoked[string(key.Marshal())] = true
	}
	for _, file := range []*hostkeys.File{source.sparkKeys, source.keys} {
		if file == nil {
			continue
		}
		for _, key := range file.Revocations() {
			if !revoked[string(key.Marshal())] {
				revoked[string(key.Marshal())] = true
				p.KnownHosts = fmt.Appendf(p.KnownHosts, "@revoked * %s", ssh.MarshalAuthorizedKey(key))
				p.Notes = append(p.Notes, "the revocation of "+hostkeys.Describe(key)+" carries over, for every host")
			}
		}
	}
	return func(pin hostkeys.Pin) bool { return revoked[string(pin.Key.Marshal())] }
}
