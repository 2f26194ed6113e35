// Package redact strips terminal controls from text and hides the secrets in it.
package redact

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/secretname"
)

// Version names the rule table. It changes whenever the same input may give different output.
const Version = "1"

const (
	mask      = "[REDACTED]"
	cutMarker = "\n[output truncated]\n"
	minKnown  = 6
)

var (
	controls = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b\n]*(\a|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]`)
	})
	tokens = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(gh[pousr]_|hf_|npm_|a[ks]-|sk-|AKIA)[A-Za-z0-9]{16,}`)
	})
	assignments = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w.-]+=\S+`) })
)

// String returns text without terminal controls, and with its secrets and the known values hidden.
func String(text string, known ...string) string {
	text = controls().ReplaceAllString(text, "")
	for _, value := range known {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minKnown {
				text = strings.ReplaceAll(text, line, mask)
			}
		}
	}
	return assignments().ReplaceAllStringFunc(tokens().ReplaceAllString(text, mask), func(pair string) string {
		if name, _, _ := strings.Cut(pair, "="); secretname.Matches(name) {
			return name + "=" + mask
		}
		return pair
	})
}

// A Writer redacts a stream. It is not safe for concurrent use.
type Writer struct {
	dst       io.Writer
	known     []string
	line      []byte
	limited   bool
	room      int
	truncated bool
}

// NewWriter returns a Writer that passes each finished line, redacted, to dst.
func NewWriter(dst io.Writer, known ...string) *Writer { return &Writer{dst: dst, known: known} }

// NewLimitedWriter is like NewWriter, but cuts the redacted text at limit bytes and marks the cut.
func NewLimitedWriter(dst io.Writer, limit int, known ...string) *Writer {
	return &Writer{dst: dst, known: known, limited: true, room: max(limit, 0)}
}

// Write redacts p, holding back an unfinished line.
func (w *Writer) Write(p []byte) (int, error) {
	if w.truncated {
		return len(p), nil
	}
	w.line = append(w.line, p...)
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		return len(p), w.flush(len(w.line) - len(p) + i + 1)
	}
	return len(p), nil
}

// Close writes what was held back. It does not close the destination.
func (w *Writer) Close() error { return w.flush(len(w.line)) }

// Truncated reports whether output was dropped at the limit.
func (w *Writer) Truncated() bool { return w.truncated }

func (w *Writer) flush(n int) error {
	if n == 0 || w.truncated {
		return nil
	}
	text := String(string(w.line[:n]), w.known...)
	w.line = append(w.line[:0], w.line[n:]...)
	if w.limited && len(text) > w.room {
		for w.room > 0 && !utf8.RuneStart(text[w.room]) {
			w.room--
		}
		text, w.truncated = text[:w.room]+cutMarker, true
	}
	w.room -= len(text)
	_, err := io.WriteString(w.dst, text)
	return err
}
