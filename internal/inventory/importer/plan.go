package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Home is what is registered already.
type Home struct {
	Names []string
	Load  func(name string) (targets.Target, error)
	Keys  *hostkeys.File
}

// An Action is what becomes of one host.
type Action int

// The actions. Keep is for a host whose target is there already.
const (
	Skip Action = iota
	Add
	Keep
)

// A Plan is all that an import would change, and all that it would pass over.
type Plan struct {
	// Items are in the source's order, with unlisted jump hosts last.
	Items []*Item
	// KnownHosts holds the lines to append to the home's file.
	KnownHosts []byte
	// Notes belong to no one host.
	Notes []string
}

// An Item is the plan for one host.
type Item struct {
	// Name is the target's name; for a host that can't have one, the source's.
	Name   string
	Action Action
	// Origin says where the host stands, and under what name if that is another.
	Origin string
	// Reason and Next explain a Skip.
	Reason string
	Next   report.Next

	Target   targets.Target
	File     []byte           // to be written, for Add
	Via      []targets.Target // jump hosts, nearest to the client first
	Warnings []string
	Trust    Trust

	host    *host
	decided bool
}

type planner struct {
	Plan
	home     Home
	existing map[string]bool
	items    map[*host]*Item
	owners   map[string]*host  // of each name
	tags     map[string]string // of each group
}

// Plan decides what to add to a home. It never replaces a target or a pin.
func (s *Source) Plan(ctx context.Context, home Home) (*Plan, error) {
	p := planner{home: home, existing: map[string]bool{}, items: map[*host]*Item{}, owners: map[string]*host{}, tags: map[string]string{}}
	p.Notes = slices.Clone(s.notes)
	for _, name := range home.Names {
		p.existing[name] = true
	}
	for _, h := range s.hosts {
		// A name that needs no mapping goes to the host that has it.
		name := validName(h.name)
		if owner := p.owners[name]; owner == nil || owner.name != name && h.name == name {
			p.owners[name] = h
		}
		item := &Item{Name: cmp.Or(name, h.name), Origin: h.place.String(), host: h}
		if item.Name != h.name {
			item.Origin = fmt.Sprintf("%q in %s", h.name, h.place)
		}
		p.items[h], p.Items = item, append(p.Items, item)
	}
	total := len(home.Names)
	for _, item := range p.Items {
		if p.decide(item); item.Action == Add {
			total++
		}
	}
	if total > max(maxTargets, len(home.Names)) {
		return nil, fault.New(report.ConfigInvalid, fault.Ours("list"), "that would make %d targets, but the limit is %d; nothing was imported", total, maxTargets)
	}
	if err := p.planPins(ctx, s); err != nil {
		return nil, err
	}
	return &p.Plan, nil
}

func (item *Item) skip(next report.Next, format string, args ...any) {
	item.Reason, item.Next = fmt.Sprintf(format, args...), next
}

func (p *planner) decide(item *Item) {
	if item.decided {
		return
	}
	item.decided = true
	h, edit := item.host, fault.Edit(item.host.place.Path)
	switch owner := p.owners[item.Name]; {
	case validName(h.name) == "":
		item.skip(edit, "its name has no ASCII letter or digit to make a target's name of")
	case owner != h:
		item.skip(edit, "the name %s goes to %q in %s; rename one of them", item.Name, owner.name, owner.place)
	case h.skip != "":
		item.skip(edit, "%s", h.skip)
	case h.jump == nil || p.placeBehind(item, p.items[h.jump]):
		p.define(item)
	}
}

func (p *planner) placeBehind(item, hop *Item) bool {
	p.decide(hop)
	switch item.Via = append(slices.Clone(hop.Via), hop.Target); {
	case hop.Action == Skip:
		item.skip(hop.Next, "its jump host %s was skipped; settle that, and import again", hop.Name)
	case len(item.Via) > maxJumps:
		item.skip(fault.Edit(item.host.place.Path), "it is more than %d jumps away", maxJumps)
	}
	return item.Reason == ""
}

