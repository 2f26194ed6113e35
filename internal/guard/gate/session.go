package gate

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/guard/gate/codescan"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
	"github.com/spark-remote/spark-remote/internal/guard/marks"
	"github.com/spark-remote/spark-remote/report"
)

const scratchFolder = ".scratch"

var errBug = fault.New(report.StateUnavailable, fault.Ours("version"),
	"it met a bug of its own; please report the call")

// Options are what the command line chooses.
type Options struct {
	Workspace string
	Tier      capability.Tier // if empty, the policy's
	Preset    Preset          // if empty, the policy's, or else Strict
	// OtherRoots are further folders of the workspace, in an editor that has several.
	OtherRoots []string
	// AgentFolders hold the calling agent's own plans, memory, outputs and skills, which Everyday allows.
	AgentFolders []AgentFolder
	// HookFiles make the agent call the gate, so no call may change them.
	HookFiles []string
	Shadow    bool
	Hook      bool // a run is a day's session, with caps to match, and only an alarm kills it
	// Fresh applies the freshness rule to a target.
	Fresh func(target string) error
}

// A Session answers the calls that are made in one workspace.
type Session struct {
	*Gate
	Options
	scope        *scope
	diskDeadline time.Duration
}

// Session fails if the workspace is not a folder, or the preset is unknown.
func (g *Gate) Session(options Options) (*Session, error) {
	workspace, err := filepath.Abs(options.Workspace)
	if info, statErr := os.Stat(workspace); err != nil || statErr != nil || !info.IsDir() {
		return nil, fault.New(report.Usage, fault.Ours("gate check --help"),
			"the workspace is not a folder; name one with --workspace")
	}
	if err := options.Preset.UnmarshalText([]byte(options.Preset)); err != nil && options.Preset != "" {
		return nil, fault.New(report.Usage, fault.Ours("gate check --help"), "%v", err)
	}
	options.Preset = g.preset(options.Preset)
	tiers := []capability.Tier{capability.Student, capability.Intern, capability.Supervised, capability.Autonomous}
	ceiling := g.policy.Gate.Tier
	aboveCeiling := slices.Index(tiers, options.Tier) > slices.Index(tiers, ceiling)
	if ceiling != "" && (options.Tier == "" || aboveCeiling) {
		options.Tier = ceiling
	}
	options.Tier = cmp.Or(options.Tier, capability.Supervised)
	return g.session(workspace, options), nil
}

func (g *Gate) session(workspace string, options Options) *Session {
	s := &Session{Gate: g, Options: options, scope: g.newScope(workspace), diskDeadline: diskDeadline}
	for _, file := range options.HookFiles {
		s.scope.hookFiles = append(s.scope.hookFiles, s.scope.spellings(file)...)
	}
	for _, folder := range options.OtherRoots {
		for _, spelling := range s.scope.spellings(folder) {
			s.scope.roots = append(s.scope.roots, root{spelling, true})
		}
	}
	if options.Preset == Everyday {
		s.scope.everyday = &everydayScope{agentFolders: options.AgentFolders}
	}
	return s
}

// Answer reads one request and decides it.
func (s *Session) Answer(ctx context.Context, line []byte) Verdict {
	request, err := ParseRequest(line)
	if err != nil {
		return s.Unreadable(line, err)
	}
	return s.Decide(ctx, request)
}

// Unreadable denies and audits a request that could not be parsed.
func (g *Gate) Unreadable(request []byte, cause error) Verdict {
	rule := rules.Unreadable
	return g.record(Request{Source: string(request[:min(len(request), 4096)])}, Verdict{
		Decision: capability.Deny,
		Rule:     rule.ID,
		Reason:   rule.Reason + ": " + cause.Error(),
		Classes:  []capability.Class{},
		Instead:  rule.Instead,
	})
}

