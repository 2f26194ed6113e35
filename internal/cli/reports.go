package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/spark-remote/spark-remote/internal/base/fault"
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

func addJUnitFlag(flags *pflag.FlagSet) {
	flags.String("junit", "", "also write a JUnit XML report to this `file`")
}

// addReportFlag is for the commands whose verdict is "ready".
func addReportFlag(flags *pflag.FlagSet) {
	flags.StringArray("report", nil, "also write a report, as `FORMAT=FILE`; may be repeated. The formats are "+strings.Join(formatNames(), ", "))
}

type reportFile struct {
	format render.Format
	destination
}

// openReports runs before any connection.
func openReports(flags *pflag.FlagSet) ([]reportFile, error) {
	var files []reportFile
	wanted, _ := flags.GetStringArray("report")
	if flags.Changed("report") && len(wanted) == 0 {
		return nil, errors.New("--report needs a value")
	}
	for _, text := range wanted {
		file, err := openReport(text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(files, func(other reportFile) bool { return filepath.Clean(other.path) == filepath.Clean(file.path) }) {
			return nil, fmt.Errorf("--report names %s twice", file.path)
		}
		files = append(files, file)
	}
	if !flags.Changed("junit") {
		return files, nil
	}
	path, _ := flags.GetString("junit")
	if path == "" {
		return nil, errors.New("--junit needs a value")
	}
	// An earlier run's report could pass for this one's, if this run is killed.
	emptied, err := toWriteInto("--junit", path, os.O_TRUNC)
	return append(files, reportFile{render.Formats()[slices.Index(formatNames(), "junit")], emptied}), err
}

func openReport(text string) (reportFile, error) {
	name, path, _ := strings.Cut(text, "=")
	at := slices.Index(formatNames(), name)
	if at < 0 || path == "" {
		return reportFile{}, fmt.Errorf("--report is %q, but must be FORMAT=FILE with one of %s", text, strings.Join(formatNames(), ", "))
	}
	// Most shells do not expand a ~ that follows the equals sign.
	path, err := textfile.ExpandHome(path)
	if err != nil {
		return reportFile{}, err
	}
	file := reportFile{format: render.Formats()[at]}
	if file.format.Appends {
		file.destination, err = toWriteInto("--report", path, os.O_APPEND)
	} else {
		file.destination, err = toReplace("--report", path, 0o644)
	}
	return file, err
}

func (a *app) writeReports(files []reportFile, home state.Home, r report.Report) {
	view := render.View{Report: r, Time: time.Now()}
	view.Timeline = func() map[string][]report.Transition { return history.Recent(home, r.Results, render.ChangesShown) }
	for _, file := range files {
		if err := file.write(file.format.Draw(view)); err != nil {
			failure := fault.From(err)
			failure.Message = "can't write the " + file.format.Name + " report: " + failure.Message
			printerTo(a.Stderr).Error(failure)
			a.status = max(a.status, 1)
		}
	}
}
