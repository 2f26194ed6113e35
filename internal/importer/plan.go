package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Home is what is registered already.
type Home struct {
	Dir   string
	Names []string
	Load  func(name string) (targets.Target, error)
	// File returns the contents of a target's file.
	File func(name string) ([]byte, error)
	Keys *knownhosts.File
}

// An Action is what becomes of one host.
type Action int

// The actions.
const (
	Skip Action = iota
	Add
	Keep   // its target is there already, and at most gains tags
	Update // its target follows the source, for --sync
	Remove // the source no longer has its target, for --prune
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
	File     []byte           // to be written; nil if the file stays as it is, or is removed
	Via      []targets.Target // jump hosts, nearest to the client first
	Warnings []string
	Trust    Trust

	host      *host          // nil for a target that the source no longer has
	before    targets.Target // the zero value for Add
	offer     offer
	decided   bool
	needsRoot bool // it was skipped only because it logs in as root
}

type planner struct {
	Plan
	source   *Source
	origin   string // the source, as a target's imported.from names it
	home     Home
	existing map[string]bool
	items    map[*host]*Item
	owners   map[string]*host  // of each name
	tags     map[string]string // of each group
}

// Plan decides what to change in a home. It never replaces a pin.
func (s *Source) Plan(ctx context.Context, home Home) (*Plan, error) {
	p := planner{
		source: s, origin: s.origin(home.Dir), home: home, existing: map[string]bool{},
		items: map[*host]*Item{}, owners: map[string]*host{}, tags: map[string]string{},
	}
	p.Notes = slices.Clone(s.notes)
	for _, name := range home.Names {
		p.existing[name] = true
	}
	for _, h := range s.hosts {
		// A name that needs no mapping goes to the host that has it.
		name := validName(h.name)
		if owner := p.owners[name]; owner == nil || (owner.name != name && h.name == name) {
			p.owners[name] = h
		}
		item := &Item{Name: cmp.Or(name, h.name), Origin: h.place.String(), host: h}
		if item.Name != h.name {
			item.Origin = fmt.Sprintf("%q in %s", h.name, h.place)
		}
		p.items[h] = item
		p.Items = append(p.Items, item)
	}
	total := len(home.Names)
	for _, item := range p.Items {
		p.decide(item)
		if item.Action == Add {
			total++
		}
	}
	if total > max(maxTargets, len(home.Names)) {
		return nil, fault.New(report.ConfigInvalid, fault.Ours("list"),
			"that would make %d targets, but the limit is %d; nothing was imported", total, maxTargets)
	}
	if s.Sync {
		p.planLeftBehind()
	}
	if err := p.planPins(ctx); err != nil {
		return nil, err
	}
	return &p.Plan, nil
}

func (item *Item) skip(next report.Next, format string, args ...any) {
	item.Action = Skip
	item.Reason = fmt.Sprintf(format, args...)
	item.Next = next
}

func (item *Item) warnf(format string, args ...any) {
	item.Warnings = append(slices.Clip(item.Warnings), fmt.Sprintf(format, args...))
}

// isAtNewAddress reports whether the target's pins will be looked for where they were not before.
func (item *Item) isAtNewAddress() bool {
	return item.Action == Add || (item.Action == Update && pinAddressOf(item.before) != pinAddressOf(item.Target))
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
	item.Via = append(slices.Clone(hop.Via), hop.Target)
	switch {
	case hop.Action == Skip:
		item.skip(hop.Next, "its jump host %s was skipped; settle that, and import again", hop.Name)
	case len(item.Via) > maxJumps:
		item.skip(fault.Edit(item.host.place.Path), "it is more than %d jumps away", maxJumps)
	}
	return item.Reason == ""
}

