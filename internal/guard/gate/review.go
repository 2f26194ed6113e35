package gate

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

// A finding is a rule that a call meets.
type finding struct {
	rule       *rules.Rule
	level      rules.Level
	detail     string // our own words, added to the reason
	instead    string // in place of the rule's
	suggestion string
	settings   []Setting // that would remove it, short of turning its rule off
}

func (f finding) reason() string {
	if f.detail == "" {
		return f.rule.Reason
	}
	return f.rule.Reason + ": " + f.detail
}

// A review checks one call against the rules and the policy.
type review struct {
	*Gate
	scope     *scope
	tier      capability.Tier
	scratch   string // the one folder that an intern writes
	sandboxed bool

	effects      programs.Effects
	findings     []finding
	settings     []Setting // that would remove the findings
	unsettled    bool      // some finding has no such setting
	trace        rules.Trace
	irreversible bool
	leftToPerson []capability.Class // of the rules that everyday asks about, where they would deny
	// Resolved paths that the call may execute, that it downloads, and that it reads.
	executed, downloaded, read []string
	written                    map[string]int // how often it writes each resolved path
	origins                    origins        // of the files that it makes or moves
	readsPage                  bool           // it is an agent's own tool for the web
}

func (r *review) meets(rule *rules.Rule) { r.add(finding{rule: rule}) }

func (r *review) add(f finding) {
	if r.sandboxed && f.rule.Contained {
		return
	}
	r.does(f.rule.Class)
	r.labelled(f.rule.Label)
	if f.level == rules.Off {
		f.level = r.level(f.rule)
	}
	if f.level == rules.Off {
		return
	}
	if r.scope.everyday != nil && f.rule.Asks && r.tuned(f.rule) == "" {
		f.level = rules.Ask
		r.leftToPerson = including(r.leftToPerson, f.rule.Class)
	}
	r.propose(f)
	if !slices.ContainsFunc(r.findings, func(old finding) bool { return old.rule == f.rule && old.level >= f.level }) {
		r.findings = append(r.findings, f)
	}
}

func (r *review) does(class capability.Class) {
	if class != "" && class != capability.ReadOnly {
		r.trace.Classes = including(r.trace.Classes, class)
	}
}

func (r *review) labelled(label rules.Label) {
	if label != "" {
		r.trace.Labels = including(r.trace.Labels, label)
	}
}

func including[T comparable](set []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

// judge takes what programs found, and its error.
func (r *review) judge(effects programs.Effects, err error) {
	r.effects = effects.After(r.effects)
	if err != nil {
		r.add(finding{rule: rules.Unparsable, detail: err.Error()})
	}
	for _, rule := range effects.Rules {
		r.meets(rule)
	}
	for _, program := range effects.Programs {
		r.program(program)
	}
	for _, name := range effects.Variables {
		if slices.Contains(r.policy.Gate.Secrets.Variables, name) {
			r.does(capability.SecretAccess)
		} else if secretname.Matches(name) {
			r.add(finding{rule: rules.SecretVariable, settings: []Setting{{keyVariables, name}}})
		}
	}
	r.files(effects.Files)
	for _, dir := range effects.BuildsIn {
		r.buildsIn(dir)
	}
	for _, connection := range effects.Connections {
		r.connection(connection)
	}
	if effects.Changes || effects.Builds {
		r.does(capability.WriteWorkspace)
		if r.tier == capability.Intern {
			r.add(finding{rule: rules.AboveTier, detail: "an intern writes only its scratch folder"})
		}
	}
}

func (r *review) program(p programs.Program) {
	listed := func(entries []string) bool {
		return slices.ContainsFunc(entries, func(entry string) bool {
			name, rest, _ := strings.Cut(strings.TrimSpace(entry), " ")
			return rules.Pattern(programs.BareName(name)+" "+rest).Matches(p.Name, p.Args)
		})
	}
	lists := r.policy.Gate.Programs
	if listed(lists.Deny) {
		r.meets(rules.ListedProgram)
	}
	if listed(lists.Ask) {
		r.add(finding{rule: rules.ListedProgram, level: rules.Ask})
	}
	if p.Unknown && !listed(lists.Allow) {
		r.add(finding{rule: rules.UnknownProgram, settings: []Setting{{keyPrograms, withSubcommand(p)}}})
	}
}

// withSubcommand names a program as narrowly as its call allows.
func withSubcommand(p programs.Program) string {
	if len(p.Args) > 0 && isPlainName(p.Args[0]) && !strings.Contains(p.Args[0], ".") && p.Args[0][0] != '-' {
		return p.Name + " " + p.Args[0]
	}
	return p.Name
}

// worst is the first of the findings that stop the call hardest.
func (r *review) worst() (worst finding) {
	for _, f := range r.findings {
		isGraver := f.level == worst.level && f.level == rules.Ask && f.rule.Level > worst.rule.Level
		if f.level > worst.level || isGraver {
			worst = f
		}
	}
	return worst
}

func (r *review) classes() []capability.Class {
	if len(r.trace.Classes) == 0 {
		return []capability.Class{capability.ReadOnly}
	}
	return slices.Sorted(slices.Values(r.trace.Classes))
}

func (r *review) verdict() Verdict {
	f := r.worst()
	if f.rule == nil {
		return Verdict{Decision: capability.Allow, Rule: "ordinary", Reason: "no rule objects", Classes: r.classes()}
	}
	v := Verdict{
		Decision:   f.level.Decision(),
		Rule:       f.rule.ID,
		Reason:     f.reason(),
		Classes:    r.classes(),
		Instead:    f.rule.Instead,
		Suggestion: f.suggestion,
	}
	if f.instead != "" {
		v.Instead = f.instead
	}
	return v
}
