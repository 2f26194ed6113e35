package policy

import (
	"fmt"
	"math"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
)

// Gate tunes the decisions on an agent's tool calls, one table to a layer.
type Gate struct {
	// Tier, if it is set, is also the widest that --tier can choose.
	Tier capability.Tier `toml:"tier"`
	// Preset, if it is set, is also the widest that --preset can choose.
	Preset Preset `toml:"preset"`
	// Rules replaces the decision of a rule, by its id.
	Rules    map[string]capability.Decision `toml:"rules"`
	Programs Programs                       `toml:"programs"`
	Files    Files                          `toml:"files"`
	Network  Network                        `toml:"network"`
	Secrets  Secrets                        `toml:"secrets"`
	Deploy   Deploy                         `toml:"deploy"`
	Caps     Caps                           `toml:"caps"`
	Hook     Hook                           `toml:"hook"`
	Judge    Judge                          `toml:"judge"`
}

// A Preset says how much routine work the gate lets pass without a question.
type Preset string

// The presets, from the narrower to the wider.
const (
	Strict   Preset = "strict"
	Everyday Preset = "everyday"
)

// UnmarshalText refuses a name that is not a preset's.
func (p *Preset) UnmarshalText(text []byte) error {
	preset := Preset(text)
	if preset != Strict && preset != Everyday {
		return fmt.Errorf("%q is not a preset; use strict or everyday", text)
	}
	*p = preset
	return nil
}

// Programs adds to what the gate knows. An entry is a program's name, then any of its subcommands.
type Programs struct {
	// Allow names programs that the gate does not know. It lifts no other rule.
	Allow []string `toml:"allow"`
	Deny  []string `toml:"deny"`
	Ask   []string `toml:"ask"`
}

// Files widens the scope with roots, and narrows it with patterns.
type Files struct {
	Read      []string `toml:"read"`  // absolute, once loaded
	Write     []string `toml:"write"` // likewise
	Secret    []string `toml:"secret"`
	Protected []string `toml:"protected"`
}

// Network is off while it has no host.
type Network struct {
	Hosts allowlist.List `toml:"hosts"`
}

// Secrets names the secret variables that a command may use.
type Secrets struct {
	Variables []string `toml:"variables"`
}

// Deploy names the targets that must have a fresh doctor before any deploy.
type Deploy struct {
	Targets []string `toml:"targets"`
}

// Caps are what one run may spend.
type Caps struct {
	Calls   int64          `toml:"calls"`
	Time    units.Duration `toml:"time"`
	Written units.Size     `toml:"written"`
	CostUSD float64        `toml:"cost_usd"`
}

// Hook holds what differs for gate hook, where a run is a whole day's session.
type Hook struct {
	Calls   int64      `toml:"calls"`
	Written units.Size `toml:"written"`
	// Tools are patterns for other tools, such as an MCP server's, that pass unjudged.
	Tools []string `toml:"tools"`
}

// Judge is the advisory judge, which is off while it has no command.
type Judge struct {
	Command []string `toml:"command"`
}

func (g *Gate) setDefaults() {
	g.Caps = Caps{Calls: 200, Time: units.Duration(600 * time.Second), Written: 100 << 20, CostUSD: 5}
	g.Hook = Hook{Calls: 10_000, Written: 1 << 30}
}

