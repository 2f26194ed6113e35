package run

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/spelling"
	"github.com/spark-remote/spark-remote/internal/sandbox/artifacts"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// secretParts are the run's secrets, and those of their lines and fields that are secret alone.
// A program may well hold a key's first line, a certificate or a service account's address.
func (r *guardedRun) secretParts() (all spelling.Parts) {
	armor := regexp.MustCompile(`-----[A-Z0-9 ]+-----`)
	for _, value := range r.secretValues() {
		public := strings.Join(armor.FindAllString(value, -1), "\n")
		if rest := redact.String(value); strings.Contains(rest, redacted) {
			public += "\n" + rest
		}
		parts := spelling.PartsOf(value)
		pieces := slices.DeleteFunc(parts[1:], func(piece spelling.Value) bool { return piece.IsIn(public) })
		all = append(append(all, parts[0]), pieces...)
	}
	return all
}

// screenArtifacts redacts each staged artifact that holds a secret, and removes one that can't be redacted.
func (r *guardedRun) screenArtifacts(ctx context.Context, folder runs.Folder) error {
	if len(r.secrets) == 0 {
		return nil
	}
	files, err := artifacts.List(ctx, folder.Out(), r.artifactRules(r.Out))
	if err != nil {
		return r.explainPull(err)
	}
	secrets := r.secretParts()
	var masked []string
	for _, file := range files {
		place := filepath.Join(folder.Out(), file.Path)
		if !fileHolds(place, secrets) {
			continue
		}
		if r.redactFile(place) && !fileHolds(place, secrets) {
			masked = append(masked, r.showName(file.Path))
			continue
		}
		if err := os.Remove(place); err != nil {
			return r.explainPull(err)
		}
		r.withheld = append(r.withheld, r.showName(file.Path))
	}
	if len(masked) > 0 {
		r.job.AddChecks(fault.Warned("secrets", fault.OnClient("grep -rnF %s %s", redacted, fault.Tilde(r.Out)),
			"the command wrote a secret into these artifacts, so they are redacted: %s", excerpt.List(masked, 5)))
	}
	return nil
}

// redactFile leaves a file that is no text alone, since it would not survive.
func (r *guardedRun) redactFile(path string) (done bool) {
	text, err := os.ReadFile(path)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 || os.Chmod(path, 0o600) != nil {
		return false
	}
	return os.WriteFile(path, []byte(redact.String(string(text), r.secretValues()...)), 0o600) == nil
}

// explainWithheld is nil if no artifact was withheld.
func (r *guardedRun) explainWithheld() error {
	if len(r.withheld) == 0 {
		return nil
	}
	return fault.New(report.PolicyDenied, r.again(nil),
		"these artifacts hold a secret and can't be redacted, so they were not pulled: %s. "+
			"Have the command keep the secret out of them", excerpt.List(r.withheld, 5))
}

// leakRule reports which changes would put a secret where none was. They are not redacted, since you will run them.
func (r *guardedRun) leakRule(folder runs.Folder) func(name string) bool {
	secrets := r.secretParts()
	return func(name string) bool {
		theirs, ours := filepath.Join(r.Workspace, name), filepath.Join(folder.Workspace(), name)
		if len(secrets) == 0 || (!secrets.IsIn(name) && !fileHolds(ours, secrets)) {
			return false
		}
		if _, err := os.Lstat(theirs); err != nil {
			return true
		}
		return slices.ContainsFunc(secrets, func(secret spelling.Value) bool {
			return fileHolds(ours, spelling.Parts{secret}) && !fileHolds(theirs, spelling.Parts{secret})
		})
	}
}

// fileHolds is true of a file that can't be read.
func fileHolds(path string, value spelling.Parts) bool {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		target, _ := os.Readlink(path)
		return value.IsIn(target)
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	const overlap = 1 << 18
	for offset := int64(0); ; offset += 3 * overlap {
		window, err := io.ReadAll(io.NewSectionReader(file, offset, 4*overlap))
		if err != nil || value.IsIn(string(window)) {
			return true
		}
		if len(window) < 4*overlap {
			return false
		}
	}
}
