package redact

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// A span is where a secret lies in a line.
type span struct{ start, end int }

// A carry is what one line leaves open for the next.
type carry struct {
	keyPatience  int    // lines without key material that an open private key still outlasts
	afterKeyBody bool   // the line held key material
	keyEnded     bool   // the line closed a private key
	blockIndent  int    // lines indented this far belong to a secret YAML block
	openQuote    string // what will close a secret's quotes
	quoteLines   int    // lines that those quotes may still span
	awaited      demand // the line ended where a value was due
	pair         demand // the line named a secret whose "value" field is still to come
	pairLines    int    // lines within which that field must come
	netrcLines   int    // lines that may still belong to a netrc entry
	knownNext    int    // the piece of a known value that is due next, or 0
}

// A scanner finds the secrets in one line at a time.
type scanner struct {
	known      []piece
	prev, next carry
	line       string
	spans      []span
	keyScanned int // how far the line has been searched for key material
}

// scan returns the secrets in line, in order and apart. The result lasts until the next call.
func (s *scanner) scan(line string) []span {
	s.line, s.spans, s.keyScanned = line, s.spans[:0], 0
	if s.prev != (carry{}) {
		s.continueKey()
		s.continueValue()
	}
	s.findKnown()
	if index := anchorIndex(); index.next(line, 0) < len(line) {
		s.applyRules(index)
	}
	return s.mergeSpans()
}

func (s *scanner) applyRules(index *index) {
	var resume [maxRules]int32
	line := s.line
	for at := index.next(line, 0); at < len(line); at = index.next(line, at+1) {
		for _, a := range index.candidates(line[at:]) {
			if at >= int(resume[a.rule]) && a.starts(line[at:]) {
				resume[a.rule] = int32(a.find(s, at, at+len(a.text)))
			}
		}
	}
}

// hide marks line[start:end] as a secret, unless it is a mask already or lies within one.
func (s *scanner) hide(start, end int) {
	if start >= end {
		return
	}
	if end-start <= len(mask) && strings.Contains(s.line[max(0, end-len(mask)):min(start+len(mask), len(s.line))], mask) {
		return
	}
	s.spans = append(s.spans, span{start, end})
}

func (s *scanner) mergeSpans() []span {
	if len(s.spans) < 2 {
		return s.spans
	}
	slices.SortFunc(s.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := s.spans[:1]
	for _, secret := range s.spans[1:] {
		if last := &merged[len(merged)-1]; secret.start <= last.end {
			last.end = max(last.end, secret.end)
		} else {
			merged = append(merged, secret)
		}
	}
	return merged
}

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

func firstThree(text string) uint32 {
	return uint32(text[0])<<16 | uint32(text[1])<<8 | uint32(text[2])
}

// slotOf hashes the low three bytes of gram, ignoring case.
func slotOf(gram uint32) uint16 { return uint16((gram | 0x202020) * 0x9e377900 >> 16) }

// next returns the first position from i on where an anchor may start, or the end of text.
func (x *index) next(text string, i int) int {
	if i+3 > len(text) {
		return len(text)
	}
	gram := uint32(text[i])<<8 | uint32(text[i+1])
	for j, c := range []byte(text[i+2:]) {
		gram = gram<<8 | uint32(c)
		if x.slots[slotOf(gram)] != 0 {
			return i + j
		}
	}
	return len(text)
}

func (x *index) candidates(text string) []anchor {
	if len(text) < 3 {
		return nil
	}
	return x.buckets[x.slots[slotOf(firstThree(text))]]
}

func startsAnchor(text string) bool {
	return slices.ContainsFunc(anchorIndex().candidates(text), func(a anchor) bool { return a.starts(text) })
}