func (g *Gate) check(file *tomlfile.File) error {
	// The TOML library sets a string type directly, without its UnmarshalText.
	if err := g.Tier.UnmarshalText([]byte(g.Tier)); err != nil && g.Tier != "" {
		return file.Errorf("gate.tier", "is wrong: %v", err)
	}
	if err := g.Preset.UnmarshalText([]byte(g.Preset)); err != nil && g.Preset != "" {
		return file.Errorf("gate.preset", "is wrong: %v", err)
	}
	for id, decision := range g.Rules {
		if decision != capability.Allow && decision != capability.Ask && decision != capability.Deny {
			return file.Errorf("gate.rules."+id, `must be "allow", "ask" or "deny"`)
		}
	}
	switch {
	case g.Caps.Calls < 0:
		return file.Errorf("gate.caps.calls", "must not be negative")
	case g.Hook.Calls < 0:
		return file.Errorf("gate.hook.calls", "must not be negative")
	case g.Caps.CostUSD < 0 || g.Caps.CostUSD > 1e9 || math.IsNaN(g.Caps.CostUSD):
		return file.Errorf("gate.caps.cost_usd", "must be from 0 to 1000000000")
	}
	for _, list := range []struct {
		key   string
		items []string
		check func(item *string) (problem string)
	}{
		{"programs.allow", g.Programs.Allow, checkProgram},
		{"programs.deny", g.Programs.Deny, checkProgram},
		{"programs.ask", g.Programs.Ask, checkProgram},
		{"files.read", g.Files.Read, makeAbsolute},
		{"files.write", g.Files.Write, makeAbsolute},
		{"files.secret", g.Files.Secret, checkPattern},
		{"files.protected", g.Files.Protected, checkPattern},
		{"secrets.variables", g.Secrets.Variables, checkVariable},
		{"hook.tools", g.Hook.Tools, checkTool},
		{"judge.command", g.Judge.Command[:min(1, len(g.Judge.Command))], makeAbsolute},
	} {
		for i, item := range list.items {
			if problem := list.check(&list.items[i]); problem != "" {
				return file.Errorf("gate."+list.key, "has %q, which %s", item, problem)
			}
		}
	}
	return nil
}

func checkProgram(entry *string) string {
	if words := strings.Fields(*entry); len(words) == 0 || strings.ContainsAny(words[0], `/\*`) {
		return `must start with a program's bare name, as in "terraform apply"`
	}
	if strings.ContainsAny(*entry, ",;") {
		return `is read as one command; give each by itself, as in ["terraform", "make release"]`
	}
	return ""
}

func checkVariable(name *string) string {
	if *name == "" || strings.ContainsAny(*name, ",; \t*?$=") {
		return `must be the whole name of one variable, as in "NPM_TOKEN"`
	}
	return ""
}

func checkTool(pattern *string) string {
	if *pattern == "" || strings.ContainsAny(*pattern, ",;|()[]{} \t") || strings.Contains(*pattern, ".*") {
		return `must be one tool's name, in which only * and ? are wildcards, as in "mcp__docs__*"`
	}
	return ""
}

// makeAbsolute refuses a relative path, which would let the workspace choose what it means.
func makeAbsolute(name *string) string {
	expanded, err := textfile.ExpandHome(*name)
	if err != nil || !filepath.IsAbs(expanded) || strings.Contains(expanded, "*") {
		return "must be a full path or start with ~/, and have no wildcard"
	}
	*name = filepath.Clean(expanded)
	return ""
}

func checkPattern(pattern *string) string {
	*pattern = strings.TrimSuffix(strings.TrimPrefix(*pattern, "./"), "/")
	_, err := path.Match(*pattern, "")
	isRelative := *pattern != "" && !strings.ContainsAny((*pattern)[:1], "/~")
	if err != nil || !isRelative || strings.Contains(*pattern, "**") {
		return `must be a name or a relative pattern without **, such as "*.vault" or "deploy/keys"`
	}
	for element := range strings.SplitSeq(*pattern, "/") {
		_, err := path.Match(element, "")
		isOnlyDots := element != "" && strings.TrimRight(element, ". ") == ""
		if err != nil || isOnlyDots {
			return `can match nothing; write each folder's name, with no "." or ".."`
		}
	}
	if severalPatterns().MatchString(*pattern) {
		return `is read as one name; give each pattern by itself, as in ["*.vault", "*.yml"]`
	}
	if foreignSyntax().MatchString(*pattern) {
		return "can match nothing; the only wildcards are * ? and [ ], and only / parts folders"
	}
	return ""
}

// severalPatterns finds a list that was written as one text. A name may still have a space in it.
var severalPatterns = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^{(]*[,;|]|[\t\r\n]|[ :][*.]|\*\.\w+ |\s$|^["'].*["']$`)
})

// foreignSyntax finds what belongs to .gitignore, a shell, a regular expression or a Windows path.
var foreignSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[!^$%\s]|\$$|\{.*,.*\}|\(.*\|.*\)|\\[^*?\[\]\\]|^[A-Za-z]:`)
})

// Defines reports whether policy.toml has this table, so that a header for it can't be added again.
func (p Policy) Defines(table string) bool { return p.file != nil && p.file.HasTable(table) }
