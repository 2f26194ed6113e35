package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/importer"
	"github.com/spark-remote/spark-remote/report"
)

type importDocument struct {
	report.Report
	Import *importer.Summary    `json:"import,omitempty"`
	Goss   *importer.GossImport `json:"goss,omitempty"`
}

func (a *app) importCommand() *cobra.Command {
	var request importer.Request
	var profile string
	command := &cobra.Command{
		Use:   "import ssh-config|ansible|spark|goss [PATH]",
		Short: "Copy targets from ssh_config, Ansible or Spark, or checks from goss",
		Long: `Import copies hosts, and lists what it took and what it skipped. It connects to
nothing, runs nothing from the source, copies no password and replaces no pin, so
it is safe to repeat. With --sync, the targets that this source made follow it.

PATH defaults to ~/.ssh/config, the inventory that ansible.cfg names, or
~/.spark/config/ssh_targets.json.
Host keys are pinned only from --known-hosts, or from Spark's own file.

A gossfile becomes a profile. Each test that can't be carried over is named.`,
		Example: `  spark-remote import ssh-config --known-hosts ~/.ssh/known_hosts --dry-run
  spark-remote import ansible inventory/hosts.yml
  spark-remote import spark
  spark-remote import goss goss.yaml --profile web`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return errors.New("import needs a format (ssh-config, ansible, spark or goss), and at most one path")
			}
			// An unset shell variable must not quietly mean the default.
			if slices.Contains(args, "") || (command.Flags().Changed("known-hosts") && request.KnownHosts == "") {
				return errors.New("a format or a path is empty")
			}
			if args[0] == "goss" {
				hostFlags := []string{"known-hosts", "proxy-commands", "sync", "prune"}
				forHosts := slices.ContainsFunc(hostFlags, command.Flags().Changed)
				if len(args) != 2 || profile == "" || forHosts {
					return errors.New(
						"import goss takes a file and --profile NAME, and of the other flags only --dry-run")
				}
			} else if command.Flags().Changed("profile") {
				return errors.New("--profile is only for import goss")
			}
			if request.Prune && !request.Sync {
				return errors.New("--prune needs --sync")
			}
			return nil
		},
		ValidArgsFunction: completeSource,
		RunE: a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
			if args[0] == "goss" {
				return a.importGoss(inv, args[1], profile, request.DryRun)
			}
			request.Format = args[0]
			if len(args) > 1 {
				request.Path = args[1]
			}
			var document importDocument
			shown := &screen{app: a, live: terminal.Is(a.Stderr) && !a.verbose}
			ctx = trace.Counting(ctx, func(done, total int) {
				shown.progress("hashed names", fmt.Sprintf("%d of %d", done, total))
			})
			document.Report, document.Import = importer.Import(ctx, inv, request)
			shown.erase()
			a.finishWith(&document.Report, &document, func(out render.Printer) { a.drawImport(out, request, document) })
			return nil
		}),
	}
	command.Flags().StringVar(&request.KnownHosts, "known-hosts", "",
		"pin the host keys that this `file` holds for the imported hosts")
	command.Flags().BoolVar(&request.ProxyCommands, "proxy-commands", false,
		"also copy ProxyCommands, which later logins will run here")
	command.Flags().BoolVar(&request.Sync, "sync", false, "update the targets that this source made")
	command.Flags().BoolVar(&request.Prune, "prune", false, "with --sync, remove those that the source no longer has")
	command.Flags().StringVar(&profile, "profile", "", "the `name` of the profile that a gossfile becomes")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would be imported, and write nothing")
	return command
}

func (a *app) drawImport(out render.Printer, request importer.Request, document importDocument) {
	summary := document.Import
	verbs := map[importer.Action]string{
		importer.Add:    "added",
		importer.Update: "updated",
		importer.Remove: "removed",
		importer.Keep:   "exists",
	}
	if request.DryRun {
		maps.Copy(verbs, map[importer.Action]string{
			importer.Add:    "to add",
			importer.Update: "to update",
			importer.Remove: "to remove",
		})
		out.Heading(report.DryRun, "import "+request.Format+" "+summary.Source)
	} else {
		out.Line("import %s %s", request.Format, summary.Source)
	}
	var rows [][]string
	var skipped, untrusted []report.Result
	var remarks sharedRemarks
	for _, result := range document.Results {
		if result.Identity == nil {
			skipped = append(skipped, result)
			continue
		}
		action, trust := summary.Actions[result.Target], "pinned"
		if action == importer.Remove {
			trust = ""
		} else if result.Checks[1].Status != report.Pass && result.Identity.HostKey == "" {
			trust = "untrusted"
			untrusted = append(untrusted, result)
		}
		tags := strings.Join(result.Tags, ",")
		rows = append(rows, []string{"  " + verbs[action], result.Target, render.Address(result), trust, tags})
		for _, check := range result.Checks[1:] {
			if check.Status == report.Warn {
				remarks.add(check.Summary, result.Target)
			}
		}
	}
	out.Table(rows)
	for _, result := range skipped {
		check := result.Checks[0]
		reason := strings.TrimPrefix(check.Summary, "skipped ")
		out.Line("  skipped  %s  %s\n    next: %s", result.Target, reason, check.Next.Command)
	}
	for _, text := range remarks.texts {
		out.Line("  warn  %s: %s", remarks.whose(text), text)
	}
	for _, note := range summary.Notes {
		out.Line("  note  %s", note)
	}
	counts := fmt.Sprintf("%d %s", summary.Added, verbs[importer.Add])
	if request.Sync {
		counts += fmt.Sprintf(", %d %s, %d %s",
			summary.Updated, verbs[importer.Update], summary.Removed, verbs[importer.Remove])
	}
	pins := excerpt.Count(summary.Pinned, "new pin")
	out.Line("%s, %d there already, %d skipped; %s", counts, summary.Existing, summary.Skipped, pins)
	switch {
	case request.DryRun:
		out.Line("Nothing was written. To import, run this again without --dry-run.")
	case len(untrusted) > 0:
		if request.KnownHosts == "" && request.Format != importer.Spark {
			out.Line("To pin the keys that ssh already trusts, run this again with --known-hosts ~/.ssh/known_hosts.")
		}
		out.Next(*untrusted[0].Checks[1].Next, untrusted[0].Target)
	case len(rows) > 0:
		out.Next(a.ours("doctor --all"), "")
	}
}

func completeSource(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	sources := []string{importer.SSHConfig, importer.Ansible, importer.Spark, "goss"}
	return sources, cobra.ShellCompDirectiveNoFileComp
}
