package redact

import (
	"encoding/binary"
	"math"
	"strings"
	"sync"
)

// maxRules is the room in a scan for each rule's position.
const maxRules = 192

// An anchor is a piece of text that makes a rule run.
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
	// fourthBytes has a bit for each byte that may come next, which settles most near misses, such as INFO for nfo_.
	fourthBytes [1 << 16]uint16
}

// anchorIndex is built on first use, so a command that redacts nothing pays nothing.
var anchorIndex = sync.OnceValue(func() *index {
	x := &index{buckets: make([][]anchor, 1, 512)}
	for i, r := range rules() {
		for _, text := range r.anchors {
			hash := slotOf(firstThree(text))
			if len(text) > 3 {
				x.fourthBytes[hash] |= bitOf(text[3])
			} else {
				x.fourthBytes[hash] = math.MaxUint16
			}
			slot := &x.slots[hash]
			if *slot == 0 {
				*slot = uint16(len(x.buckets))
				x.buckets = append(x.buckets, nil)
			}
			x.buckets[*slot] = append(x.buckets[*slot], anchor{text, r.exactCase, i, r.find})
		}
	}
	return x
})

// foldCase makes four letters lower case. What it does to other bytes does not matter to a hash.
const foldCase = 0x20202020

func firstThree(text string) uint32 {
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | foldCase
}

// slotOf hashes the low three bytes of word; the multiplier's zero byte shifts the fourth out.
func slotOf(word uint32) uint32 { return word * 0x9e377900 >> 16 }

// bitOf is the same for both cases of a letter.
func bitOf(c byte) uint16 { return 1 << (c & 15) }

// next returns the position of the first anchor from i on, or the end of text.
func (x *index) next(text string, i int) int {
	for ; ; i++ {
		i = x.skipToCandidate(text, i)
		if i+3 > len(text) {
			return len(text)
		}
		if x.startsAnchor(text[i:]) {
			return i
		}
	}
}

// skipToCandidate returns the first position that may start an anchor, or one near the end of text. It is where
// the time goes, so it tries eight positions with one branch.
func (x *index) skipToCandidate(text string, i int) int {
	for fourthBytes := &x.fourthBytes; i+11 <= len(text); i += 8 {
		block := []byte(text[i : i+11])
		at := func(n int) uint16 { return fourthBytes[slotOf(binary.LittleEndian.Uint32(block[n:])|foldCase)] }
		if at(0)|at(1)|at(2)|at(3)|at(4)|at(5)|at(6)|at(7) == 0 {
			continue
		}
		for n := range 8 {
			if at(n)&bitOf(block[n+3]) != 0 {
				return i + n
			}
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
