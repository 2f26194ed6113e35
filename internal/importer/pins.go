package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Trust is where a target's host key stands after an import.
type Trust struct {
	// Pins are all that is trusted for it, and Copied says that they are new.
	Pins   []knownhosts.Pin
	Copied bool
	// Problem says why there are none, or why the source's were not taken.
	Problem string
	Next    report.Next
}

type address struct {
	host string
	port int
}

func pinAddressOf(target targets.Target) address {
	host, port := knownhosts.PinAddress(target)
	return address{host, port}
}

// An offer is what a source's files say of one host.
type offer struct {
	pins                           []knownhosts.Pin
	revoked, mismatched, ambiguous bool
}

// dropIfAmbiguous is for an address that several routes share. Two keys of one type
// are then probably two machines, and nothing says which key is which.
func (o *offer) dropIfAmbiguous() {
	types := map[string]bool{}
	for _, pin := range o.pins {
		o.ambiguous = o.ambiguous || (types[pin.Key.Type()] && !pin.Authority)
		types[pin.Key.Type()] = types[pin.Key.Type()] || !pin.Authority
	}
	if o.ambiguous {
		o.pins = nil
	}
}

// PlanPins copies pins from a known_hosts file for those of the targets that have none.
func PlanPins(ctx context.Context, knownHosts string, keys *knownhosts.File, selected []targets.Target) (*Plan, error) {
	source := &Source{Request: Request{KnownHosts: knownHosts}}
	if err := source.readNamedKeys(); err != nil {
		return nil, err
	}
	p := planner{source: source, home: Home{Keys: keys}, Plan: Plan{Notes: source.notes}}
	for _, target := range selected {
		p.Items = append(p.Items, &Item{
			Name:   target.Name,
			Action: Keep,
			Target: target,
			host:   &host{keyAlias: target.HostKeyAlias},
		})
	}
	return &p.Plan, p.planPins(ctx)
}

func (p *planner) planPins(ctx context.Context) error {
	items := slices.DeleteFunc(slices.Clone(p.Items), func(item *Item) bool {
		return item.Action == Skip || item.Action == Remove
	})
	isRevoked := p.copyRevocations()
	for _, file := range append([]*knownhosts.File{p.source.sparkKeys}, p.source.keys...) {
		if err := p.gatherOffers(ctx, file, items, isRevoked); err != nil {
			return err
		}
	}
	p.separateRoutes(items)
	ours := make([]targets.Target, len(items))
	for i, item := range items {
		ours[i] = item.Target
	}
	pinned, pinnedRevoked, err := p.home.Keys.Survey(ctx, ours)
	if err != nil {
		return err
	}
	// Several targets may share one address, and so its pins.
	copied := map[address][]knownhosts.Pin{}
	for i, item := range items {
		at := pinAddressOf(item.Target)
		if len(pinned[i])+len(pinnedRevoked[i])+len(copied[at]) == 0 {
			copied[at] = item.offer.pins
			for _, pin := range item.offer.pins {
				p.KnownHosts = append(p.KnownHosts, pin.Line(at.host, at.port)...)
			}
		}
	}
	for i, item := range items {
		fresh := copied[pinAddressOf(item.Target)]
		item.Trust = Trust{Pins: slices.DeleteFunc(slices.Concat(pinned[i], fresh), isRevoked), Copied: len(fresh) > 0}
		item.explainTrust(p.source, len(pinned[i])+len(pinnedRevoked[i]) > 0)
	}
	return nil
}

// gatherOffers adds what a file says of each item to its offer.
func (p *planner) gatherOffers(
	ctx context.Context, file *knownhosts.File, items []*Item, isRevoked func(knownhosts.Pin) bool,
) error {
	if file == nil {
		return nil
	}
	found, err := p.source.lookUpAsSSH(ctx, file, items)
	if err != nil {
		return err
	}
	for i, item := range items {
		if p.source.readBy != nil && !slices.Contains(p.source.readBy[file], item.host) {
			continue
		}
		mustMatch := file == p.source.sparkKeys || item.host.fingerprint != ""
		for _, pin := range found[i] {
			switch o := &item.offer; {
			case mustMatch && (pin.Authority || ssh.FingerprintSHA256(pin.Key) != item.host.fingerprint):
				o.mismatched = true
			case isRevoked(pin):
				o.revoked = true
			case !holds(o.pins, pin):
				o.pins = append(o.pins, pin)
			}
		}
	}
	return nil
}

