package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/render"
	"github.com/spark-remote/spark-remote/report"
)

// reportFlags are the flags that ask for a report in a file, one for each format.
type reportFlags struct{ flags *pflag.FlagSet }

func addReportFlags(flags *pflag.FlagSet) reportFlags {
	for _, format := range render.Formats() {
		flags.String(format.Name, "", "also write a "+format.Title+" report to this `file`")
	}
	return reportFlags{flags}
}

type reportFile struct {
	format render.Format
	file   *os.File
}

// create runs before any connection. It also empties an earlier run's report,
// which could otherwise pass for this one's.
func (r reportFlags) create() ([]reportFile, error) {
	var files []reportFile
	for _, format := range render.Formats() {
		if !r.flags.Changed(format.Name) {
			continue
		}
		path, _ := r.flags.GetString(format.Name)
		if path == "" {
			return nil, fmt.Errorf("--%s needs a value", format.Name)
		}
		file, err := os.Create(path)
		if err != nil {
			return nil, fault.New(report.Usage, fault.OnClient("ls -ld %s", fault.Tilde(filepath.Dir(path))),
				"can't write the --%s file: %v", format.Name, err)
		}
		files = append(files, reportFile{format, file})
	}
	return files, nil
}

func (a *app) writeReports(files []reportFile, r report.Report) {
	for _, out := range files {
		_, err := out.file.Write(out.format.Draw(r))
		if errors.Join(err, out.file.Close()) == nil {
			continue
		}
		path := out.file.Name()
		printerTo(a.Stderr).Error(fault.New(report.StateUnavailable, fault.OnClient("df -h %s", filepath.Dir(path)),
			"can't write the %s report %q", out.format.Title, path))
		a.status = max(a.status, 1)
	}
}
