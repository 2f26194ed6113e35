package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/targets"
)

// origin names the source in the targets that it makes. If the source and the home are in one
// repository, its path starts from the home, so that it is the same in every checkout.
func (s *Source) origin(homeDir string) string {
	if s.unlisted {
		return ""
	}
	path := fault.Tilde(s.Path)
	for dir := homeDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if !exists(filepath.Join(dir, ".git")) {
			continue
		}
		if strings.HasPrefix(s.Path, dir+string(filepath.Separator)) {
			path, _ = filepath.Rel(homeDir, s.Path)
		}
		break
	}
	return s.Format + " " + filepath.ToSlash(path)
}

// meetExisting decides about a host whose name a target has already.
func (p *planner) meetExisting(item *Item, wanted targets.Target) {
	existing, err := p.home.Load(item.Name)
	if err != nil {
		item.skip(fault.Ours("show %s", item.Name),
			"a target of that name exists, and was left as it is, but it can't be read: %v", err)
		return
	}
	item.before = existing
	isOurs := p.origin != "" && existing.Imported.From == p.origin
	have, want := describe(existing), describe(wanted)
	isSame := have == want && slices.Equal(existing.ProxyCommand, wanted.ProxyCommand)
	if have == want && !isSame {
		want += " with other arguments"
	}
	unread := p.unreadBehindChange(item, wanted)
	switch {
	case unread != "" && isOurs && p.source.Sync:
		item.warnf("its login was left as it is, because it may depend on %s, which could not be read", unread)
		p.followTags(item, wanted.Tags)
	case isOurs && p.source.Sync:
		p.update(item, wanted)
	case isSame:
		p.keep(item, wanted)
	case isOurs:
		item.skip(fault.Ours("show %s", item.Name),
			"a target of that name exists, and was left as it is: "+
				"that one is %s, this one %s. To follow the source, add --sync", have, want)
	case p.source.Sync:
		item.skip(fault.Ours("set %s %s", item.Name, "imported.from="+p.origin),
			"a target of that name exists, and was left as it is, "+
				"because this source did not make it: that one is %s, this one %s", have, want)
	default:
		item.skip(fault.Ours("show %s", item.Name),
			"a target of that name exists, and was left as it is: that one is %s, this one %s", have, want)
	}
}

// unreadBehindChange names what could not be read, if that may be why the source now gives another login.
func (p *planner) unreadBehindChange(item *Item, wanted targets.Target) string {
	existing := item.before
	for _, part := range []struct {
		key     string
		differs bool
	}{
		{"host", wanted.Host != existing.Host},
		{"port", wanted.Port != existing.Port},
		{"user", wanted.User != existing.User},
		{"identity_file", wanted.IdentityFile != "" && wanted.IdentityFile != existing.IdentityFile},
		{"jump", wanted.Jump != existing.Jump || !slices.Equal(wanted.ProxyCommand, existing.ProxyCommand)},
	} {
		if unread := cmp.Or(item.host.unread[part.key], p.source.unread); part.differs && unread != "" {
			return unread
		}
	}
	return ""
}

// keep changes nothing of a target but its tags.
func (p *planner) keep(item *Item, wanted targets.Target) {
	existing := item.before
	var differing []string
	for key, differs := range map[string]bool{
		"identity_file":    wanted.IdentityFile != "" && wanted.IdentityFile != existing.IdentityFile,
		"identity_files":   len(without(wanted.IdentityFiles, existing.IdentityFiles)) > 0,
		"certificate_file": wanted.CertificateFile != "" && wanted.CertificateFile != existing.CertificateFile,
		"identity_agent": strings.Contains(wanted.IdentityAgent, "/") &&
			wanted.IdentityAgent != existing.IdentityAgent,
		"host_key_alias": wanted.HostKeyAlias != "" && wanted.HostKeyAlias != existing.HostKeyAlias,
		"workspace":      wanted.Workspace != "" && wanted.Workspace != existing.Workspace,
	} {
		if differs {
			differing = append(differing, key)
		}
	}
	slices.Sort(differing)
	if len(differing) > 0 {
		item.warnf("the source gives it another %s, which was not copied", strings.Join(differing, " and "))
	}
	unrecorded := without(ownTags(existing), wanted.Tags)
	// A release recorded no tags for a second source. It gave them all the same.
	mayHaveGiven := len(givenTags(existing)[p.origin]) == 0 && existing.Imported.From != "" && p.source.Format == Ansible
	if p.source.Sync && mayHaveGiven && len(unrecorded) > 0 {
		item.warnf("no source is on record for its tags %s, so they stay; to drop one, set tags-=TAG",
			strings.Join(unrecorded, ", "))
	}
	p.followTags(item, wanted.Tags)
}