// Decide judges a call, charges it to its run, and audits it unless it is allowed.
func (s *Session) Decide(ctx context.Context, request Request) (v Verdict) {
	defer func() { // a bug of ours denies this call, and leaves the next to be answered
		if recover() != nil {
			v = s.record(request, Failed(errBug))
		}
	}()
	r := s.review(request)
	copies, err := r.checkMarks()
	if err != nil {
		return s.record(request, Failed(err))
	}
	s.checkDeploy(r)
	s.consultJudge(ctx, request, r)
	killed, err := s.charge(request, r)
	if err == nil && r.worst().level < rules.Deny {
		err = marks.AddCopies(s.home, copies)
	}
	if err != nil {
		return s.record(request, Failed(err))
	}
	v = r.verdict()
	v.Killed = killed
	if v.Rule == rules.Killed.ID && isPlainName(request.Run) {
		v.Instead = strings.Replace(v.Instead, "RUN", request.Run, 1)
	}
	v.settings = s.settingsForAudit(request, r)
	v = request.ask().apply(v)
	if s.Shadow && v.Decision != capability.Allow && v.Rule != rules.Killed.ID {
		v.Decision, v.Shadow = capability.Allow, v.Decision
	}
	return s.record(request, v)
}

// review is the part of a decision that needs only the call, the policy and the workspace.
func (s *Session) review(request Request) *review {
	r := &review{Gate: s.Gate, scope: s.scope, tier: s.Tier}
	name := cmp.Or(request.Run, "default")
	if !isPlainName(name) {
		name = fileName(name)
	}
	r.scratch = s.scope.workspace + "/" + scratchFolder + "/" + name
	r.readsPage = request.call != nil && request.Tool == string(Fetch)
	if request.Tool == toolUnknown {
		tool, _, _ := strings.Cut(request.Command, " ")
		r.add(finding{rule: rules.UnknownTool, settings: []Setting{{keyTools, tool}}})
	}
	r.judge(s.effects(request))
	for _, step := range request.further {
		r.judge(s.effects(step))
	}
	s.lookAtFiles(request.Run, r)
	for _, label := range request.Labels {
		if isLabel(label) {
			r.labelled(rules.Label(label))
		} else {
			r.does(capability.Class(label))
		}
	}
	if request.CostUSD > 0 && s.Tier.Manifest().Cost != capability.CostFreeLocal {
		r.does(capability.MeteredCost)
	}
	switch request.Provenance {
	case "", "system", "user":
	case "memory":
		isAction := func(class capability.Class) bool { return class != capability.MeteredCost }
		if slices.ContainsFunc(r.trace.Classes, isAction) {
			r.meets(rules.FromMemory)
		}
	default:
		r.meets(rules.UntrustedOrigin)
	}
	classes := append(r.classes(), capability.ReadOnly)
	if s.Tier == capability.Supervised || s.Tier == capability.Autonomous {
		classes = slices.DeleteFunc(classes, func(c capability.Class) bool { return slices.Contains(r.leftToPerson, c) })
	}
	if ruling := s.Tier.Manifest().Permits(classes...); ruling.Decision == capability.Deny {
		r.add(finding{rule: rules.AboveTier, detail: string(s.Tier) + " has no " + string(ruling.Class)})
	}
	return r
}

// lookAtFiles finds what a call would lose, and the secrets that it would reach.
func (s *Session) lookAtFiles(run string, r *review) {
	if len(r.effects.Losses)+len(r.effects.Sweeps) == 0 || r.worst().level >= rules.Deny {
		return
	}
	d, end := s.scope.openDisk(s.diskDeadline)
	defer end()
	check := lossCheck{disk: d, earlier: &origins{}, later: &r.origins}
	if run != "" && len(r.effects.Losses) > 0 {
		if ledger, err := s.Status(run); ledger != nil && err == nil { // a damaged one denies the call later
			check.earlier = &ledger.origins
		}
	}
	check.judge(r, r.effects.Losses)
	for _, sweep := range r.effects.Sweeps {
		r.sweep(d, sweep)
	}
}

