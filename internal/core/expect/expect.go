// Package expect reads what a target's file and a profile have in common: [expect], use, checks and waivers.
package expect

import (
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
)

// Expect holds what doctor must find. A zero or nil field expects nothing.
type Expect struct {
	Commands    []string   `toml:"commands"`
	MinDiskFree units.Size `toml:"min_disk_free"`
	MinMemory   units.Size `toml:"min_memory"`
	GPUs        *int       `toml:"gpus"`
	Ports       []int      `toml:"ports"` // the only ones that may listen beyond loopback
	Ignore      []string   `toml:"ignore"`

	given []string // the keys that its file sets
}

// Ignorable are the checks of a host that expect.ignore and waivers may name.
var Ignorable = []string{
	"secrets", "shell", "tmp", "disk", "memory", "clock", "listeners", "gpu", "commands", "workspace", "drift",
	"leftovers", "filesystems", "load", "units",
}

// expectFields copy one key of [expect] each.
var expectFields = map[string]func(to *Expect, from Expect){
	"commands":      func(to *Expect, from Expect) { to.Commands = from.Commands },
	"min_disk_free": func(to *Expect, from Expect) { to.MinDiskFree = from.MinDiskFree },
	"min_memory":    func(to *Expect, from Expect) { to.MinMemory = from.MinMemory },
	"gpus":          func(to *Expect, from Expect) { to.GPUs = from.GPUs },
	"ports":         func(to *Expect, from Expect) { to.Ports = from.Ports },
	"ignore":        func(to *Expect, from Expect) { to.Ignore = from.Ignore },
}

// Finish completes a decoded [expect].
func Finish(e *Expect, has func(key string) bool) {
	// An empty list of ports expects that none is open.
	if has("expect.ports") && e.Ports == nil {
		e.Ports = []int{}
	}
	for _, key := range slices.Sorted(maps.Keys(expectFields)) {
		if has("expect." + key) {
			e.given = append(e.given, key)
		}
	}
}

// IsGiven reports whether e's file sets any key of [expect].
func IsGiven(e Expect) bool { return len(e.given) > 0 }

// Merge copies the keys that from's file sets.
func Merge(to *Expect, from Expect) {
	for _, key := range from.given {
		expectFields[key](to, from)
	}
}

// Validate checks the values of [expect].
func Validate(c *tomlfile.Checker, e Expect) {
	c.Require(len(e.Commands) <= 200, "expect.commands", "lists %d programs; the limit is 200", len(e.Commands))
	for _, command := range e.Commands {
		isBareName := names.IsWord(command, 128, "._-+")
		c.Require(isBareName, "expect.commands", "holds %q, which is not a program's bare name", command)
	}
	for _, port := range e.Ports {
		c.Require(port >= 1 && port <= 65535, "expect.ports", "holds %d, but a port is from 1 to 65535", port)
	}
	c.Require(e.GPUs == nil || *e.GPUs >= 0, "expect.gpus", "must not be negative")
	for _, check := range e.Ignore {
		c.Require(slices.Contains(Ignorable, check), "expect.ignore",
			"holds %q; identity and privilege can't be ignored, and these can: %s",
			check, strings.Join(Ignorable, ", "))
	}
}
