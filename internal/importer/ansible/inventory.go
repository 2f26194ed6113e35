// Package ansible reads static Ansible inventories, in INI or YAML.
//
// It gives the hosts, groups and variables that `ansible-inventory --list`
// does, against which it is tested. It runs no script or plugin, fills in only
// simple templates, gives out no secret's value, and quotes no line in an error, since any line may
// hold a password.
package ansible

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

const (
	maxHosts   = 10_000
	maxNesting = 100
	maxBytes   = 16 << 20
	// Ranges and YAML aliases let a small file ask for endless work.
	maxSteps = 2_000_000
)

// An Inventory is hosts in groups.
type Inventory struct {
	// Path is the file or folder that was read. Root is the project's folder, from which relative paths start.
	Path, Root string
	// Hosts are in the order of their first mention.
	Hosts []*Host
	// Notes say what was passed over.
	Notes []string

	hosts    map[string]*Host
	groups   map[string]*group
	steps    int
	project  *project
	hasVault bool // a file of variables is encrypted
	layers   int  // how many folders may hold group_vars and host_vars
}

// A Host is one name of an inventory.
type Host struct {
	Name  string
	Place textfile.Place

	own
	inventory *Inventory
	memberOf  []*group // all of them, the weakest first, once the inventory is complete
}

type group struct {
	own
	name     string
	place    textfile.Place
	parents  []*group
	hosts    []*Host // those that it lists itself
	declared bool    // by more than a mention as a child, or a :vars section
	depth    int     // -1 while it is being worked out
	priority int
}

// own holds the variables that are set on one host or group.
type own struct {
	inline variables // in the inventory itself
	// beside holds those in group_vars or host_vars, by the layer of their folder. A later layer wins.
	beside map[int]variables
}

func newOwn() own { return own{variables{}, map[int]variables{}} }

func (o own) layer(number int) variables {
	if o.beside[number] == nil {
		o.beside[number] = variables{}
	}
	return o.beside[number]
}

// Groups returns the sorted names of the groups that hold the host, directly or
// through children, less the two that Ansible makes itself.
func (h *Host) Groups() []string {
	var names []string
	for _, g := range h.memberOf {
		if g.name != "all" && g.name != "ungrouped" {
			names = append(names, g.name)
		}
	}
	slices.Sort(names)
	return names
}

func (inv *Inventory) group(name string, place textfile.Place) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{own: newOwn(), name: name, place: place, priority: 1}
	}
	return inv.groups[name]
}

func (inv *Inventory) spend(steps int, place textfile.Place) error {
	if inv.steps += steps; inv.steps > maxSteps {
		return place.Errorf("ranges, groups or aliases expand past the limit of %d entries", maxSteps)
	}
	return nil
}

func (inv *Inventory) addHosts(pattern string, to *group, vars variables, place textfile.Place) error {
	names, port, err := expandPattern(pattern)
	if err != nil {
		return place.Errorf("%v", err)
	}
	if err := inv.spend(len(names)*(1+len(vars)), place); err != nil {
		return err
	}
	for _, name := range names {
		host := inv.hosts[name]
		if host == nil {
			if len(inv.Hosts) == maxHosts {
				return place.Errorf("%v", errTooMany)
			}
			host = &Host{Name: name, Place: place, own: newOwn(), inventory: inv}
			inv.hosts[name], inv.Hosts = host, append(inv.Hosts, host)
			// Ansible takes a port after the name only where it first meets the host.
			if port != "" {
				host.inline["ansible_port"] = value{text: port, place: place}
			}
		}
		host.memberOf = append(host.memberOf, to)
		to.hosts = append(to.hosts, host)
		maps.Copy(host.inline, vars)
	}
	return nil
}

// complete checks the groups, and gives each host all its ancestors in Ansible's order of precedence.
func (inv *Inventory) complete() error {
	for _, name := range slices.Sorted(maps.Keys(inv.groups)) {
		g := inv.groups[name]
		if !g.declared {
			return g.place.Errorf("the group %q is never defined; it needs a [%s] or [%[2]s:children] section",
				name, name)
		}
		if err := g.measure(0); err != nil {
			return err
		}
		if priority, set := g.inline["ansible_group_priority"]; set {
			var err error
			if g.priority, err = strconv.Atoi(priority.text); err != nil {
				return priority.place.Errorf("ansible_group_priority must be a whole number")
			}
		}
	}
	all, ungrouped := inv.groups["all"], inv.groups["ungrouped"]
	for _, host := range inv.Hosts {
		found := map[*group]bool{all: true}
		for queue := host.memberOf; len(queue) > 0; queue = queue[1:] {
			if g := queue[0]; !found[g] && g != ungrouped {
				found[g], queue = true, append(queue, g.parents...)
			}
			if err := inv.spend(1, host.Place); err != nil {
				return err
			}
		}
		if len(found) == 1 {
			found[ungrouped] = true
		}
		host.memberOf = slices.SortedFunc(maps.Keys(found), func(a, b *group) int {
			return cmp.Or(cmp.Compare(a.depth, b.depth),
				cmp.Compare(a.priority, b.priority), strings.Compare(a.name, b.name))
		})
	}
	return nil
}

// measure sets the group's depth: its longest way up to "all".
func (g *group) measure(below int) error {
	switch {
	case g.depth < 0, g.name == "all" && g.parents != nil:
		return g.place.Errorf("the group %q is among its own children", g.name)
	case g.depth > 0, g.name == "all":
		return nil
	}
	depth := 1
	g.depth = -1
	for _, parent := range g.parents {
		if below > maxNesting {
			break
		}
		if err := parent.measure(below + 1); err != nil {
			return err
		}
		depth = max(depth, parent.depth+1)
	}
	if g.depth = depth; max(depth, below) > maxNesting {
		return g.place.Errorf("groups are nested deeper than the limit of %d", maxNesting)
	}
	return nil
}
