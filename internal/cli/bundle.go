package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/watch/bundle"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

type bundleDocument struct {
	report.Report
	Path  string        `json:"path"`
	Files []bundle.File `json:"files"`
}

func (a *app) bundleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bundle [NAME...] -o FILE",
		Short: "Pack a fresh doctor and its surroundings for a bug report",
		Long: `Bundle writes a .tar.gz with the versions, the targets' definitions, a fresh
doctor and its trace, the hosts' vitals and diff, and recent audit and history
entries. It holds no key, token, log or environment.
Hosts, users and keys are replaced by stable stand-ins.
It exits 0 once the file is written, whatever the doctor found.`,
		Example: "  spark-remote bundle web -o help.tar.gz",
	}
	selected := a.selectionFlags(command)
	a.key.addTo(command)
	path := command.Flags().StringP("output", "o", "", "the `file` to write")
	keepNames := command.Flags().Bool("keep-names", false,
		"keep the names of hosts and users, and the keys' fingerprints")
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		selection, err := selected(args)
		if err != nil {
			return err
		}
		if *path == "" {
			return errors.New("bundle needs -o FILE")
		}
		file, err := toReplace("-o", *path, 0o600)
		if err != nil {
			return err
		}
		var steps strings.Builder
		doctor := e.Perform(trace.To(ctx, &steps), selection, check.Doctor(check.DoctorOptions{}))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if doctor.Error != nil {
			return doctor.Error
		}
		input := bundle.Input{
			Home: e.Home, Versions: versionsText(), Doctor: doctor, Trace: steps.String(), KeepNames: *keepNames,
		}
		if hosts := reachedHosts(doctor, selection); len(hosts.Names) > 0 {
			input.Vitals = check.Probe(ctx, e, "vitals", hosts)
			input.Diff = check.Diff(ctx, e, hosts, 0)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		archive, files, err := bundle.Make(input)
		if err == nil {
			err = file.write(archive)
		}
		if err != nil {
			return err
		}
		document := bundleDocument{outcome.Report("bundle", report.ReadOnly), fault.Tilde(*path), files}
		a.finishWith(&document.Report, &document, func(out render.Printer) {
			document.print(out, len(doctor.Results), *keepNames)
		})
		return nil
	})
	return command
}

// reachedHosts selects the SSH targets that a doctor could examine, so that none is made to wait twice.
func reachedHosts(doctor report.Report, selection engine.Selection) engine.Selection {
	hosts := engine.Selection{Timeout: selection.Timeout, Parallel: selection.Parallel}
	for _, result := range doctor.Results {
		if backend.IsHost(result.Backend) && history.StoppedBy(result) == "" {
			hosts.Names = append(hosts.Names, result.Target)
		}
	}
	return hosts
}

func versionsText() string {
	version, commit := built()
	return fmt.Sprintf("spark-remote %s\ncommit %s\n%s %s/%s\nredaction rules %s\n",
		version, commit, runtime.Version(), runtime.GOOS, runtime.GOARCH, redact.Version)
}

func (d bundleDocument) print(out render.Printer, targets int, keptNames bool) {
	out.Heading(report.ReadOnly, "bundle, "+excerpt.Count(targets, "target"))
	var rows [][]string
	for _, file := range d.Files {
		rows = append(rows, []string{"  " + file.Name, units.Size(file.Bytes).String()})
	}
	out.Table(rows)
	names := "Hosts, users and keys are replaced by stand-ins."
	if keptNames {
		names = "It names your hosts and users."
	}
	out.Line("Wrote %s. %s", d.Path, names)
	out.Line("Read it before you send it: %s", fault.OnClient("tar -xzOf %s", d.Path).Command)
}