// lookUpAsSSH returns each item's pins, including revoked ones. If the file has none
// under [host]:port, ssh falls back to the bare name.
func (s *Source) lookUpAsSSH(ctx context.Context, file *knownhosts.File, items []*Item) ([][]knownhosts.Pin, error) {
	var asked []targets.Target
	for _, item := range items {
		asked = append(asked, targets.Target{
			Host:         item.Target.Host,
			Port:         item.Target.Port,
			HostKeyAlias: item.host.keyAlias,
		})
	}
	bareAt := map[int]int{}
	for i, target := range asked[:len(items)] {
		if target.HostKeyAlias == "" && target.Port != 22 {
			bareAt[i] = len(asked)
			asked = append(asked, targets.Target{Host: target.Host, Port: 22})
		}
	}
	trusted, revoked, err := s.survey(ctx, file, asked)
	if err != nil {
		return nil, err
	}
	found := make([][]knownhosts.Pin, len(items))
	for i := range items {
		found[i] = slices.Concat(trusted[i], revoked[i])
		if at, hasBare := bareAt[i]; hasBare && len(found[i]) == 0 {
			found[i] = slices.Concat(trusted[at], revoked[at])
		}
	}
	return found, nil
}

func holds(pins []knownhosts.Pin, pin knownhosts.Pin) bool {
	return slices.ContainsFunc(pins, func(other knownhosts.Pin) bool {
		return other.Authority == pin.Authority && other.Is(pin.Key)
	})
}

func (item *Item) explainTrust(source *Source, hadPins bool) {
	t, offered := &item.Trust, item.offer
	t.Next = fault.Ours("trust %s", item.Name)
	agrees := slices.ContainsFunc(offered.pins, func(pin knownhosts.Pin) bool { return holds(t.Pins, pin) })
	switch {
	case len(t.Pins) == 0 && hadPins:
		t.Problem = "its pinned host key is revoked"
		t.Next = fault.Ours("trust %s --replace", item.Name)
	case len(offered.pins) > 0 && !agrees:
		t.Problem = "the source has another host key than the one pinned for its address; the pin was left as it is"
		t.Next = fault.Ours("doctor %s", item.Name)
	case len(t.Pins) > 0:
	case offered.ambiguous:
		t.Problem = "not trusted: the file has several machines' keys for its address, " +
			"and does not say which is this one's"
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
func (p *planner) copyRevocations() func(knownhosts.Pin) bool {
	revoked := map[string]bool{}
	for _, key := range p.home.Keys.Revocations() {
		revoked[string(key.Marshal())] = true
	}
	var keys []ssh.PublicKey
	for _, file := range append([]*knownhosts.File{p.source.sparkKeys}, p.source.keys...) {
		if file != nil {
			keys = append(keys, file.Revocations()...)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.source.revoked)) {
		keys = append(keys, p.source.revoked[path]...)
	}
	for _, key := range keys {
		if !revoked[string(key.Marshal())] {
			revoked[string(key.Marshal())] = true
			p.KnownHosts = fmt.Appendf(p.KnownHosts, "@revoked * %s", ssh.MarshalAuthorizedKey(key))
			p.Notes = append(p.Notes, "the revocation of "+knownhosts.Describe(key)+" carries over, for every host")
		}
	}
	return func(pin knownhosts.Pin) bool { return revoked[string(pin.Key.Marshal())] }
}

// A survey is what one file said of some hosts.
type survey struct {
	file             *knownhosts.File
	asked            []targets.Target
	trusted, revoked [][]knownhosts.Pin
}

// survey remembers its answers, since an import plans twice and hashed names are slow to search.
func (s *Source) survey(
	ctx context.Context, file *knownhosts.File, asked []targets.Target,
) (trusted, revoked [][]knownhosts.Pin, err error) {
	sameAddress := func(a, b targets.Target) bool { return pinAddressOf(a) == pinAddressOf(b) }
	for _, earlier := range s.surveys {
		if earlier.file == file && slices.EqualFunc(earlier.asked, asked, sameAddress) {
			return earlier.trusted, earlier.revoked, nil
		}
	}
	if trusted, revoked, err = file.Survey(ctx, asked); err == nil {
		s.surveys = append(s.surveys, survey{file, asked, trusted, revoked})
	}
	return trusted, revoked, err
}
