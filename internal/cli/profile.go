package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/importer"
	"github.com/spark-remote/spark-remote/report"
)

type profileDocument struct {
	report.Report
	Profiles []inventory.ProfileInfo `json:"profiles"`
}

func (a *app) profileCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the profiles, with the built-in ones", Args: cobra.NoArgs}
	list.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, _ []string) error {
		profiles, err := inv.ListProfiles()
		if err != nil {
			return err
		}
		a.finishProfiles(profiles, func(out render.Printer) {
			rows := [][]string{{"NAME", "CHECKS"}}
			for _, profile := range profiles {
				count := strconv.Itoa(profile.Checks)
				if profile.Problem != "" {
					count = "broken"
				}
				rows = append(rows, []string{profile.Name, count})
			}
			out.Table(rows)
		})
		return nil
	})
	show := &cobra.Command{
		Use:     "show NAME",
		Short:   "Print a profile",
		Args:    cobra.ExactArgs(1),
		Example: "  spark-remote profile show builtin/sshd",
	}
	show.ValidArgsFunction = a.completeProfiles
	show.RunE = a.withInventory(func(_ context.Context, inv *inventory.Inventory, args []string) error {
		profile, err := inv.ShowProfile(args[0])
		if err == nil {
			a.finishProfiles([]inventory.ProfileInfo{profile}, func(render.Printer) {
				fmt.Fprint(a.Stdout, profile.Text)
			})
		}
		return err
	})
	return parent("profile", "Read the profiles of checks that targets can use", list, show)
}

// finishProfiles prints the profiles even if one is broken, and then fails.
func (a *app) finishProfiles(profiles []inventory.ProfileInfo, text func(render.Printer)) {
	document := profileDocument{outcome.Report("profile", report.ReadOnly), profiles}
	at := slices.IndexFunc(profiles, func(profile inventory.ProfileInfo) bool { return profile.Problem != "" })
	if at >= 0 {
		broken := fault.New(report.ConfigInvalid, fault.Edit(profiles[at].Path), "%s", profiles[at].Problem)
		document.Report = outcome.Failure("profile", report.ReadOnly, broken)
		if !a.json {
			text(printerTo(a.Stdout))
		}
	}
	a.finishWith(&document.Report, &document, text)
}

type learnDocument struct {
	report.Report
	Profile string `json:"profile,omitempty"`
}

func (a *app) learnCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "learn NAME",
		Short: "Print a profile that a host passes as it is now",
		Long: `Learn looks at a host's services, listening ports and mounts, and prints a
profile of them. It leaves out what changes by itself, and writes nothing.
On Modal it looks at secrets, volumes, dicts, queues, apps and functions.
If it could not see everything, it prints the rest and exits 1.`,
		Example: `  mkdir -p ~/.spark-remote/profiles
  spark-remote learn web > ~/.spark-remote/profiles/web.toml
  spark-remote set web use+=web`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeNames,
	}
	a.key.addTo(command)
	timeout := command.Flags().Duration("timeout", inventory.DefaultTimeout, "the time that the target gets")
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be above zero")
		}
		var document learnDocument
		document.Report, document.Profile = check.Learn(ctx, e, engine.Selection{Names: args, Timeout: *timeout})
		a.finishWith(&document.Report, &document, func(render.Printer) {
			// stdout holds the profile alone, so that it can be saved.
			result, remarks := document.Results[0], printerTo(a.Stderr)
			remarks.Heading(report.ReadOnly, render.Subject("learn", result))
			remarks.Checks(result)
			if result.Error != nil {
				remarks.Failure(result)
			}
			fmt.Fprint(a.Stdout, document.Profile)
		})
		return nil
	})
	return command
}

func (a *app) importGoss(inv *inventory.Inventory, path, profile string, dryRun bool) error {
	converted, err := importer.ImportGoss(inv, path, profile, dryRun)
	if err != nil {
		return err
	}
	document := importDocument{Report: outcome.Report("import", report.ReadOnly), Goss: converted}
	if dryRun {
		document.Mode = report.DryRun
	}
	a.finishWith(&document.Report, &document, func(out render.Printer) {
		if dryRun {
			out.Heading(report.DryRun, "import goss")
			out.File(converted.Path, converted.Text)
		}
		leftOut := len(converted.LeftOut) - converted.Differences
		for _, test := range converted.LeftOut[:leftOut] {
			out.Line("  left out  %s", test)
		}
		for _, difference := range converted.LeftOut[leftOut:] {
			out.Line("  differs   %s", difference)
		}
		counts := fmt.Sprintf("%s, %d left out, %s",
			excerpt.Count(converted.Checks, "check"), leftOut, excerpt.Count(converted.Differences, "difference"))
		if dryRun {
			out.Line("%s. Nothing was written.", counts)
			return
		}
		out.Line("Wrote %s: %s.", converted.Path, counts)
		out.Line("To use it on a target: %s", a.ours("set NAME %s", "use+="+profile).Command)
	})
	return nil
}
