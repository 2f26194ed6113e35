package redact

import (
	"strings"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/spelling"
)

const (
	// window is the most of one line that is buffered before some of it must go out.
	window = 64 << 10
	// margin is how far the rules can see to either side of a cut in a longer line.
	margin = 8 << 10
	// maxPasses bounds how often a line is scanned again because hiding one secret exposed another.
	maxPasses = 6
)

// A stream turns input, in pieces of any size, into redacted lines. Every decision depends on
// positions in the text and none on where a piece ended, so any split gives the same output.
type stream struct {
	scanner
	raw      []byte // the unfinished line, as it came
	long     []byte // what is kept of a line that outgrew the window, without controls
	longSent int    // how much of long has gone out, and is kept only as context
	held     heldLines
	out      []byte
}

func newStream(known []string) *stream {
	return &stream{scanner: scanner{index: anchorIndex(), known: splitKnown(known), encoded: spelling.EncodedOf(known)}}
}

// write keeps no part of text, which may be a view of a buffer that the caller uses again.
func (s *stream) write(text string) {
	// Places are counted from the end of text, which stays put as its front is consumed.
	afterAnchor := len(text) + 1
	for text != "" {
		if s.isIdle() {
			if afterAnchor > len(text) {
				afterAnchor = len(text) - s.index.next(text, 0)
			}
			copied := s.copyPlainLines(text[:len(text)-afterAnchor])
			text = text[copied:]
		}
		piece := text[:min(len(text), window-len(s.raw))]
		lineBreak := strings.IndexByte(piece, '\n')
		if lineBreak >= 0 {
			piece = piece[:lineBreak+1]
		}
		s.raw = append(s.raw, piece...)
		if lineBreak >= 0 {
			s.addLines(string(s.raw), true)
			s.raw = s.raw[:0]
		} else if len(s.raw) == window {
			rest := s.addLines(string(s.raw), false)
			s.raw = append(s.raw[:0], rest...)
		}
		text = text[len(piece):]
	}
}

// isIdle reports whether a new line starts here, in which only an anchor or a known value can lead to a secret.
func (s *stream) isIdle() bool {
	return len(s.raw)+len(s.long)+len(s.held.lines) == 0 && s.prev == lineState{}
}

// copyPlainLines is a short cut for most of a log. text has no anchor; its lines go out as they are,
// up to the first that needs a scan. It returns how many bytes that was.
func (s *stream) copyPlainLines(text string) (n int) {
	hasKnown := len(s.known) > 0 || s.encoded != nil
	for {
		end := strings.IndexByte(text[n:], '\n')
		if end < 0 || end >= window-1 {
			break
		}
		line := text[n : n+end]
		if byteAt(line, end-1) == '\r' {
			line = line[:end-1]
		}
		if !isPrintableASCII(line) || mayBeKeyLine(line) || (hasKnown && s.touchesKnown(line)) {
			break
		}
		n += end + 1
	}
	s.out = append(s.out, text[:n]...)
	return n
}

func (s *stream) finish() {
	s.addLines(string(s.raw), true)
	if len(s.long) > 0 {
		s.endLine("")
	}
	s.out = s.held.release(s.out)
}

// addLines strips the controls from raw and redacts the result. Unless raw is the end of a line,
// it leaves the last part, which may be half an escape sequence, and returns it.
func (s *stream) addLines(raw string, ends bool) (rest string) {
	if ends && raw != "" && isPrintableASCII(strings.TrimSuffix(raw, "\n")) {
		s.endLine(raw)
		return ""
	}
	text, rest := stripControls(raw, ends)
	for line := range strings.Lines(text) {
		if ends || line[len(line)-1] == '\n' {
			s.endLine(line)
			continue
		}
		s.long = append(s.long, line...)
		if len(s.long) >= window {
			s.flushLongLine()
		}
	}
	return rest
}

// endLine redacts a line, or the last part of a long one, with its line break if it has one.
func (s *stream) endLine(line string) {
	if len(s.long) > 0 {
		line = string(s.long) + line
		s.long = s.long[:0]
	}
	text := trimLineBreak(line)
	s.next = lineState{}
	if s.longSent > 0 {
		s.out = appendMasked(s.out, line, s.scan(text), s.longSent, len(line))
		s.longSent = 0
	} else {
		redacted := s.redactUntilStable(text)
		if redacted != text {
			line = redacted + line[len(text):]
			text = redacted
		}
		s.out = s.held.pass(s.out, line, text, s.next.keyEnded)
	}
	s.prev = s.next
}

// redactUntilStable redacts text until nothing changes, so that redacting the output again changes nothing.
func (s *stream) redactUntilStable(text string) string {
	for range maxPasses {
		spans := s.scan(text)
		if len(spans) == 0 {
			return text
		}
		text = string(appendMasked(make([]byte, 0, len(text)+len(mask)), text, spans, 0, len(text)))
	}
	return mask
}

// flushLongLine sends out the front of a line that has outgrown the window, and keeps the rest with some context.
func (s *stream) flushLongLine() {
	text := string(s.long)
	s.next = lineState{}
	spans := s.scan(text)
	s.prev.keyLines = s.next.keyLines

	cut := runeStart(text, len(text)-margin)
	kept := text[cut:]
	for _, secret := range spans {
		if secret.start < cut && cut <= secret.end {
			// The next scan must find this secret again, so keep both its ends. Its middle is never shown.
			cut = max(secret.start, s.longSent)
			kept = text[cut:]
			if secret.end-cut > 2*margin {
				kept = text[cut:spliceAt(text, cut+margin)] + text[spliceAt(text, secret.end-margin):]
			}
			break
		}
	}
	s.out = s.held.release(s.out)
	s.out = appendMasked(s.out, text, spans, s.longSent, cut)
	context := text[max(0, cut-margin):cut]
	s.long = append(s.long[:0], context...)
	s.long = append(s.long, kept...)
	s.longSent = len(context)
}

func runeStart(text string, i int) int {
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

// spliceAt returns a place near i that parts neither a character nor a backslash from what it escapes.
func spliceAt(text string, i int) int {
	i = runeStart(text, i)
	for limit := i - 16; i > limit && text[i-1] == '\\'; {
		i--
	}
	return i
}

// appendMasked appends text[from:to] to out, with a mask for each of the sorted spans.
func appendMasked(out []byte, text string, spans []span, from, to int) []byte {
	for _, secret := range spans {
		if secret.end > from && max(secret.start, from) < to {
			out = append(out, text[from:max(secret.start, from)]...)
			out = append(out, mask...)
			from = min(secret.end, to)
		}
	}
	return append(out, text[from:to]...)
}

func trimLineBreak(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}
