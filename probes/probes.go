// Package probes is the fixed catalogue of scripts that spark-remote may run on
// a target. Callers name a probe and never supply one.
//
// A probe is supervisor.sh followed by its own .sh files, without their comment
// lines. It prints facts, and a pure judge on the client turns them into checks.
package probes

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/capability"
)

//go:embed scripts/*.sh scripts/declared scripts/deploy
var sources embed.FS

// A Probe is an entry of the catalogue. Only All and Lookup return a usable one.
type Probe struct{ entry *entry }

type entry struct {
	id, summary string
	classes     []capability.Class
	// opening are the files that come before the supervisor, and files are those after it.
	opening, files []string
	// unsupervised says that the files do without supervisor.sh, and define main.
	unsupervised bool
	// unindented drops leading tabs too, for a probe whose size costs round trips.
	unindented bool
	// compacted also drops the blanks and line breaks that a shell does not need.
	compacted bool

	assemble     sync.Once
	script, hash string
}

// All returns the catalogue, without the scripts of a deploy. Lookup also finds those: releases and deploy.
func All() []Probe {
	var all []Probe
	for _, e := range catalogue {
		all = append(all, Probe{e})
	}
	return all
}

// Lookup finds a probe by its id.
func Lookup(id string) (Probe, bool) {
	for _, e := range slices.Concat(catalogue, deployScripts) {
		if e.id == id {
			return Probe{e}, true
		}
	}
	return Probe{}, false
}

// ID is the name that `probe run` takes.
func (p Probe) ID() string { return p.entry.id }

// Summary says in one line what the probe does.
func (p Probe) Summary() string { return p.entry.summary }

// Classes are what policy decides on.
func (p Probe) Classes() []capability.Class { return slices.Clone(p.entry.classes) }

// Script is exactly what the target runs.
func (p Probe) Script() string { return p.assembled().script }

// SHA256 is the hash of Script, in hexadecimal.
func (p Probe) SHA256() string { return p.assembled().hash }

// A Source is one file of a probe, with its comments.
type Source struct {
	// Name is the file's path below probes/scripts.
	Name string `json:"name"`
	Text string `json:"text"`
}

// Sources returns the files that Script is made of, in order.
func (p Probe) Sources() []Source {
	names := p.entry.files
	if !p.entry.unsupervised {
		names = slices.Concat(p.entry.opening, []string{"supervisor.sh"}, names)
	}
	var files []Source
	for _, name := range names {
		text, err := sources.ReadFile("scripts/" + name)
		if err != nil {
			panic(err) // the files are embedded, so this is a slip in the catalogue
		}
		files = append(files, Source{Name: name, Text: withSecretNames(string(text))})
	}
	return files
}

// LastLine follows the Sources in Script, and starts the probe.
func (p Probe) LastLine() string {
	if p.entry.unsupervised {
		return "main \"$@\"\n"
	}
	return "supervise\n"
}

// assembled joins the files without their comment lines, so that a probe fits the first flight of a TCP
// connection. It does not parse them. A test does, and fails if quoted text or a here-document is changed.
func (p Probe) assembled() *entry {
	e := p.entry
	e.assemble.Do(func() {
		var script strings.Builder
		for _, source := range p.Sources() {
			for line := range strings.Lines(source.Text) {
				if bare := strings.TrimSpace(line); bare == "" || bare[0] == '#' {
					continue
				}
				if e.unindented {
					line = strings.TrimLeft(line, "\t")
				}
				script.WriteString(line)
			}
		}
		e.script = script.String() + p.LastLine()
		if e.compacted {
			e.script = compact(e.script)
		}
		sum := sha256.Sum256([]byte(e.script))
		e.hash = hex.EncodeToString(sum[:])
	})
	return e
}
