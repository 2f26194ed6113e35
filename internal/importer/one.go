package importer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/importer/sshconfig"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// ErrNoSuchAlias means that a destination is neither USER@HOST nor a host of the user's ssh_config.
var ErrNoSuchAlias = errors.New("no such alias")

// A OneRequest asks for one host that ssh reaches, and for its jump hosts.
type OneRequest struct {
	Destination string // an alias, or USER@HOST[:PORT]
	KnownHosts  string // empty for no pins
	// AsSSH takes the pins from the files that ssh reads for this host, in place of KnownHosts.
	AsSSH         bool
	ProxyCommands bool
	Settings      []targets.Setting // of the host itself, on top of what ssh_config gives
}

// One is a host that has been read from the user's ssh_config, and not yet added.
type One struct {
	// Hops are the plan for the host's jump hosts, nearest to the client first, and last for the host.
	Hops []*Item
	// KnownHosts is the first file of pins that was read, if there is one.
	KnownHosts string

	inv    *inventory.Inventory
	source *Source
	plan   *Plan
}

// ReadOne writes nothing, and connects to nothing.
func ReadOne(ctx context.Context, inv *inventory.Inventory, request OneRequest) (*One, error) {
	source := newSource(Request{Format: SSHConfig, KnownHosts: request.KnownHosts, ProxyCommands: request.ProxyCommands})
	found, err := source.readDestination(thisMachine(), request.Destination)
	if err != nil {
		return nil, err
	}
	found.settings = request.Settings
	if request.AsSSH {
		err = source.readKeysAsSSH()
	} else if request.KnownHosts != "" {
		err = source.readNamedKeys()
	}
	if err != nil {
		return nil, err
	}
	s := inv.Snapshot()
	defer s.Close()
	if source.unlisted && s.HasFile(validName(found.name)) {
		if existing, _ := s.Target(validName(found.name)); login(existing) != found.login() {
			whole := sshconfig.Destination{Host: found.address, User: found.user, Port: found.portNumber()}
			found.name = hopName(whole, nil)
		}
	}
	plan, err := planImport(ctx, inv, s, source)
	if err != nil {
		return nil, err
	}
	return &One{Hops: plan.Items, KnownHosts: source.KnownHosts, inv: inv, source: source, plan: plan}, nil
}

// Name is the name of the host's target.
func (o *One) Name() string { return o.Hops[len(o.Hops)-1].Name }

// Refusal says why the host can't be added, or is nil. again is the add command that was, or would be, given.
func (o *One) Refusal(again report.Next) error {
	for i, hop := range o.Hops {
		if hop.Action != Skip {
			continue
		}
		err := fault.New(report.Usage, hop.Next, "%s can't be added: %s", hop.Name, hop.Reason)
		switch {
		case hop.host.hasUncopiedProxy:
			err.Next = again
			err.Next.Command += " --proxy-commands"
		case hop.needsRoot && i == len(o.Hops)-1:
			err.Next = again
			err.Next.Command += " --set manifest.privilege=root"
		}
		err.NeedsHuman = true
		return err
	}
	return nil
}

// Add writes the targets and their pins, as they were read.
func (o *One) Add(ctx context.Context) error {
	plan, err := applyImport(ctx, o.inv, o.source.Request, o.source, o.plan)
	if err == nil {
		o.Hops = plan.Items
	}
	return err
}

// Revoked reports whether the item has no pin because the key that the source has for it is revoked.
func (item *Item) Revoked() bool { return len(item.Trust.Pins) == 0 && item.offer.revoked }

// readDestination leaves the source with one host, after its jump hosts.
func (s *Source) readDestination(local sshconfig.Local, destination string) (*host, error) {
	s.Path = inHome(local, ".ssh/config")
	r, err := s.newSSHReader(local, "")
	if err != nil {
		return nil, err
	}
	for _, alias := range r.config.Aliases {
		if !alias.System {
			r.aliases[alias.Name] = &host{name: alias.Name, place: alias.Place}
		}
	}
	to := sshconfig.Destination{Host: destination}
	if r.aliases[destination] == nil {
		if to, err = parseAddress(destination); err != nil {
			return nil, err
		}
	}
	found := r.resolve(route{to: to}, textfile.Place{Path: s.Path}, 0)
	s.unlisted = found != r.aliases[to.Host]
	// Another login of an alias keeps the longer name that it has by now, so that the alias stays free.
	if r.aliases[to.Host] == nil {
		found.name = to.Host
	}
	s.hosts = nil
	for hop := found; hop != nil && !slices.Contains(s.hosts, hop); hop = hop.jump {
		s.hosts = slices.Insert(s.hosts, 0, hop)
	}
	return found, r.finish()
}

// parseAddress never repeats the text, which may hold a password.
func parseAddress(text string) (sshconfig.Destination, error) {
	at := strings.LastIndexByte(text, '@')
	if at < 0 {
		return sshconfig.Destination{}, ErrNoSuchAlias
	}
	parsed, err := sshconfig.ParseJumps(text)
	if err != nil || len(parsed) != 1 || parsed[0].User == "" || strings.Contains(parsed[0].User, ":") {
		return sshconfig.Destination{}, fault.New(report.Usage, fault.Ours("add --help"),
			"an address is USER@HOST or USER@HOST:PORT, and can't hold a password")
	}
	return parsed[0], nil
}

// readKeysAsSSH reads each file of pins that ssh would read for one of the hosts, those of the last host first.
func (s *Source) readKeysAsSSH() error {
	s.readBy = map[*knownhosts.File][]*host{}
	files := map[string]*knownhosts.File{}
	for _, h := range slices.Backward(s.hosts) {
		for _, name := range h.knownHostsFiles {
			path, err := absolute(name)
			if err != nil {
				return err
			}
			if files[path] == nil && isFile(path) {
				if files[path], err = s.readKeys(path); err != nil {
					return err
				}
				s.keys = append(s.keys, files[path])
				s.KnownHosts = cmp.Or(s.KnownHosts, fault.Tilde(path))
			}
			s.readBy[files[path]] = append(s.readBy[files[path]], h)
		}
	}
	return nil
}
