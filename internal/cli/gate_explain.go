package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/guard/agent"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/report"
)

type explainDocument struct {
	report.Report
	Explanation *gate.Explanation `json:"explanation,omitempty"`
	Suggestions []gate.Suggestion `json:"suggestions,omitempty"`
	Policy      string            `json:"policy,omitempty"` // lines for policy.toml
}

func (a *app) gateExplainCommand() *cobra.Command {
	var options gate.Options
	command := &cobra.Command{
		Use:   "explain -- COMMAND",
		Short: "Say why a command is stopped, and which policy lines would allow it",
		Long: `Explain judges a shell command without running or recording it. Quote a command
that has pipes or redirects as one argument. It exits 0 whatever the decision is.`,
		Example: `  spark-remote gate explain --preset everyday -- npm install left-pad
  spark-remote gate explain -- 'make test > /tmp/log'`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.withEngine(func(_ context.Context, e *engine.Engine, args []string) error {
			g, err := openGate(e)
			if err != nil {
				return err
			}
			options.Fresh = e.Fresh
			options.AgentFolders = agent.AllFolders()
			session, err := g.Session(options)
			if err != nil {
				return err
			}
			explanation, err := session.Explain(commandLine(args))
			if err != nil {
				return err
			}
			document := explainDocument{Report: outcome.Report("gate", report.ReadOnly), Explanation: &explanation}
			document.Policy = strings.Join(g.PolicyLines(explanation.Settings), "\n")
			a.finishWith(&document.Report, document, func(out render.Printer) {
				document.printExplanation(out, fault.Tilde(e.Home.Path("policy.toml")))
			})
			return nil
		}),
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&options.Workspace, "workspace", "", "the `folder` of the call (default the working directory)")
	flags.Func("tier", "the `tier`, as for gate check", func(text string) error {
		return options.Tier.UnmarshalText([]byte(text))
	})
	flags.Func("preset", "the `preset`: strict or everyday, as for gate check", func(text string) error {
		return options.Preset.UnmarshalText([]byte(text))
	})
	command.MarkFlagDirname("workspace")
	return command
}

// commandLine takes one argument as a whole script, and several as the words of one command. The gate only reads it.
func commandLine(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	words := slices.Clone(args)
	for i, word := range words {
		if !slices.Contains([]string{"|", "||", "&&", ">", ">>", "<"}, word) {
			words[i] = fault.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

func (d explainDocument) printExplanation(out render.Printer, policyFile string) {
	e := d.Explanation
	out.Line("%s  %s (rule %s; preset %s, tier %s)", e.Decision, e.Reason, e.Rule, e.Preset, e.Tier)
	if e.Decision == capability.Allow {
		return
	}
	if len(e.Others) > 0 {
		out.Line("It also meets: %s.", strings.Join(e.Others, ", "))
	}
	out.Line("Next: %s.", e.Instead)
	if e.EverydayAllows {
		out.Line("The everyday preset allows it.")
	}
	if d.Policy == "" {
		out.Line("There is no line to suggest for %s.", policyFile)
		return
	}
	out.Line("These lines in %s would allow it:", policyFile)
	out.Line("")
	out.Line("%s", d.Policy)
}

func (a *app) gateSuggestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "suggest",
		Short: "Print policy lines for the commonest asks in the audit log",
		Long: `Suggest prints TOML for policy.toml, and changes nothing. An agent's calls chose
the names in it, so read each line before you paste it.`,
		Args: cobra.NoArgs,
		RunE: a.withEngine(func(_ context.Context, e *engine.Engine, _ []string) error {
			g, err := openGate(e)
			if err != nil {
				return err
			}
			suggestions, err := g.Suggest()
			if err != nil {
				return err
			}
			var settings []gate.Setting
			for _, suggestion := range suggestions {
				if !suggestion.Wide {
					settings = append(settings, suggestion.Setting)
				}
			}
			document := explainDocument{Report: outcome.Report("gate", report.ReadOnly), Suggestions: suggestions}
			document.Policy = strings.Join(g.PolicyLines(settings), "\n")
			a.finishWith(&document.Report, document, func(out render.Printer) {
				document.printSuggestions(out, fault.Tilde(e.Home.Path("policy.toml")))
			})
			return nil
		}),
	}
}

// printSuggestions prints only TOML, so that all of it can be pasted.
func (d explainDocument) printSuggestions(out render.Printer, policyFile string) {
	if len(d.Suggestions) == 0 {
		out.Line("# The audit log holds no ask that a new line of the policy would spare.")
		return
	}
	out.Line("# For %s. An agent's calls chose these names: keep only those that you trust.", policyFile)
	for _, s := range d.Suggestions {
		note := ""
		if s.Wide {
			note = "; left out below, because it also allows other kinds of call"
		}
		out.Line("#   %s by %s: %s %s%s", excerpt.Count(s.Asks, "ask"), strings.Join(s.Rules, ", "), s.Key, s.Value,
			note)
	}
	if d.Policy != "" {
		out.Line("")
		out.Line("%s", d.Policy)
	}
}
