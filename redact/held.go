package redact

import "strings"

// maxHeld bounds the bytes that wait to learn whether they end a private key.
const maxHeld = 32 << 10

// heldLines holds lines that look like the body of a key although no BEGIN line came before, as when
// tail has cut it off. Only the line after them tells a private key from any other base64.
type heldLines struct {
	lines []byte
	short int // how many of them are less than full width
}

// pass appends line to out, or holds it. text is the line without its line break.
func (h *heldLines) pass(out []byte, line, text string, endsKey bool) []byte {
	if endsKey {
		for held := range strings.Lines(string(h.lines)) {
			end := len(trimLineBreak(held))
			out = appendMasked(out, held, []span{{skipBack(held, end, base64Text), end}}, 0, len(held))
		}
		h.lines = h.lines[:0]
	}
	switch {
	case endsKey, len(h.lines) > maxHeld:
	case mayBeKeyLine(text):
		h.lines = append(h.lines, line...)
		return out
	case len(h.lines) > 0 && h.short < 2 && isKeyTail(lastRun(text)): // the last line, and PGP's checksum
		h.lines = append(h.lines, line...)
		h.short++
		return out
	}
	return append(h.release(out), line...)
}

// mayBeKeyLine accepts a line that is all key material, or ends with as much as PEM, OpenSSH or PGP put on one.
func mayBeKeyLine(line string) bool {
	if len(line) < 16 || !only(line[len(line)-16:], base64Text) {
		return false
	}
	run := lastRun(line)
	n := len(run)
	fullWidth := n == 64 || n == 70 || n == 76
	addedInDiff := n == 65 && run[0] == '+'
	alone := n < 76 && only(line[:len(line)-n], blank)
	return (fullWidth || addedInDiff || alone) && isKeyBody(run)
}

func lastRun(line string) string { return line[skipBack(line, len(line), base64Text):] }

// release appends the held lines to out as they came.
func (h *heldLines) release(out []byte) []byte {
	out = append(out, h.lines...)
	h.lines = h.lines[:0]
	h.short = 0
	return out
}
