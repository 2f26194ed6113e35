package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

const (
	maxSettings    = 8 // for one call
	maxSuggestions = 10
)

// An Explanation says why a call is answered as it is, and what would change that.
type Explanation struct {
	Verdict
	Preset Preset          `json:"preset"`
	Tier   capability.Tier `json:"tier"`
	// Others are the ids of further rules that stop the call.
	Others []string `json:"other_rules,omitempty"`
	// Settings would allow the call, all together. They are absent if the gate knows of none that would.
	Settings []Setting `json:"settings,omitempty"`
	// EverydayAllows is true if the call is stopped now, and the everyday preset would allow it.
	EverydayAllows bool `json:"everyday_allows,omitempty"`
}

// Explain judges a shell command as the first call of a run. It spends nothing and records nothing.
func (s *Session) Explain(command string) (Explanation, error) {
	request := Request{Tool: "shell", Command: command}
	r, err := s.rehearse(request)
	if err != nil {
		return Explanation{}, err
	}
	e := Explanation{Verdict: r.verdict(), Preset: s.Preset, Tier: s.Tier}
	if e.Decision == capability.Allow {
		return e, nil
	}
	for _, f := range r.findings {
		if f.rule.ID != e.Rule {
			e.Others = including(e.Others, f.rule.ID)
		}
	}
	e.EverydayAllows = s.everydayAllows(request)
	if s.with(r.settings).allows(request) {
		e.Settings = r.settings
	} else if e.EverydayAllows {
		e.Settings = []Setting{{keyPreset, string(Everyday)}}
	}
	return e, nil
}

// rehearse is Decide without the judge, the ledger and the audit log.
func (s *Session) rehearse(request Request) (*review, error) {
	r := s.review(request)
	if err := r.checkMarks(); err != nil {
		return nil, err
	}
	s.checkDeploy(r)
	s.holdAgainst(&Ledger{}, Amount{Calls: 1, Written: r.effects.Written}, 0, r)
	return r, nil
}

func (s *Session) allows(request Request) bool {
	r, err := s.rehearse(request)
	return err == nil && r.worst().level == rules.Off
}

func (s *Session) everydayAllows(request Request) bool {
	if s.Preset == Everyday {
		return false
	}
	wider := *s
	wider.Preset = Everyday
	return wider.with(nil).allows(request)
}

// with returns the same session under a policy that also holds these settings.
func (s *Session) with(settings []Setting) *Session {
	return s.Gate.with(settings).session(s.scope.workspace, s.Options)
}

// propose notes the settings that would remove a finding. Most rules can only be turned off as a whole.
func (r *review) propose(f finding) {
	settings := f.settings
	if settings == nil && canBeTurnedOff(f.rule) {
		settings = []Setting{allowRule(f.rule)}
	}
	for _, s := range settings {
		if len(r.settings) < maxSettings && s.valid() && !r.has(s) {
			r.settings = including(r.settings, s)
		}
	}
}

// canBeTurnedOff leaves out the rules that have a list in the policy, which allows far less.
func canBeTurnedOff(rule *rules.Rule) bool {
	haveLists := []*rules.Rule{rules.UnknownProgram, rules.UnknownTool, rules.ReadOutside, rules.NetworkOff}
	return rule.Tunable() && rule.Level == rules.Ask && !slices.Contains(haveLists, rule)
}

// settingsForAudit returns what Suggest will later offer for a call that is asked about.
func (s *Session) settingsForAudit(request Request, r *review) []Setting {
	switch {
	case r.worst().level != rules.Ask:
		return nil
	case s.everydayAllows(request):
		return []Setting{{keyPreset, string(Everyday)}}
	}
	return r.settings
}

// auditParams is the summary of a call in the audit log.
func auditParams(request Request, v Verdict) string {
	params := "tool=" + cmp.Or(request.Tool, toolUnknown)
	for _, s := range v.settings {
		params += " " + s.Key + "=" + s.Value
	}
	return params
}

// settingsOf reads back what auditParams wrote. A record of an earlier release names only its rule.
func settingsOf(record audit.Record) (settings []Setting) {
	for field := range strings.FieldsSeq(record.Params) {
		key, value, _ := strings.Cut(field, "=")
		if s := (Setting{key, value}); s.valid() {
			settings = append(settings, s)
		}
	}
	rule := rules.ByID(record.Gate.Rule)
	if settings == nil && record.Decision == capability.Ask && rule != nil && canBeTurnedOff(rule) {
		return []Setting{allowRule(rule)}
	}
	return settings
}

// A Suggestion is a setting that would have spared some questions.
type Suggestion struct {
	Setting
	Asks  int      `json:"asks"`
	Rules []string `json:"rules"` // that asked
	// Risky is true if the setting turns off a rule that guards against loss, or against a change to other systems.
	Risky bool `json:"risky,omitempty"`
}

// Suggest returns the settings for the commonest asks in the audit log, commonest first. It leaves out those that the
// policy has, and fails if the log's chain is broken.
func (g *Gate) Suggest() ([]Suggestion, error) {
	found := map[Setting]Suggestion{}
	_, err := g.log.Read(func(record audit.Record) {
		if record.Gate == nil || rules.ByID(record.Gate.Rule) == nil {
			return
		}
		for _, s := range settingsOf(record) {
			if !g.has(s) {
				old := found[s]
				found[s] = Suggestion{s, old.Asks + 1, including(old.Rules, record.Gate.Rule), isRisky(s.rule())}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	all := slices.SortedFunc(maps.Values(found), func(a, b Suggestion) int {
		return cmp.Or(b.Asks-a.Asks, cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
	})
	return all[:min(len(all), maxSuggestions)], nil
}

func isRisky(rule *rules.Rule) bool {
	risky := []capability.Class{capability.Destructive, capability.Deploy, capability.NetworkWrite}
	return rule != nil && slices.Contains(risky, rule.Class)
}
