// Package diff compares snapshots of hosts. It is pure.
package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/store/snapshot"
	"github.com/spark-remote/spark-remote/report"
)

// mostOfAKind keeps a report from holding a whole list of packages.
const mostOfAKind = 100

// A kind is one part of a snapshot.
type kind struct {
	name string
	// lacking is the value of a name that a host's part does not have. It is empty if the part holds
	// only what the host was asked about, so that a missing name says nothing.
	lacking string
}

// kinds are in the order of the report.
var kinds = []kind{
	{"system", ""}, {"kernel", ""}, {"package", "not installed"}, {"service", "not enabled"},
	{"listener", "none"}, {"mount", "not mounted"}, {"sysctl", ""}, {"file", ""},
}

// value is empty if nothing is known of the name.
func (k kind) value(seen snapshot.Snapshot, name string) string {
	part, isRead := seen[k.name]
	if !isRead {
		return ""
	}
	return cmp.Or(part[name], k.lacking)
}

func (k kind) namesIn(snapshots ...snapshot.Snapshot) []string {
	names := map[string]bool{}
	for _, seen := range snapshots {
		for name := range seen[k.name] {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// A Host is one target's side of a comparison.
type Host struct {
	Name        string
	Now, Before snapshot.Snapshot // only Since needs Before
}

// An Outcome is a comparison, and how many differences each host is named in.
type Outcome struct {
	report.Diff
	Counts map[string]int
}

func newOutcome(hosts []Host) *Outcome {
	return &Outcome{report.Diff{Compared: len(hosts), Differences: []report.Difference{}}, map[string]int{}}
}

// add takes the differences of one kind.
func (o *Outcome) add(k kind, found []report.Difference) {
	for _, difference := range found {
		for _, other := range difference.Others {
			for _, name := range other.Targets {
				o.Counts[name]++
			}
		}
	}
	if len(found) > mostOfAKind {
		if o.LeftOut == nil {
			o.LeftOut = map[string]int{}
		}
		o.LeftOut[k.name] = len(found) - mostOfAKind
	}
	o.Differences = append(o.Differences, found[:min(len(found), mostOfAKind)]...)
}

// withHost adds a host to the variant that has its value.
func withHost(variants []report.Variant, value, host string) []report.Variant {
	at := slices.IndexFunc(variants, func(v report.Variant) bool { return v.Value == value })
	if at < 0 {
		return append(variants, report.Variant{Value: value, Targets: []string{host}})
	}
	variants[at].Targets = append(variants[at].Targets, host)
	return variants
}

// Between finds what not all hosts have alike. In a tie, the first host's value is the base.
func Between(hosts []Host) *Outcome {
	o := newOutcome(hosts)
	var all []snapshot.Snapshot
	for _, host := range hosts {
		all = append(all, host.Now)
	}
	for _, k := range kinds {
		var found []report.Difference
		for _, name := range k.namesIn(all...) {
			var variants []report.Variant
			for _, host := range hosts {
				if value := k.value(host.Now, name); value != "" {
					variants = withHost(variants, value, host.Name)
				}
			}
			if len(variants) < 2 {
				continue
			}
			slices.SortStableFunc(variants, func(a, b report.Variant) int { return len(b.Targets) - len(a.Targets) })
			found = append(found, report.Difference{
				Kind: k.name, Name: name, Base: variants[0].Value, BaseCount: len(variants[0].Targets),
				Others: variants[1:],
			})
		}
		o.add(k, found)
	}
	return o
}

// Since finds what has changed on each host. Hosts that changed alike share one difference.
func Since(hosts []Host) *Outcome {
	o := newOutcome(hosts)
	o.Since = true
	for _, k := range kinds {
		var found []report.Difference
		places := map[[2]string]int{} // by the name and its earlier value
		for _, host := range hosts {
			for _, name := range k.namesIn(host.Before, host.Now) {
				was, is := k.value(host.Before, name), k.value(host.Now, name)
				if was == is || was == "" || is == "" {
					continue
				}
				at, isKnown := places[[2]string{name, was}]
				if !isKnown {
					at = len(found)
					places[[2]string{name, was}] = at
					found = append(found, report.Difference{Kind: k.name, Name: name, Base: was})
				}
				found[at].Others = withHost(found[at].Others, is, host.Name)
			}
		}
		slices.SortStableFunc(found, func(a, b report.Difference) int { return strings.Compare(a.Name, b.Name) })
		o.add(k, found)
	}
	return o
}

// Unmatched returns the kinds, and the declared things, that a host has now and its earlier snapshot knows nothing of.
func Unmatched(host Host) []string {
	var names []string
	for _, k := range kinds {
		if _, wasRead := host.Before[k.name]; !wasRead && len(host.Now[k.name]) > 0 {
			names = append(names, k.name)
			continue
		}
		for _, name := range k.namesIn(host.Now) {
			if k.value(host.Before, name) == "" {
				names = append(names, name)
			}
		}
	}
	return names
}
