package redact

import (
	"io"
	"io/fs"
	"slices"
	"unicode/utf8"
	"unsafe"
)

const (
	cutMarker = "\n[output truncated]\n"
	// batch bounds how much of one large Write is in memory at a time.
	batch = 16 << 10
)

// A Writer redacts a stream, in bounded memory. It is not safe for concurrent use.
//
// A line reaches the destination during the Write that finishes it. The exception is a line that could
// be part of a private key whose first line was cut off: it waits for the line that settles the matter.
type Writer struct {
	dst       io.Writer
	known     []string
	stream    *stream // nil before the first byte, and after the last that matters
	limited   bool
	room      int // bytes that a limited Writer may still pass on
	truncated bool
	closed    bool
	err       error // the destination's first error
}

// NewWriter returns a Writer that passes text on to dst as [String] would return it.
// The caller must call Close, or the end of the text may be lost.
func NewWriter(dst io.Writer, known ...string) *Writer {
	return &Writer{dst: dst, known: slices.Clone(known)}
}

// NewLimitedWriter is like [NewWriter], but passes on at most limit bytes of redacted text, ending on a
// whole character. If there is more, it adds the line "[output truncated]" and then accepts and discards
// the rest, so that the source is never blocked.
func NewLimitedWriter(dst io.Writer, limit int, known ...string) *Writer {
	w := NewWriter(dst, known...)
	w.limited = true
	w.room = max(limit, 0)
	return w
}

// Write redacts p. It fails only if the destination has failed or the Writer is closed.
func (w *Writer) Write(p []byte) (int, error) {
	if w.closed {
		return 0, fs.ErrClosed
	}
	for done := 0; done < len(p) && !w.truncated && w.err == nil; {
		if w.stream == nil {
			w.stream = newStream(w.known)
		}
		n := min(batch, len(p)-done)
		// The stream keeps no part of this view. A copy would about double the work, in garbage collection.
		w.stream.write(unsafe.String(&p[done], n))
		done += n
		if done == len(p) || len(w.stream.out) >= 4*batch {
			w.flush()
		}
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

// Close writes whatever was held back. It does not close the destination, and may be called twice.
func (w *Writer) Close() error {
	if w.stream != nil && w.err == nil {
		w.stream.finish()
		w.flush()
	}
	w.stream = nil
	w.closed = true
	return w.err
}

// Truncated reports whether text was dropped at the limit. The answer is final after Close.
func (w *Writer) Truncated() bool { return w.truncated }

func (w *Writer) flush() {
	out := w.stream.out
	w.stream.out = out[:0]
	if len(out) == 0 {
		return
	}
	if w.limited {
		if len(out) > w.room {
			for w.room > 0 && !utf8.RuneStart(out[w.room]) {
				w.room--
			}
			out = append(out[:w.room], cutMarker...)
			w.stream = nil
			w.truncated = true
		}
		w.room -= len(out)
	}
	n, err := w.dst.Write(out)
	if err == nil && n < len(out) {
		err = io.ErrShortWrite
	}
	w.err = err
}
