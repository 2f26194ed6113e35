package gate

import (
	"slices"

	"github.com/spark-remote/spark-remote/capability"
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
	r, err := s.dryRun(request)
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

// dryRun is Decide without the judge, the ledger and the audit log.
func (s *Session) dryRun(request Request) (*review, error) {
	r := s.review(request)
	if _, err := r.checkMarks(); err != nil {
		return nil, err
	}
	s.checkDeploy(r)
	s.checkAgainstRun(&Ledger{}, Amount{Calls: 1, Written: r.effects.Written}, 0, r)
	return r, nil
}

func (s *Session) allows(request Request) bool {
	r, err := s.dryRun(request)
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
	r.unsettled = r.unsettled || len(settings) == 0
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
	case r.unsettled:
		return nil
	}
	return r.settings
}