// settings are a host's keys of a target file, without its tags. One that the source does not give is empty.
func (p *planner) settings(h *host) []targets.Setting {
	var firstKey, jump, alias string
	var moreKeys []string
	if len(h.identityFiles) > 0 {
		firstKey, moreKeys = h.identityFiles[0], h.identityFiles[1:]
	}
	if h.jump != nil {
		jump = p.items[h.jump].Name
	}
	if h.keyAlias != "" {
		// ssh takes any text as an alias, such as [host]:2222.
		alias = validName(h.keyAlias)
	}
	return []targets.Setting{
		{Key: "host", Value: h.address}, {Key: "port", Value: h.port}, {Key: "user", Value: h.user},
		{Key: "identity_file", Value: firstKey}, {Key: "identity_files", Value: listOrEmpty(moreKeys)},
		{Key: "certificate_file", Value: h.certificateFile}, {Key: "identity_agent", Value: h.identityAgent},
		{Key: "jump", Value: jump}, {Key: "proxy_command", Value: listOrEmpty(h.proxyCommand)},
		{Key: "host_key_alias", Value: alias}, {Key: "connect_timeout", Value: h.connectTimeout},
		{Key: "workspace", Value: h.workspace},
	}
}

func listOrEmpty(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return tomlfile.List(items)
}

func (p *planner) define(item *Item) {
	h := item.host
	settings, tags := p.settings(h), listOrEmpty(p.tagsOf(h))
	all := append(slices.Clone(settings), targets.Setting{Key: "tags", Value: tags},
		targets.Setting{Key: "imported.from", Value: p.origin}, targets.Setting{Key: "imported.tags", Value: tags})
	grantsRoot := slices.Contains(h.settings, targets.Setting{Key: "manifest.privilege", Value: "root"})
	isRoot := !grantsRoot && (h.user == "root" || strings.HasPrefix(h.user, "root:"))
	// A root login is validated like any other, so that the command shown for it works. It is never written.
	if isRoot {
		all = append(all, targets.Setting{Key: "manifest.privilege", Value: string(capability.PrivilegeRoot)})
	}
	all = slices.DeleteFunc(all, func(setting targets.Setting) bool { return setting.Value == "" })
	file, target, err := targets.Edit(item.Name+".toml", nil, append(all, h.settings...)...)
	switch {
	case err != nil:
		item.skip(fault.Edit(h.place.Path), "%s", strings.TrimPrefix(err.Error(), item.Name+": "))
	case p.existing[item.Name]:
		p.meetExisting(item, target)
	case isRoot:
		item.needsRoot = true
		item.skip(addAsRoot(target, settings),
			"it logs in as root, which an import never grants; use an unprivileged account, or add it on purpose")
	default:
		item.Action = Add
		item.Target = target
		item.File = file
		item.Warnings = h.warnings
		if item.Name != h.name {
			p.Notes = append(p.Notes, fmt.Sprintf("the host %q becomes the target %s", h.name, item.Name))
		}
	}
}

// describe spells out all that makes two targets the same login, but for a proxy command's arguments.
func describe(target targets.Target) string {
	if !backend.IsHost(target.Backend) {
		return "a " + target.Backend + " sandbox"
	}
	if target.Jump != "" {
		return login(target) + " via " + target.Jump
	}
	if len(target.ProxyCommand) > 0 {
		return login(target) + " through " + target.ProxyCommand[0]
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

func addAsRoot(target targets.Target, settings []targets.Setting) report.Next {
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
	for _, setting := range settings {
		isBasic := slices.Contains([]string{"host", "port", "user", "identity_file", "jump"}, setting.Key)
		if !isBasic && setting.Value != "" {
			flag("--set", setting.Key+"="+setting.Value)
		}
	}
	return fault.Ours(format+" --set manifest.privilege=root", words...)
}

func (p *planner) tagsOf(h *host) []string {
	var tags []string
	for _, group := range h.groups {
		tag, met := p.tags[group]
		if !met {
			tag = validName(group)
			p.tags[group] = tag
			if tag == "" {
				p.Notes = append(p.Notes,
					fmt.Sprintf("the group %q has no ASCII letter or digit, so it makes no tag", group))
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
