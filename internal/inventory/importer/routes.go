package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/targets"
)

// Route is the same for two targets exactly when one address means the same machine for both.
func Route(target targets.Target, jumps []targets.Target) string {
	var route strings.Builder
	for _, hop := range jumps {
		fmt.Fprintf(&route, "%q %s %d, ", hop.ProxyCommand, hop.Host, hop.Port)
	}
	fmt.Fprintf(&route, "%q", target.ProxyCommand)
	return route.String()
}

// FreeAlias returns a host_key_alias for a target: its name, with a number if that is taken.
func FreeAlias(name string, taken func(alias string) bool) string {
	alias := name
	for number := 2; taken(alias); number++ {
		alias = name + "-" + strconv.Itoa(number)
	}
	return alias
}

// separateRoutes gives an alias of its own to each target that comes to an address which another
// route also has. Otherwise they would share their pins, although they may be two machines.
func (p *planner) separateRoutes(items []*Item) {
	routes := p.routesByAddress()
	for _, item := range items {
		target := item.Target
		// A certificate names the host's address, so an alias would make it fail.
		onlyCertified := len(item.offer.pins) > 0 && !slices.ContainsFunc(item.offer.pins, func(pin hostkeys.Pin) bool { return !pin.Authority })
		if !item.isAtNewAddress() || target.HostKeyAlias != "" || len(routes[pinAddressOf(target)]) < 2 || onlyCertified {
			continue
		}
		alias := FreeAlias(item.Name, func(alias string) bool {
			isPinned := slices.ContainsFunc(p.home.Keys.Pins(alias, 22), func(pin hostkeys.Pin) bool { return !pin.Wildcard })
			return isPinned || routes[address{alias, 22}] != nil
		})
		file, aliased, err := targets.Edit(item.Name+".toml", item.File, targets.Setting{Key: "host_key_alias", Value: alias})
		if err != nil {
			item.skip(fault.Edit(item.host.place.Path), "%v", err)
			continue
		}
		item.File, item.Target = file, aliased
		routes[address{alias, 22}] = map[string]bool{}
		if item.host.keyAlias == "" {
			item.warnf("another target has its address by another route, so its pins are filed under an alias of its own")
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
		routes[at][Route(target, jumps)] = true
	}
	return routes
}
