package sandbox

import (
	"bytes"
	"io"
	"strings"
)

const (
	maxMark      = 32      // bytes after the prefix
	maxComplaint = 4 << 10 // kept of what is said before the supervisor is ready
)

// A markFilter takes the supervisor's marks out of stderr. What comes before
// the first mark is the backend's own, and is kept as its complaint.
type markFilter struct {
	prefix []byte
	out    io.Writer
	onMark func(kind, value string)

	marked    bool
	held      []byte // may be the start of a mark
	complaint []byte
}

func newMarkFilter(label Label, out io.Writer, onMark func(kind, value string)) *markFilter {
	return &markFilter{prefix: []byte("\x1e" + label.String() + " "), out: out, onMark: onMark}
}

func (f *markFilter) Write(data []byte) (int, error) {
	rest := data
	if len(f.held) > 0 {
		rest, f.held = append(f.held, data...), nil
	}
	for from := 0; ; {
		at := bytes.IndexByte(rest[from:], f.prefix[0])
		if at < 0 {
			f.pass(rest)
			return len(data), nil
		}
		at += from
		window := rest[at:min(len(rest), at+len(f.prefix)+maxMark)]
		body, isMark := bytes.CutPrefix(window, f.prefix)
		line, _, whole := bytes.Cut(body, []byte("\n"))
		switch {
		case isMark && whole:
			f.pass(rest[:at])
			f.marked = true
			kind, value, _ := strings.Cut(string(line), " ")
			f.onMark(kind, value)
			rest, from = rest[at+len(f.prefix)+len(line)+1:], 0
		case isMark && len(body) < maxMark, bytes.HasPrefix(f.prefix, window):
			f.pass(rest[:at])
			f.held = bytes.Clone(window)
			return len(data), nil
		default:
			from = at + 1
		}
	}
}

func (f *markFilter) pass(text []byte) {
	if !f.marked {
		f.complaint = append(f.complaint, text[:min(len(text), maxComplaint-len(f.complaint))]...)
	} else if len(text) > 0 {
		f.out.Write(text)
	}
}

func (f *markFilter) flush() {
	f.pass(f.held)
	f.held = nil
}