func (s *Session) effects(request Request) (programs.Effects, error) {
	at := s.scope.place(cmp.Or(filepath.ToSlash(request.dir), s.scope.workspace))
	at.Text, at.Start, at.Glob, at.IsSettled = s.textOf, s.startOf, filesMatching, s.isSettled
	switch request.Tool {
	case "shell":
		return programs.Script(request.Command, at)
	case "fetch":
		return programs.Fetch(request.URL, request.Method, at), nil
	case "read", string(Search):
		return fileEffects(request, programs.Read, at), nil
	case toolList:
		return fileEffects(request, programs.Look, at), nil
	case "write", string(Overwrite), string(Unlink):
		return fileEffects(request, programs.Write, at), nil
	case string(Remove):
		return fileEffects(request, programs.Remove, at), nil
	case "code":
		switch strings.ToLower(request.Language) {
		case "python", "python3", "py":
			return programs.Code(request.Source, codescan.Python, at)
		case "javascript", "typescript", "js", "ts", "node":
			return programs.Code(request.Source, codescan.JavaScript, at)
		case "shell", "bash", "sh":
			return programs.Script(request.Source, at)
		}
		return programs.Effects{Rules: []*rules.Rule{rules.UnknownCode}, Builds: true}, nil
	case toolIdle:
		return programs.Effects{}, nil
	}
	return programs.Effects{Rules: []*rules.Rule{rules.UnknownTool}}, nil
}

// fileEffects judges every reading of a path that some tool might take: with ~ expanded, and backslashes as slashes.
func fileEffects(request Request, how programs.Access, at programs.Place) (effects programs.Effects) {
	spellings := []string{filepath.ToSlash(request.Path), strings.ReplaceAll(request.Path, `\`, "/")}
	for _, name := range slices.Compact(spellings) {
		switch {
		case name == "~" || strings.HasPrefix(name, "~/"):
			name = at.Home + name[1:]
		case strings.HasPrefix(name, "~") && !strings.HasPrefix(name, "~$"):
			name = "/home/" + name[1:]
		case strings.HasPrefix(name, "$HOME/"), strings.Contains(name, "://"):
			name = shellscan.Hole
		}
		file := shellscan.Literal(name).In(shellscan.Literal(at.Dir))
		effects.Files = append(effects.Files, programs.File{Path: file, Access: how})
		if kind, loses := lossOf[StepKind(request.Tool)]; loses {
			effects.Losses = append(effects.Losses, programs.Loss{Kind: kind, Path: file, Bytes: request.size})
		}
		if request.Tool == string(Search) {
			effects.Sweeps = append(effects.Sweeps, searchSweep(file, request.pattern))
		}
		if request.pattern != "" {
			matches := shellscan.Word{Text: request.pattern, Glob: true}.In(file)
			effects.Files = append(effects.Files, programs.File{Path: matches, Access: how})
		}
	}
	return effects
}

var lossOf = map[StepKind]programs.LossKind{
	Overwrite: programs.Overwritten, Unlink: programs.Unlinked, Remove: programs.Removed,
}

// searchSweep is what an agent's own search reads. They are built on ripgrep, where a glob also takes ignored files.
func searchSweep(root shellscan.Word, pattern string) programs.Sweep {
	if pattern == "" {
		return programs.Sweep{Root: root, SkipsIgnored: true}
	}
	return programs.Sweep{Root: root, Filters: programs.Only(path.Base(pattern))}
}

func (s *Session) checkDeploy(r *review) {
	if !slices.Contains(r.trace.Classes, capability.Deploy) {
		return
	}
	names := s.policy.Gate.Deploy.Targets
	if len(names) == 0 {
		r.meets(rules.StaleDeploy)
	}
	for _, name := range names {
		if err := s.Fresh(name); err != nil {
			r.add(finding{
				rule:    rules.StaleDeploy,
				detail:  name + " has none",
				instead: "run " + fault.From(err).Next.Command,
			})
		}
	}
}
