package run

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	killPoll     = 100 * time.Millisecond
	maxGitConfig = 1 << 20
	redacted     = "[REDACTED]"
)

func (r *guardedRun) consultGate() (err error) {
	r.gate, err = gate.Open(r.job.Home(), r.job.Policy())
	if err != nil {
		return err
	}
	r.realHome, err = realFolder("--home", r.job.Home().Dir, true)
	if err != nil {
		return err
	}
	command := gate.Command{
		Argv: r.Argv, Workspace: r.Workspace, Writable: []string{"/workspace", "/out", "/tmp"},
		Secrets: slices.Concat(r.secretNames(), r.Include), Network: len(r.hosts) > 0,
	}
	if r.Cache {
		command.Writable = append(command.Writable, "/cache")
	}
	for _, mount := range r.mounts {
		command.Readable = append(command.Readable, mount.Named, mount.Real)
	}
	if r.Shell {
		command.Argv, command.Script = nil, r.script()
	}
	r.verdict = r.gate.Sandboxed(command)
	return nil
}

func (r *guardedRun) gateObjection() engine.Objection {
	switch r.verdict.Decision {
	case capability.Allow:
		return engine.Objection{}
	case capability.Ask:
		reason := fmt.Sprintf("%s (rule %s)", r.verdict.Reason, r.verdict.Rule)
		return engine.Objection{Reasons: []approval.Reason{{Capability: riskiest(r.verdict.Classes), Text: reason}}}
	}
	next := fault.Ours("run --help")
	switch {
	case r.Shell:
	case r.verdict.Rule == rules.InlineCode.ID,
		r.verdict.Rule == rules.ShellOperator.ID, r.verdict.Rule == rules.ReadOutside.ID:
		next = r.again(func(o *Options) { o.Shell, o.Argv = true, []string{asScript(o.Argv)} })
	}
	if r.seesSecrets() && len(r.hosts) > 0 {
		next = r.again(func(o *Options) { o.AllowHosts = nil })
	}
	refusal := fault.New(report.PolicyDenied, next, "%s (rule %s)", r.verdict.Reason, r.verdict.Rule)
	if r.verdict.Instead != "" {
		refusal.Message += "; " + r.verdict.Instead
	}
	return engine.Objection{Refusal: refusal}
}

// riskiest names the capability that an ask of the gate's is about.
func riskiest(classes []capability.Class) string {
	var names []string
	for _, class := range classes {
		if class != capability.ReadOnly && class != capability.WriteWorkspace {
			names = append(names, string(class))
		}
	}
	if len(names) == 0 {
		return string(capability.RemoteExecute)
	}
	return strings.Join(names, ", ")
}

// asScript is what a caller who put shell operators in an argv seems to have
// meant. It is only ever suggested.
func asScript(argv []string) string {
	if len(argv) == 1 {
		return argv[0] // a whole command line
	}
	var words []string
	for _, word := range argv {
		if strings.Trim(word, "|&;<>12") != "" || word == "" {
			word = fault.Quote(word)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// checkFolders refuses a --workspace or --out that is itself secret, protected or off limits.
func (r *guardedRun) checkFolders() error {
	refuse := func(flag, folder, why string) error {
		return fault.New(report.PolicyDenied, fault.Ours("run --help"),
			"%s %s %s; name another folder", flag, fault.Tilde(folder), why)
	}
	switch {
	case r.Workspace != "" && (mounts.Within(r.Workspace, r.realHome) || r.gate.IsSecret(judgedPath(r.Workspace))):
		return refuse("--workspace", r.Workspace, "holds secrets or spark-remote's own files")
	case r.Apply && r.gate.IsProtected(judgedPath(r.Workspace)):
		return refuse("--workspace", r.Workspace, "is a protected path, in which no change may land")
	case r.Out != "" && (mounts.Within(r.Out, r.realHome) || r.gate.IsProtected(judgedPath(r.Out))):
		return refuse("--out", r.Out, "is a protected path")
	}
	for _, use := range []struct {
		flag, folder string
		writes       bool
	}{{"--workspace", r.Workspace, r.Apply}, {"--out", r.Out, true}} {
		if use.folder == "" {
			continue
		}
		if why := r.gate.OffLimits(filepath.ToSlash(use.folder), use.writes); why != "" {
			return refuse(use.flag, use.folder, why)
		}
	}
	return nil
}

// judgedPath is a folder as the gate's rules for names should see it.
func judgedPath(folder string) string { return tree.StripAgentWorktree(filepath.ToSlash(folder)) }

// hiddenBelow reports which paths below a real folder no sandbox may see.
func (r *guardedRun) hiddenBelow(folder string) func(name string) bool {
	looksSecret, isBarred := r.below(folder, r.gate.IsSecret), r.below(folder, r.gate.IsListedSecret)
	return func(name string) bool {
		if !looksSecret(name) && !isGitConfigWithSecret(folder, name) {
			// A folder of secrets that --include has opened shows only what that names.
			return len(r.Include) > 0 && looksSecret(path.Dir(name)) && !tree.MatchesAny(r.Include, name)
		}
		if len(r.Include) == 0 || isBarred(name) {
			return true
		}
		if info, err := os.Lstat(filepath.Join(folder, name)); err == nil && info.IsDir() &&
			!looksSecret(path.Dir(name)) {
			return !tree.NamesFolder(r.Include, name)
		}
		return !tree.MatchesAny(r.Include, name) && !tree.NamesFolder(r.Include, name)
	}
}

// isGitConfigWithSecret finds the token that CI's checkout, or a clone by URL, leaves in a repository's settings.
func isGitConfigWithSecret(folder, name string) bool {
	isConfig := path.Base(name) == "config" || path.Base(name) == "config.worktree"
	if !isConfig || !strings.Contains("/"+name, "/.git/") {
		return false
	}
	file := filepath.Join(folder, filepath.FromSlash(name))
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, err := textfile.Read(file, maxGitConfig)
	return err != nil || strings.Contains(redact.String(string(text)), redacted)
}

// protectedBelow reports which paths below a real folder no run may write.
func (r *guardedRun) protectedBelow(folder string) func(name string) bool {
	return r.below(folder, r.gate.IsProtected)
}

// below adds our own home to a rule, and the folder's name to each path, since a
// rule such as .vscode/tasks.json may begin there.
func (r *guardedRun) below(folder string, rule func(string) bool) func(string) bool {
	home, err := filepath.Rel(folder, r.realHome)
	home, holdsHome := filepath.ToSlash(home)+"/", err == nil && filepath.IsLocal(home)
	base := filepath.Base(folder)
	return func(name string) bool {
		inHome := holdsHome && len(name)+1 >= len(home) && strings.EqualFold((name + "/")[:len(home)], home)
		return inHome || rule(path.Join(base, name))
	}
}

// checkKill halts a run that has been killed, or whose ledger can't be read.
func (r *guardedRun) checkKill(halt context.CancelCauseFunc) {
	if killed, err := r.gate.Killed(r.job.RunID()); err != nil {
		halt(fault.From(err))
	} else if killed {
		halt(fault.New(report.PolicyDenied, fault.Ours("gate status %s", r.job.RunID()),
			"the run was ended by gate kill%s", r.untouched()))
	}
}

// watchForKill returns when ctx ends.
func (r *guardedRun) watchForKill(ctx context.Context, halt context.CancelCauseFunc) {
	for tick := time.Tick(killPoll); ctx.Err() == nil; {
		select {
		case <-tick:
			r.checkKill(halt)
		case <-ctx.Done():
		}
	}
}
