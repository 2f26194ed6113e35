package outcome

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const maxText = 2000

// Sanitise is the last step before a result leaves the engine. Lanes and judges
// quote hosts freely, so no text in it is taken to be clean.
func Sanitise(result *report.Result) {
	result.Target = CleanLine(result.Target)
	fallback := fault.Ours("doctor %s", result.Target)
	result.Checks = slices.Clone(result.Checks)
	for i := range result.Checks {
		check := &result.Checks[i]
		if check.Source == report.Client {
			check.Summary = ShortenHome(check.Summary)
		}
		check.Summary, check.Next, check.Or = CleanLine(check.Summary), cleanNext(check.Next, &fallback), cleanNext(check.Or, nil)
	}
	for _, fact := range reflect.ValueOf(&result.Facts).Elem().Fields() {
		if fact.Kind() == reflect.String {
			fact.SetString(CleanLine(fact.String()))
		} else if list, ok := fact.Interface().([]string); ok {
			fact.Set(reflect.ValueOf(CleanLines(list)))
		}
	}
	if result.Identity != nil {
		result.Identity.Instance = CleanLine(result.Identity.Instance)
	}
	sanitiseError(result.Error, fallback)
}

func sanitiseError(err *report.Error, fallback report.Next) {
	if err != nil {
		err.Message, err.Details, err.Next = CleanLine(ShortenHome(err.Message)), CleanLines(err.Details), *cleanNext(&err.Next, &fallback)
	}
}

// cleanNext drops a command that needs cleaning, since cutting into it could
// undo its quoting.
func cleanNext(next, fallback *report.Next) *report.Next {
	if next != nil && (next.Command == "" || CleanLine(next.Command) != next.Command) {
		return fallback
	}
	return next
}

func CleanLines(lines []string) []string {
	var clean []string
	for _, line := range lines {
		clean = append(clean, CleanLine(line))
	}
	return clean
}

// CleanLine redacts first and cuts last. It leaves no line break, with which a
// host could forge a line of our report.
func CleanLine(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '\n' || r == '\r' || r == '\t' || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, redact.String(text))
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + " [cut]"
	}
	return text
}

func ShortenHome(text string) string {
	home, err := os.UserHomeDir()
	if err != nil || filepath.Dir(home) == home {
		return text
	}
	return strings.ReplaceAll(" "+text, " "+filepath.Clean(home)+string(filepath.Separator), " ~/")[1:]
}
