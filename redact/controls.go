package redact

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

const (
	escape = 0x1b
	keycap = "\ufe0f\u20e3" // makes an emoji of a digit
	// maxSequence bounds an escape sequence. Of a longer or unfinished one only the opening is removed,
	// so that it cannot swallow the text after it.
	maxSequence = 4 << 10
)

// isPrintableASCII is the test that most lines stop at, so it takes eight bytes at a time.
func isPrintableASCII(text string) bool {
	if len(text) < 8 {
		return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	}
	found := unprintable(text[len(text)-8:])
	for ; len(text) > 32; text = text[32:] {
		found |= unprintable(text[:8]) | unprintable(text[8:16]) | unprintable(text[16:24]) | unprintable(text[24:32])
	}
	for ; len(text) > 8; text = text[8:] {
		found |= unprintable(text[:8])
	}
	return found == 0
}

// unprintable is not zero if any of eight bytes is below ' ' or above '~'.
func unprintable(eight string) uint64 {
	const ones = 0x0101010101010101
	word := binary.LittleEndian.Uint64([]byte(eight))
	return (word | (word - ' '*ones) | (word + ones)) & (0x80 * ones)
}

// stripControls removes whatever could repaint a terminal or sit unseen inside a secret.
// Unless raw ends here, it stops early enough to have seen every sequence whole, and returns the rest.
func stripControls(raw string, ends bool) (text, rest string) {
	stop := len(raw)
	if !ends {
		stop -= maxSequence + 64
	}
	out := make([]byte, 0, len(raw))
	i := 0
	for i < stop {
		c := raw[i]
		switch {
		case ' ' <= c && c <= '~', c == '\n', c == '\t', c == '\r' && byteAt(raw, i+1) == '\n':
			out = append(out, c)
			i++
		case c == escape:
			i += 1 + escapeLen(raw[i+1:])
		case c == 0 || c == '\r':
			out = appendSeparator(out, raw, i)
			i++
		case c < utf8.RuneSelf:
			i++
		default:
			r, size := utf8.DecodeRuneInString(raw[i:])
			i += size
			switch {
			case r == 0x9b: // the one-character form of ESC [
				i += csiLen(raw[i:])
			case size == 1 && c <= 0x9f: // a C1 control as a single byte
			case isInvisible(r):
			case isJoiner(r) && !endsOutsideASCII(out) && !strings.HasPrefix(raw[i-size:], keycap):
			default:
				out = utf8.AppendRune(out, r)
			}
		}
	}
	return string(out), raw[i:]
}

func endsOutsideASCII(text []byte) bool { return len(text) > 0 && text[len(text)-1] >= utf8.RuneSelf }

// appendSeparator deals with a NUL or a lone carriage return at raw[i]. It is dropped like any control,
// unless it plainly parts variables or arguments, as in /proc/PID/environ and /proc/PID/cmdline.
func appendSeparator(out []byte, raw string, i int) []byte {
	if len(out) == 0 {
		return out
	}
	next := raw[i+1 : min(i+64, len(raw))]
	if n := skip(next, 0, upper|digit|underscore); n >= 2 && byteAt(next, n) == '=' && is(next[0], upper) {
		return append(out, '\n')
	}
	if is(out[len(out)-1], alnum) && is(byteAt(next, 0), alnum) && anchorIndex().startsAnchor(next) {
		return append(out, ' ') // glued to the word before it, a token would not be known
	}
	if raw[i] == 0 && i >= 2 && raw[i-2] != 0 && byteAt(next, 1) != 0 { // not UTF-16
		before := raw[max(0, i-64):i]
		start := strings.LastIndexByte(before, 0) + 1
		afterFlag := start > 0 && byteAt(before, start) == '-'
		beforeFlag := byteAt(next, 0) == '-'
		if afterFlag || beforeFlag {
			return append(out, ' ')
		}
	}
	return out
}

// escapeLen returns the length of the sequence that follows an ESC.
func escapeLen(text string) int {
	text = text[:min(len(text), maxSequence)]
	switch c := byteAt(text, 0); {
	case c == '[':
		return 1 + csiLen(text[1:])
	case c == ']' || c == 'P' || c == 'X' || c == '^' || c == '_':
		for i := 1; i < len(text) && text[i] != '\n'; i++ {
			switch {
			case text[i] == '\a':
				return i + 1
			case strings.HasPrefix(text[i:], "\x1b\\"), strings.HasPrefix(text[i:], "\u009c"):
				return i + 2
			case text[i] == escape:
				return finalLen(text)
			}
		}
	case strings.IndexByte("#%()*+", c) >= 0:
		return 1 + finalLen(text[1:])
	}
	return finalLen(text)
}

// csiLen returns the length of the parameters and final byte that follow ESC [.
func csiLen(text string) int {
	i := 0
	for i < min(len(text), 256) && '0' <= text[i] && text[i] <= '?' {
		i++
	}
	c := byteAt(text, i)
	if c == 'm' || c == 'K' {
		return i + 1
	}
	if oneOf(c, " !$") && oneOf(byteAt(text, i+1), "pq") {
		return i + 1 + finalLen(text[i+1:])
	}
	return i + finalLen(text[i:])
}

// finalLen returns 1 if text starts with a byte that ends a sequence. A sequence that was cut short
// must not eat the first letter of a token or a name, for then no rule would know the rest.
func finalLen(text string) int {
	if c := byteAt(text, 0); c < '0' || c > '~' || anchorIndex().startsAnchor(text) {
		return 0
	}
	return 1
}

// isInvisible lists the C1 controls, the bidirectional overrides and the characters with no width.
func isInvisible(r rune) bool {
	switch r {
	case 0xad, 0x180e, 0x200b, 0xfeff: // soft hyphen, vowel separator, zero-width space, byte order mark
		return true
	}
	return r <= 0x9f ||
		between(r, 0x202a, 0x202e) || // bidirectional embeddings and overrides
		between(r, 0x2060, 0x206f) || // invisible operators and bidirectional isolates
		between(r, 0xe0000, 0xe007f) // tags
}

// isJoiner lists the invisible characters that emoji and some scripts need, but ASCII never does.
func isJoiner(r rune) bool {
	return between(r, 0x200c, 0x200f) || // zero-width joiners and direction marks
		r == 0x61c || // Arabic letter mark
		r == 0x34f || // combining grapheme joiner
		between(r, 0xfe00, 0xfe0f) || // variation selectors
		between(r, 0xe0100, 0xe01ef) // more of them
}
