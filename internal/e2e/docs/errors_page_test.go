//go:build linux

package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/report"
)

func TestTheErrorsPageHasEveryCodeWithItsExitStatus(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (\\d+|the command's)( ↻)? \\|").FindAllStringSubmatch(read("../../../docs/errors.md"), -1) {
		documented[row[1]] = row[2]
	}
	sources, _ := filepath.Glob("../../../report/*.go")
	for _, source := range sources {
		for _, constant := range regexp.MustCompile(`\bCode\s*(?:= |\()"(\w+)"`).FindAllStringSubmatch(read(source), -1) {
			code := report.Code(constant[1])
			failed := report.Report{Error: &report.Error{Code: code}}
			if code == report.CommandTimeout || code == report.WorkspaceConflict {
				failed.Command = "run"
			}
			want := fmt.Sprint(outcome.ExitStatus(failed))
			if code == report.CommandFailed {
				want = "the command's"
			}
			if documented[string(code)] != want {
				t.Errorf("docs/errors.md needs a row for `%s`, with exit status %s", code, want)
			}
			delete(documented, string(code))
		}
	}
	if len(documented) > 0 {
		t.Errorf("docs/errors.md has codes that package report lacks: %v", documented)
	}
}
