package gate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

// A Setting is one change to policy.toml: a value for a key, or one more entry in a list.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// The keys that the gate proposes to change.
const (
	keyPreset    = "gate.preset"
	keyPrograms  = "gate.programs.allow"
	keyRead      = "gate.files.read"
	keyWrite     = "gate.files.write"
	keyHosts     = "gate.network.hosts"
	keyVariables = "gate.secrets.variables"
	keyTools     = "gate.hook.tools"
	keyRules     = "gate.rules." // followed by a rule's id
)

const maxSettingValue = 200

func allowRule(rule *rules.Rule) Setting {
	return Setting{keyRules + rule.ID, string(capability.Allow)}
}

// rule returns the rule that the setting turns off, or nil.
func (s Setting) rule() *rules.Rule {
	id, ok := strings.CutPrefix(s.Key, keyRules)
	if !ok {
		return nil
	}
	return rules.ByID(id)
}

// valid reports whether the setting is safe to show and to paste. A value comes from a model's call, so it may hold
// no quote, wildcard, space or hidden character.
func (s Setting) valid() bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+@:/~"
	value := s.Value
	if s.Key == keyPrograms {
		value = strings.Replace(value, " ", "", 1) // before a subcommand
	}
	if value == "" || len(value) > maxSettingValue || strings.Trim(value, plain) != "" {
		return false
	}
	switch s.Key {
	case keyPreset:
		return s.Value == string(Everyday)
	case keyPrograms, keyVariables, keyTools:
		return !strings.Contains(s.Value, "/")
	case keyRead, keyWrite:
		return strings.HasPrefix(s.Value, "/") || strings.HasPrefix(s.Value, "~/")
	case keyHosts:
		_, err := allowlist.ParseHost(s.Value)
		return err == nil
	}
	rule := s.rule()
	return rule != nil && rule.Tunable() && s.Value == string(capability.Allow)
}

// values returns what a policy holds for a key, as a person would write it, and whether the key is a list.
func values(p policy.Gate, key string) (entries []string, isList bool) {
	switch key {
	case keyPreset:
		return []string{string(p.Preset)}, false
	case keyPrograms:
		return p.Programs.Allow, true
	case keyRead:
		return mapped(p.Files.Read, fault.Tilde), true
	case keyWrite:
		return mapped(p.Files.Write, fault.Tilde), true
	case keyHosts:
		return mapped(p.Network.Hosts, allowlist.Host.String), true
	case keyVariables:
		return p.Secrets.Variables, true
	case keyTools:
		return p.Hook.Tools, true
	}
	return []string{string(p.Rules[strings.TrimPrefix(key, keyRules)])}, false
}

func mapped[T any](items []T, text func(T) string) (texts []string) {
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return texts
}

// has reports whether the policy holds the setting already.
func (g *Gate) has(s Setting) bool {
	entries, _ := values(g.policy.Gate, s.Key)
	return slices.Contains(entries, s.Value)
}

// with returns a gate whose policy also holds these valid settings. The receiver is not changed.
func (g *Gate) with(settings []Setting) *Gate {
	changed := *g
	p := &changed.policy.Gate
	p.Rules = map[string]capability.Decision{}
	maps.Copy(p.Rules, g.policy.Gate.Rules)
	add := func(list *[]string, entry string) { *list = including(slices.Clone(*list), entry) }
	for _, s := range settings {
		folder, _ := textfile.ExpandHome(s.Value)
		switch s.Key {
		case keyPreset:
			p.Preset = Preset(s.Value)
		case keyPrograms:
			add(&p.Programs.Allow, s.Value)
		case keyRead:
			add(&p.Files.Read, folder)
		case keyWrite:
			add(&p.Files.Write, folder)
		case keyHosts:
			host, _ := allowlist.ParseHost(s.Value)
			p.Network.Hosts = including(slices.Clone(p.Network.Hosts), host)
		case keyVariables:
			add(&p.Secrets.Variables, s.Value)
		case keyTools:
			add(&p.Hook.Tools, s.Value)
		default:
			p.Rules[s.rule().ID] = capability.Allow
		}
	}
	return &changed
}

// PolicyLines returns the lines of TOML that make these settings. A list keeps the entries that it has now.
func (g *Gate) PolicyLines(settings []Setting) []string {
	changed := g.with(settings).policy.Gate
	tables := map[string][]string{}
	for _, s := range settings {
		dot := strings.LastIndex(s.Key, ".")
		entries, isList := values(changed, s.Key)
		value := strings.Join(mapped(entries, strconv.Quote), ", ")
		if isList {
			value = "[" + value + "]"
		}
		table, name := s.Key[:dot], s.Key[dot+1:]
		tables[table] = including(tables[table], name+" = "+value)
	}
	var lines []string
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		if g.policy.Defines(table) { // TOML refuses a table or a key that comes twice.
			lines = append(lines, fmt.Sprintf("# Your policy has [%s] already. Set these keys there.", table))
		}
		lines = append(lines, "["+table+"]")
		lines = append(lines, tables[table]...)
	}
	return lines
}
