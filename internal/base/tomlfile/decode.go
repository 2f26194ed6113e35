// Package tomlfile reads and edits the TOML files that people write. It is
// stricter than the TOML library, which lets NETWORK silently override network.
package tomlfile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// MaxSize is the most bytes that a file may have.
const MaxSize = 1 << 20

// A File knows where each key of a decoded document stands.
type File struct {
	path    string
	text    []byte
	entries []entry
}

// Decode fills the struct that into points to, leaving alone the fields that
// the file does not mention. A key that no toml tag names exactly is an error,
// as is a `version` above newest. Errors name the path and the line.
func Decode(path string, data []byte, newest int, into any) (*File, error) {
	file := &File{path: path}
	var err error
	if file.text, err = textfile.Clean(data); err != nil {
		return nil, file.errorAt(0, err.Error())
	}
	if file.entries, err = scan(file.text); err != nil {
		return nil, file.syntaxError()
	}
	// The version comes first: a newer file's unknown keys are no typing slips.
	if version := file.find("version"); version != nil && version.number(file.text) > newest {
		return nil, fault.Newer(path, version.number(file.text), newest)
	}
	known := keysOf(reflect.TypeOf(into).Elem())
	for _, entry := range file.entries {
		kind, ok := known.lookup(entry.key)
		if !ok {
			return nil, file.errorAt(file.lineOf(entry.key), known.explainUnknown(entry.key))
		}
		// The library would read a bare 5 as five bytes, or five nanoseconds.
		if kind.Kind() == reflect.Int64 && isText(kind) && !entry.isQuoted(file.text) {
			return nil, file.Errorf(entry.key, `must be a number and its unit in quotes, such as "90s" or "5GiB"`)
		}
	}
	if err := toml.Unmarshal(file.text, into); err != nil {
		return nil, file.valueError(err, known)
	}
	return file, nil
}

// Has reports whether the file sets the dotted key.
func (f *File) Has(key string) bool { return f.find(key) != nil }

// Keys lists the dotted keys and tables that the file sets, in its order.
func (f *File) Keys() []string {
	var keys []string
	for _, entry := range f.entries {
		keys = append(keys, entry.key)
	}
	return keys
}

// Errorf is an error about a dotted key's value. The message follows the key's
// name, as in "must be from 1 to 65535".
func (f *File) Errorf(key, format string, args ...any) *report.Error {
	return f.errorAt(f.lineOf(key), key+" "+fmt.Sprintf(format, args...))
}

func (f *File) find(key string) *entry {
	for i := range f.entries {
		if f.entries[i].key == key {
			return &f.entries[i]
		}
	}
	return nil
}

func (f *File) lineOf(key string) int {
	if entry := f.find(key); entry != nil {
		return textfile.LineAt(f.text, entry.start)
	}
	return 0
}

func (f *File) errorAt(line int, message string) *report.Error {
	place := fault.Tilde(f.path)
	if line > 0 {
		place = fmt.Sprintf("%s:%d", place, line)
	}
	if f.path != "" {
		message = place + ": " + message
	}
	return fault.New(report.ConfigInvalid, fault.Edit(f.path), "%s", message)
}

func (f *File) syntaxError() error {
	err := toml.Unmarshal(f.text, &struct{}{})
	line := errorLine(err)
	message := "not valid TOML: " + strings.TrimPrefix(fmt.Sprint(err), "toml: ")
	if lines := strings.Split(string(f.text), "\n"); line > 0 && line <= len(lines) {
		switch text := lines[line-1]; {
		case !utf8.ValidString(text):
			message = "this line is not UTF-8; save the file as UTF-8"
		case strings.ContainsAny(text, "“”‘’"):
			message = `this line has curly quotes; use straight ones (")`
		case strings.ContainsAny(text, "\u00a0\u200b\u202f"):
			message = "this line has a non-breaking or invisible space; type it again"
		case !strings.ContainsAny(text, `"'`) && strings.Contains(text, "="):
			message += " (text values need quotes)"
		}
	}
	return f.errorAt(line, message)
}

func (f *File) valueError(err error, known keys) error {
	line := errorLine(err)
	message := strings.TrimPrefix(err.Error(), "toml: ")
	for _, entry := range f.entries {
		if entry.table || line < textfile.LineAt(f.text, entry.start) || line > textfile.LineAt(f.text, entry.end) {
			continue
		}
		// The library's own wording of a wrong type names Go types.
		if kind, _ := known.lookup(entry.key); strings.Contains(message, "cannot ") {
			return f.errorAt(line, fmt.Sprintf("%s must be %s", entry.key, describe(kind)))
		}
		return f.errorAt(line, entry.key+": "+message)
	}
	return f.errorAt(line, message)
}

func errorLine(err error) int {
	if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decoding.Position()
		return line
	}
	return 0
}