func (p *planner) define(item *Item) {
	h := item.host
	settings := []targets.Setting{{Key: "host", Value: h.address}, {Key: "port", Value: h.port}, {Key: "user", Value: h.user}}
	optional := func(key, value string) {
		if value != "" {
			settings = append(settings, targets.Setting{Key: key, Value: value})
		}
	}
	optional("identity_file", h.identityFile)
	if h.jump != nil {
		optional("jump", p.items[h.jump].Name)
	}
	optional("workspace", h.workspace)
	optional("tags", strings.Join(p.tagsOf(h), ","))
	// A root login is validated like any other, so that the command shown for it works. It is never written.
	if h.user == "root" {
		optional("manifest.privilege", string(capability.PrivilegeRoot))
	}
	file, target, err := targets.Edit(item.Name+".toml", nil, settings...)
	switch {
	case err != nil:
		item.skip(fault.Edit(h.place.Path), "%s", strings.TrimPrefix(err.Error(), item.Name+": "))
	case p.existing[item.Name]:
		p.compare(item, target)
	case h.user == "root":
		item.skip(addAsRoot(target), "it logs in as root, which an import never grants; use an unprivileged account, or add it on purpose")
	default:
		item.Action, item.Target, item.File, item.Warnings = Add, target, file, h.warnings
		if item.Name != h.name {
			p.Notes = append(p.Notes, fmt.Sprintf("the host %q becomes the target %s", h.name, item.Name))
		}
	}
}

func (p *planner) compare(item *Item, wanted targets.Target) {
	show := fault.Ours("show %s", item.Name)
	existing, err := p.home.Load(item.Name)
	if err != nil {
		item.skip(show, "a target of that name exists, and was left as it is, but it can't be read: %v", err)
		return
	}
	if have, want := describe(existing), describe(wanted); have != want {
		item.skip(show, "a target of that name exists, and was left as it is: that one is %s, this one %s", have, want)
		return
	}
	item.Action, item.Target = Keep, existing
	differs := wanted.IdentityFile != "" && wanted.IdentityFile != existing.IdentityFile ||
		wanted.Workspace != "" && wanted.Workspace != existing.Workspace ||
		slices.ContainsFunc(wanted.Tags, func(tag string) bool { return !slices.Contains(existing.Tags, tag) })
	if differs {
		item.Warnings = []string{"the source gives it another key file, workspace or tag, which was not copied"}
	}
}

// describe spells out all that makes two targets the same login.
func describe(target targets.Target) string {
	if !backend.IsHost(target.Backend) {
		return "a " + target.Backend + " sandbox"
	}
	if target.Jump != "" {
		return login(target) + " via " + target.Jump
	}
	return login(target)
}

func login(target targets.Target) string {
	address := target.Host
	if strings.Contains(address, ":") {
		address = "[" + address + "]"
	}
	if target.Port != 22 {
		address += ":" + strconv.Itoa(target.Port)
	}
	return target.User + "@" + address
}

func addAsRoot(target targets.Target) report.Next {
	format, words := "add %s %s", []string{target.Name, login(target)}
	flag := func(name, value string) {
		if value != "" {
			format, words = format+" "+name+" %s", append(words, value)
		}
	}
	flag("-i", target.IdentityFile)
	flag("--jump", target.Jump)
	for _, tag := range target.Tags {
		flag("--tag", tag)
	}
	if target.Workspace != "" {
		flag("--set", "workspace="+target.Workspace)
	}
	return fault.Ours(format+" --set manifest.privilege=root", words...)
}

func (p *planner) tagsOf(h *host) []string {
	var tags []string
	for _, group := range h.groups {
		tag, met := p.tags[group]
		if !met {
			tag = validName(group)
			if p.tags[group] = tag; tag == "" {
				p.Notes = append(p.Notes, fmt.Sprintf("the group %q has no ASCII letter or digit, so it makes no tag", group))
			} else if tag != group {
				p.Notes = append(p.Notes, fmt.Sprintf("the group %q becomes the tag %s", group, tag))
			}
		}
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
