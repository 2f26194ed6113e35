package redact

import (
	"encoding/binary"
	"strings"
	"sync"
)

// maxRules is the room in a scan for each rule's position.
const maxRules = 192

// An anchor is a piece of text that wakes a rule.
type anchor struct {
	text      string
	exactCase bool
	rule      int
	find      finder
}

func (a *anchor) starts(text string) bool {
	if a.exactCase {
		return strings.HasPrefix(text, a.text)
	}
	return hasPrefixFold(text, a.text)
}

// An index finds anchors by a hash of their first three bytes, so the cost of a line with no secret
// is one table look-up a byte, however many rules there are.
type index struct {
	slots   [1 << 16]uint16 // positions in buckets; 0 is the empty one
	buckets [][]anchor
}

// anchorIndex is built on first use, so a command that redacts nothing pays nothing.
var anchorIndex = sync.OnceValue(func() *index {
	x := &index{buckets: make([][]anchor, 1, 512)}
	for i, r := range rules() {
		for _, text := range r.anchors {
			slot := &x.slots[slotOf(firstThree(text))]
			if *slot == 0 {
				*slot = uint16(len(x.buckets))
				x.buckets = append(x.buckets, nil)
			}
			x.buckets[*slot] = append(x.buckets[*slot], anchor{text, r.exactCase, i, r.find})
		}
	}
	return x
})

// foldCase makes eight letters lower case. What it does to other bytes does not matter to a hash.
const foldCase = 0x2020202020202020

func firstThree(text string) uint64 {
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | foldCase
}

// slotOf hashes the low three bytes of word; the multiplier's zero byte shifts the fourth out.
func slotOf(word uint64) uint32 { return uint32(word) * 0x9e377900 >> 16 }

// next returns the position of the first anchor from i on, or the end of text.
func (x *index) next(text string, i int) int {
	for i+3 <= len(text) {
		i = x.skipEmptySlots(text, i)
		for end := min(i+6, len(text)-2); i < end; i++ {
			if x.slots[slotOf(firstThree(text[i:]))] != 0 && x.startsAnchor(text[i:]) {
				return i
			}
		}
	}
	return len(text)
}

// skipEmptySlots is where the time goes, so it tries six positions with one load and one branch.
func (x *index) skipEmptySlots(text string, i int) int {
	for slots := &x.slots; i+8 <= len(text); i += 6 {
		w := binary.LittleEndian.Uint64([]byte(text[i:i+8])) | foldCase
		if slots[slotOf(w)]|slots[slotOf(w>>8)]|slots[slotOf(w>>16)]|slots[slotOf(w>>24)]|slots[slotOf(w>>32)]|slots[slotOf(w>>40)] != 0 {
			break
		}
	}
	return i
}

// candidates returns the anchors that text may start with.
func (x *index) candidates(text string) []anchor {
	if len(text) < 3 {
		return nil
	}
	return x.buckets[x.slots[slotOf(firstThree(text))]]
}

func (x *index) startsAnchor(text string) bool {
	candidates := x.candidates(text)
	for i := range candidates {
		if candidates[i].starts(text) {
			return true
		}
	}
	return false
}
