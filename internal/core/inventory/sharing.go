package inventory

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A pin belongs to a machine, but it is filed under an address. Behind two bastions one
// address can be two machines, and then each would be trusted in the other's place.
// This file finds such targets.

// A pinAddress is where a target's pins are filed.
type pinAddress struct {
	host string
	port int
}

func pinAddressOf(target targets.Target) pinAddress {
	host, port := knownhosts.PinAddress(target)
	return pinAddress{host, port}
}

// groupByPin reads every target, and returns their names. Use it through byPin, after the snapshot has assumed
// all its changes.
func (s *Snapshot) groupByPin() map[pinAddress][]string {
	groups := map[pinAddress][]string{}
	names, _ := s.inv.Names()
	s.readTargets(names)
	for _, name := range names {
		if target, err := s.Target(name); err == nil && backend.IsHost(target.Backend) {
			groups[pinAddressOf(target)] = append(groups[pinAddressOf(target)], name)
		}
	}
	return groups
}

// groupByRoute keeps at most two targets of each route, so that one is left when a target leaves itself out.
// Thousands of accounts may have one address.
func (s *Snapshot) groupByRoute() map[pinAddress][]string {
	groups := map[pinAddress][]string{}
	for address, names := range s.byPin() {
		seen := map[string]int{}
		for _, target := range s.targetsNamed(names) {
			route := s.routeOf(target)
			if seen[route]++; seen[route] <= 2 {
				groups[address] = append(groups[address], target.Name)
			}
		}
	}
	return groups
}

// targetsNamed is for names that were read without a fault.
func (s *Snapshot) targetsNamed(names []string) []targets.Target {
	named := make([]targets.Target, len(names))
	for i, name := range names {
		named[i], _ = s.Target(name)
	}
	return named
}

// routeOf is the same for two targets whose addresses mean the same thing.
func (s *Snapshot) routeOf(target targets.Target) string {
	jumps, _ := s.JumpsTo(target)
	return Route(target, jumps)
}

// otherRoute returns a target that has this one's pins, and may be another machine.
// A shared alias says that two targets are one machine, so it never counts.
func (s *Snapshot) otherRoute(target targets.Target) (other targets.Target, found bool) {
	if target.HostKeyAlias != "" || !backend.IsHost(target.Backend) {
		return other, false
	}
	route := s.routeOf(target)
	for _, other := range s.targetsNamed(s.byRoute()[pinAddressOf(target)]) {
		if other.Name != target.Name && s.routeOf(other) != route {
			return other, true
		}
	}
	return other, false
}

// needsAlias reports whether a target would share its pins with another route. A host that
// only an authority vouches for keeps its address, because its certificate names that.
func (s *Snapshot) needsAlias(target targets.Target, willBePinned bool) bool {
	if _, shared := s.otherRoute(target); !shared {
		return false
	}
	known, err := s.knownHosts()
	if err != nil || willBePinned {
		return true
	}
	return len(ownPins(known, target)) > 0 || len(known.Pins(knownhosts.PinAddress(target))) == 0
}

func (s *Snapshot) withOwnAlias(file []byte, target targets.Target) ([]byte, targets.Target, error) {
	setting := targets.Setting{Key: "host_key_alias", Value: s.freeAlias(target.Name)}
	file, target, err := targets.Edit(s.inv.targetPath(target.Name), file, setting)
	if err == nil {
		s.assume(target)
	}
	return file, target, err
}

func (s *Snapshot) freeAlias(name string) string {
	known, err := s.knownHosts()
	return FreeAlias(name, func(alias string) bool {
		isExact := func(pin knownhosts.Pin) bool { return !pin.Wildcard }
		hasPin := err == nil && slices.ContainsFunc(known.Pins(alias, 22), isExact)
		return hasPin || len(s.byPin()[pinAddress{alias, 22}]) > 0
	})
}

// SharedPin returns a warning if a target shares its pins with one that has another route.
func (s *Snapshot) SharedPin(target targets.Target) (warning report.Check, shared bool) {
	known, err := s.knownHosts()
	if err != nil || !backend.IsHost(target.Backend) {
		return warning, false
	}
	// The answer costs a read of every target's file. A direct target is spared that once its one pin is
	// known to be its own. A target that comes to share it later is the one that warns.
	pins := len(ownPins(known, target))
	if pins == 0 || (!s.selectedAll && pins == 1 && isDirect(target) && s.hadItsPinAlone(target)) {
		return warning, false
	}
	other, shared := s.otherRoute(target)
	if !shared {
		return warning, false
	}
	if !s.inScope(other) {
		other.Name = "another target"
	}
	separate := fault.Ours("set %s %s", target.Name, "host_key_alias="+s.freeAlias(target.Name))
	return fault.Warned("identity", separate,
		"%s has the same address by another route, and so the same pins: either machine can pass for the other. "+
			"Give this one a host_key_alias, and then trust it again", other.Name), true
}

func isDirect(target targets.Target) bool { return target.Jump == "" && len(target.ProxyCommand) == 0 }

// hadItsPinAlone reports whether a direct target's latest doctor, of this address and pin, found no other route.
func (s *Snapshot) hadItsPinAlone(target targets.Target) bool {
	latest, _ := record.ReadWithoutResult(s.inv.Home, target.Name)
	return latest.HostPassed() && latest.Known.Checks["identity"] == report.Pass &&
		latest.Subject.Covers(s.Subject(Resolved{Target: target}))
}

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
