package redact

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
)

func TestLimitCutsAfterRedacting(t *testing.T) {
	text, whole := draw(seeded(1), "é ‹ghp_«a36»› 世界\nend")
	for limit := range len(whole) + 2 {
		var out bytes.Buffer
		w := NewLimitedWriter(&out, limit)
		if n, err := io.WriteString(w, text); n != len(text) || err != nil || w.Close() != nil {
			t.Fatalf("limit %d: wrote %d, %v", limit, n, err)
		}
		want := whole
		if limit < len(whole) {
			want = strings.ToValidUTF8(whole[:limit], "") + cutMarker
		}
		if out.String() != want || w.Truncated() != (want != whole) {
			t.Errorf("limit %d: got %q, truncated %v; want %q", limit, out.String(), w.Truncated(), want)
		}
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWriterKeepsTheDestinationsError(t *testing.T) {
	w := NewWriter(brokenWriter{})
	_, first := io.WriteString(w, "one\n")
	_, second := io.WriteString(w, "two")
	for _, err := range []error{first, second, w.Close()} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAClosedWriterRefusesMore(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out)
	io.WriteString(w, "last")
	if err := errors.Join(w.Close(), w.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(w, "more\n"); !errors.Is(err, fs.ErrClosed) || out.String() != "last" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
