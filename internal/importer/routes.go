package importer

import (
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/targets"
)

// separateRoutes gives an alias of its own to each target that comes to an address which another
// route also has. Otherwise they would share their pins, although they may be two machines.
func (p *planner) separateRoutes(items []*Item) {
	routes := p.routesByAddress()
	for _, item := range items {
		target := item.Target
		// A certificate names the host's address, so an alias would make it fail.
		onlyCertified := len(item.offer.pins) > 0 &&
			!slices.ContainsFunc(item.offer.pins, func(pin knownhosts.Pin) bool { return !pin.Authority })
		if !item.isAtNewAddress() || target.HostKeyAlias != "" || len(routes[pinAddressOf(target)]) < 2 ||
			onlyCertified {
			continue
		}
		alias := inventory.FreeAlias(item.Name, func(alias string) bool {
			isPinned := slices.ContainsFunc(p.home.Keys.Pins(alias, 22), func(pin knownhosts.Pin) bool {
				return !pin.Wildcard
			})
			return isPinned || routes[address{alias, 22}] != nil
		})
		file, aliased, err := targets.Edit(item.Name+".toml", item.File,
			targets.Setting{Key: "host_key_alias", Value: alias})
		if err != nil {
			item.skip(fault.Edit(item.host.place.Path), "%v", err)
			continue
		}
		item.File, item.Target = file, aliased
		routes[address{alias, 22}] = map[string]bool{}
		if item.host.keyAlias == "" {
			item.warnf(
				"another target has its address by another route, so its pins are filed under an alias of its own")
			item.offer.dropIfAmbiguous()
		}
	}
}

// routesByAddress returns the routes that will lead to each address of pins, once the plan is applied.
func (p *planner) routesByAddress() map[address]map[string]bool {
	all := map[string]targets.Target{}
	for _, name := range p.home.Names {
		if target, err := p.home.Load(name); err == nil && backend.IsHost(target.Backend) {
			all[name] = target
		}
	}
	for _, item := range p.Items {
		if item.Action == Remove {
			delete(all, item.Name)
		} else if item.Action != Skip {
			all[item.Name] = item.Target
		}
	}
	routes := map[address]map[string]bool{}
	for _, target := range all {
		var jumps []targets.Target
		for hop := target; hop.Jump != "" && len(jumps) <= maxJumps; {
			hop = all[hop.Jump]
			jumps = slices.Insert(jumps, 0, hop)
		}
		at := pinAddressOf(target)
		if routes[at] == nil {
			routes[at] = map[string]bool{}
		}
		routes[at][inventory.Route(target, jumps)] = true
	}
	return routes
}