func (p *planner) followTags(item *Item, wanted []string) {
	item.Action = Keep
	item.Target = item.before
	settings := p.retag(item.before, wanted)
	if len(settings) == 0 {
		return
	}
	if p.source.Sync {
		item.Action = Update
	}
	p.edit(item, settings)
}

// update makes the address, the route and the source's tags follow the source. A key that the
// source does not give stays as the user set it, as do the user's own tags.
func (p *planner) update(item *Item, wanted targets.Target) {
	existing := item.before
	settings := slices.DeleteFunc(p.settings(item.host), func(setting targets.Setting) bool {
		return setting.Value == "" && setting.Key != "jump" && setting.Key != "proxy_command"
	})
	// Under another alias the target would lose its pins, or gain the source's in their place.
	isPinned := len(p.home.Keys.Pins(knownhosts.PinAddress(existing))) > 0
	aliasDiffers := wanted.HostKeyAlias != "" && wanted.HostKeyAlias != existing.HostKeyAlias
	if aliasDiffers && isPinned {
		settings = slices.DeleteFunc(settings, func(setting targets.Setting) bool {
			return setting.Key == "host_key_alias"
		})
		item.warnf("the source gives it the host_key_alias %s, "+
			"which was not copied because it is pinned; set it yourself", wanted.HostKeyAlias)
	}
	settings = append(settings, p.retag(existing, wanted.Tags)...)
	item.Action = Update
	p.edit(item, settings)
	if item.Action == Update && reflect.DeepEqual(item.Target, existing) {
		item.Action = Keep
		item.File = nil
	}
	if item.Action == Update {
		item.Warnings = append(item.Warnings, item.host.warnings...)
	}
}

func (p *planner) edit(item *Item, settings []targets.Setting) {
	file, err := p.home.File(item.Name)
	if err == nil {
		item.File, item.Target, err = targets.Edit(item.Name+".toml", file, settings...)
	}
	if err != nil {
		item.skip(fault.Ours("show %s", item.Name),
			"its target was left as it is: %s", strings.TrimPrefix(err.Error(), item.Name+": "))
	}
}

// jumpsAtHome returns a target's jump hosts as the home has them, nearest to the client first.
func (p *planner) jumpsAtHome(target targets.Target) (jumps []targets.Target) {
	for target.Jump != "" && len(jumps) < maxJumps {
		hop, err := p.home.Load(target.Jump)
		if err != nil {
			break
		}
		jumps = slices.Insert(jumps, 0, hop)
		target = hop
	}
	return jumps
}

// planLeftBehind handles the targets that this source made and no longer has.
func (p *planner) planLeftBehind() {
	gone := map[string]targets.Target{}
	staying := map[string]targets.Target{}
	var broken []string
	for _, name := range p.home.Names {
		target, err := p.home.Load(name)
		if err != nil {
			broken = append(broken, name)
		}
		if target.Imported.From == p.origin && p.owners[name] == nil {
			gone[name] = target
		} else {
			staying[name] = target
		}
		if target.Imported.From != p.origin && p.owners[name] == nil && len(givenTags(target)[p.origin]) > 0 {
			// Another source made it, so it only loses the tags that this one gave.
			item := &Item{Name: name, Origin: fault.Tilde(p.source.Path), before: target, host: &host{}}
			item.Via = p.jumpsAtHome(target)
			p.followTags(item, nil)
			p.Items = append(p.Items, item)
		}
	}
	for _, item := range p.Items {
		if item.Action != Skip {
			staying[item.Name] = item.Target
		}
	}
	for _, name := range broken {
		// Its jump host is unknown, so it may be any that the file names.
		file, err := p.home.File(name)
		for _, hop := range slices.Sorted(maps.Keys(gone)) {
			if err != nil || bytes.Contains(file, []byte(hop)) {
				p.Notes = append(p.Notes,
					fmt.Sprintf("%s stays, because it may be the jump host of %s, whose file is broken", hop, name))
				staying[hop] = gone[hop]
				delete(gone, hop)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(staying)) {
		for hop, found := gone[staying[name].Jump]; found; hop, found = gone[hop.Jump] {
			p.Notes = append(p.Notes,
				fmt.Sprintf("the source no longer has %s, but it stays as a jump host of %s", hop.Name, name))
			delete(gone, hop.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if p.source.unread != "" {
			p.Notes = append(p.Notes,
				fmt.Sprintf("%s stays, because it may be in %s, which could not be read", name, p.source.unread))
		} else if p.source.Prune {
			p.Items = append(p.Items, &Item{
				Name:   name,
				Action: Remove,
				Origin: fault.Tilde(p.source.Path),
				Target: gone[name],
			})
		} else {
			p.Notes = append(p.Notes, fmt.Sprintf("the source no longer has %s; to remove it, add --prune", name))
		}
	}
}
