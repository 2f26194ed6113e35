package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

type catalogueDocument struct {
	report.Report
	Probes []catalogueEntry `json:"probes"`
}

type catalogueEntry struct {
	ID      string             `json:"id"`
	SHA256  string             `json:"sha256"`
	Summary string             `json:"summary"`
	Classes []capability.Class `json:"classes"`
	Script  string             `json:"script,omitempty"`
	Sources []probes.Source    `json:"sources,omitempty"`
}

func entryOf(probe probes.Probe) catalogueEntry {
	return catalogueEntry{ID: probe.ID(), SHA256: probe.SHA256(), Summary: probe.Summary(), Classes: probe.Classes()}
}

func (a *app) probeCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the probes, with their hashes",
		Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {
			document := catalogueDocument{Report: outcome.Report("probe", report.ReadOnly)}
			rows := [][]string{{"ID", "SHA-256", "WHAT IT DOES"}}
			for _, probe := range append(probes.All(), lane.DeployScripts()...) {
				document.Probes, rows = append(document.Probes, entryOf(probe)), append(rows,
					[]string{probe.ID(), probe.SHA256(), probe.Summary()})
			}
			a.finishWith(&document.Report, &document, func(out render.Printer) { out.Table(rows) })
		}}
	var withSource bool
	show := &cobra.Command{
		Use: "show ID", Short: "Print exactly what a probe runs", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.completeProbes,
		Long: "Show prints the script on stdout and its hash on stderr, " +
			"so that piping it to sha256sum gives that hash.",
		RunE: func(_ *cobra.Command, args []string) error {
			probe, found := probes.Lookup(args[0])
			if !found {
				return check.UnknownProbe(args[0])
			}
			document := catalogueDocument{outcome.Report("probe", report.ReadOnly), []catalogueEntry{entryOf(probe)}}
			document.Probes[0].Script = probe.Script()
			if withSource {
				document.Probes[0].Sources = probe.Sources()
			}
			a.finishWith(&document.Report, &document, func(render.Printer) {
				if withSource {
					a.printSources(probe)
					return
				}
				fmt.Fprint(a.Stdout, probe.Script())
				fmt.Fprintf(a.Stderr, "# the %s probe %s\n# sha256 %s\n", probe.ID(), probe.Summary(), probe.SHA256())
			})
			return nil
		},
	}
	show.Flags().BoolVar(&withSource, "source", false, "print the script with its comments, file by file")
	run := a.onSelection(&cobra.Command{
		Use:               "run ID [NAME...]",
		Short:             "Run one probe, under the rules of its command",
		ValidArgsFunction: a.completeProbes,
	}, 1,
		func(ctx context.Context, e *engine.Engine, selection engine.Selection, id []string) report.Report {
			return check.Probe(ctx, e, id[0], selection)
		})
	run.AddCommand(a.vitalsCommand())
	command := parent("probe", "Read or run the fixed catalogue of probes", list, show, run)
	command.SuggestFor = []string{"logs", "vitals"}
	return command
}

// vitalsCommand has a screen of its own, since the answer is facts and no verdict.
func (a *app) vitalsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "vitals [NAME...]", Short: "Show load, memory, file systems, listeners, failed units and GPUs",
		Example: "  spark-remote probe run vitals web",
	}
	selected := a.selectionFlags(command)
	a.key.addTo(command)
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, names []string) error {
		selection, err := selected(names)
		if err != nil {
			return err
		}
		shown := a.newScreen(e, "probe vitals")
		r := check.Probe(ctx, e, "vitals", selection)
		shown.erase()
		a.finish(r, func(out render.Printer) { out.Vitals(r) })
		return nil
	})
	return command
}

func (a *app) printSources(probe probes.Probe) {
	for _, source := range probe.Sources() {
		fmt.Fprintf(a.Stdout, "# ==> probes/scripts/%s <==\n%s\n", source.Name, source.Text)
	}
	fmt.Fprintf(a.Stdout, "# ==> the last line <==\n%s", probe.LastLine())
	fmt.Fprintf(a.Stderr, "# the %s probe %s\n", probe.ID(), probe.Summary())
	fmt.Fprintf(a.Stderr, "# for the bytes that are hashed and run: spark-remote probe show %s\n", probe.ID())
}

func (a *app) completeProbes(
	command *cobra.Command, given []string, typed string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return a.completeNames(command, given[1:], typed)
	}
	var ids []string
	for _, probe := range append(probes.All(), lane.DeployScripts()...) {
		ids = append(ids, cobra.CompletionWithDesc(probe.ID(), probe.Summary()))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
