package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

func formatNames() []string {
	var names []string
	for _, format := range render.Formats() {
		names = append(names, format.Name)
	}
	return names
}

// A reportFlag adds to the list of reports. --junit FILE is --report with a prefix.
type reportFlag struct {
	wanted *[]string
	prefix string
}

func (f reportFlag) Set(value string) error {
	*f.wanted = append(*f.wanted, f.prefix+value)
	return nil
}
func (reportFlag) String() string { return "" }
func (reportFlag) Type() string   { return "string" }

func addJUnitFlag(flags *pflag.FlagSet, wanted *[]string) {
	flags.Var(reportFlag{wanted, "junit="}, "junit", "write a JUnit report to this `file`, as --report junit=FILE does")
}

// addReportFlag is for the commands whose verdict is "ready".
func addReportFlag(flags *pflag.FlagSet, wanted *[]string) {
	flags.Var(reportFlag{wanted, ""}, "report",
		"also write a report, as `FORMAT=FILE`; may be repeated. The formats are "+strings.Join(formatNames(), ", "))
}

type reportFile struct {
	format render.Format
	destination
}

// openReports runs before any connection. It takes an earlier run's pass out of each
// file, since that could be taken for this run's if this one is killed.
func openReports(command string, wanted []string) ([]reportFile, error) {
	var files []reportFile
	for _, text := range wanted {
		file, err := openReport(text)
		if err != nil {
			return nil, err
		}
		isSameFile := func(other reportFile) bool { return filepath.Clean(other.path) == filepath.Clean(file.path) }
		if slices.ContainsFunc(files, isSameFile) {
			return nil, fmt.Errorf("--report names %s twice", file.path)
		}
		files = append(files, file)
	}
	unfinished := outcome.Failure(command, report.ReadOnly,
		fault.New(report.Interrupted, fault.Ours("status"), "%s has begun, and has not finished", command))
	for _, file := range files {
		if err := file.withdraw(unfinished); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// withdraw replaces an earlier run's report with a failure.
func (f reportFile) withdraw(failure report.Report) error {
	if f.file != nil {
		return nil // A stream, or a file that is appended to, holds no report that stands for this run.
	}
	earlier, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if f.format.WithoutPasses != nil {
		return f.write(f.format.WithoutPasses(earlier))
	}
	noHistory := func(string) []report.Transition { return nil }
	return f.write(f.format.Draw(render.View{Report: failure, Time: time.Now(), History: noHistory}))
}

// withdrawReports is for a command that failed before its work. The failure may be a flag that
// came before --report, so the command line is read again, for the reports alone.
func withdrawReports(command *cobra.Command, args []string, failure report.Report) {
	if command.Flags().Lookup("junit") == nil {
		return
	}
	var wanted []string
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	addJUnitFlag(flags, &wanted)
	addReportFlag(flags, &wanted)
	flags.Parse(args)
	for _, text := range wanted {
		// The command has failed already, and has said why.
		if file, err := openReport(text); err == nil {
			file.withdraw(failure)
		}
	}
}

func openReport(text string) (reportFile, error) {
	name, path, _ := strings.Cut(text, "=")
	at := slices.Index(formatNames(), name)
	if at >= 0 && path == "" {
		return reportFile{}, fmt.Errorf("the %s report needs a file", name)
	}
	if at < 0 {
		formats := strings.Join(formatNames(), ", ")
		return reportFile{}, fmt.Errorf("--report is %q, but must be FORMAT=FILE with one of %s", text, formats)
	}
	// Most shells do not expand a ~ that follows the equals sign.
	path, err := textfile.ExpandHome(path)
	if err != nil {
		return reportFile{}, err
	}
	file := reportFile{format: render.Formats()[at]}
	if file.format.Appends {
		file.destination, err = toAppend("--report", path)
	} else {
		file.destination, err = toReplace("--report", path, 0o644)
	}
	return file, err
}

func (a *app) writeReports(files []reportFile, home state.Home, r report.Report) {
	view := render.View{Report: r, Time: time.Now()}
	view.History = func(target string) []report.Transition {
		changes, _ := history.Changes(home, target) // The report stands without a history that can't be read.
		return changes
	}
	for _, file := range files {
		if err := file.write(file.format.Draw(view)); err != nil {
			failure := fault.From(err)
			failure.Message = "can't write the " + file.format.Name + " report: " + failure.Message
			printerTo(a.Stderr).Error(failure)
			a.status = max(a.status, 1)
		}
	}
}
