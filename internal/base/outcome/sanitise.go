package outcome

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const maxText = 2000

// Sanitise is the last step before a result leaves the engine. Lanes and judges quote
// hosts freely, so it cleans every string. A new field is covered without being listed.
func Sanitise(result *report.Result) {
	cleaner{fallback: fault.Ours("doctor %s", CleanLine(result.Target))}.walk(reflect.ValueOf(result).Elem())
}

// A cleaner sanitises values in place. It copies what a pointer or a slice leads to
// first, because another result may share that.
type cleaner struct {
	fallback report.Next // replaces a next command that is not clean
}

func (c cleaner) walk(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(CleanLine(value.String()))
	case reflect.Pointer:
		if value.IsNil() {
			return
		}
		copied := reflect.New(value.Type().Elem())
		copied.Elem().Set(value.Elem())
		value.Set(copied)
		c.walk(copied.Elem())
	case reflect.Slice:
		if value.Len() == 0 {
			return
		}
		value.Set(reflect.AppendSlice(reflect.Zero(value.Type()), value))
		for i := range value.Len() {
			c.walk(value.Index(i))
		}
	case reflect.Struct:
		c.walkStruct(value)
	}
}

func (c cleaner) walkStruct(value reflect.Value) {
	switch typed := value.Addr().Interface().(type) {
	case *report.Next:
		if !isClean(*typed) {
			*typed = c.fallback
		}
		return
	case *report.Transition:
		id := CleanID(typed.Check)
		defer func() { typed.Check = id }()
	case *report.Check:
		id := CleanID(typed.ID)
		defer func() { typed.ID = id }()
		if typed.Source == report.Client {
			typed.Summary = ShortenHome(typed.Summary)
		}
		if typed.Or != nil && !isClean(*typed.Or) {
			typed.Or = nil
		}
	case *report.Error:
		typed.Message = ShortenHome(typed.Message)
	case *report.Run:
		// A command's output keeps its lines and its length.
		stdout, stderr := typed.Stdout, typed.Stderr
		typed.Stdout, typed.Stderr = "", ""
		c.walkFields(value)
		typed.Stdout, typed.Stderr = redact.String(stdout), redact.String(stderr)
		return
	}
	c.walkFields(value)
}

func (c cleaner) walkFields(value reflect.Value) {
	for i := range value.NumField() {
		if field := value.Field(i); field.CanSet() {
			c.walk(field)
		}
	}
}

// isClean reports whether a next command can be shown as it is. One that can't is
// dropped whole, since cutting into it could undo its quoting.
func isClean(next report.Next) bool {
	isClean := func(text string) bool { return CleanLine(text) == text }
	return next.Command != "" && isClean(next.Command) && isClean(string(next.On))
}

// CleanID is CleanLine for a check's id. A Modal Secret's name is judged alone, since after "secret:"
// many an ordinary one would look like a password, and their checks would then share one id.
func CleanID(id string) string {
	if name, isSecret := strings.CutPrefix(id, "secret:"); isSecret {
		return "secret:" + CleanLine(name)
	}
	return CleanLine(id)
}

// CleanLines is CleanLine for each of a list.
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
	if text == "" {
		return ""
	}
	text = strings.Map(func(r rune) rune {
		if r == '\n' || r == '\r' || r == '\t' || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, Redact(text))
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + " [cut]"
	}
	return text
}

// ShortenHome writes the paths under the user's home folder in a text as ~/….
func ShortenHome(text string) string {
	home, err := os.UserHomeDir()
	if err != nil || filepath.Dir(home) == home {
		return text
	}
	return strings.ReplaceAll(" "+text, " "+filepath.Clean(home)+string(filepath.Separator), " ~/")[1:]
}
