package redact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/spelling"
)

// A span is where a secret lies in a line.
type span struct{ start, end int }

// A lineState is what one line leaves open for the next.
type lineState struct {
	keyLines     int       // lines without key material that an open private key still outlasts
	afterKeyBody bool      // the line held key material
	keyEnded     bool      // the line closed a private key
	prefix       string    // what came before the secret's name, which a logger may repeat on each line
	blockIndent  int       // lines indented this far belong to a secret YAML block
	openQuote    string    // what will close a secret's quotes
	quoteLines   int       // lines that those quotes may still span
	awaited      threshold // the line ended where a value was due
	pair         threshold // the line named a secret whose "value" field is still to come
	pairLines    int       // lines within which that field must come
	netrcLines   int       // lines that may still belong to a netrc entry
	knownNext    int       // the piece of a known value that is due next, or 0
	wrapped      string    // the end of a line of base64, which the next may continue
	manifest     manifest
}

// A scanner finds the secrets in one line at a time.
type scanner struct {
	index      *index
	known      []piece
	encoded    *spelling.Encoded // nil if no value is known
	prev, next lineState
	line       string
	spans      []span
	keyScanned int // how far the line has been searched for key material
	nesting    int // how many strings the line is inside
	inner      *unwrapper
}

// scan returns the secrets in line, in order and apart. The result lasts until the next call.
func (s *scanner) scan(line string) []span {
	s.line = line
	s.spans = s.spans[:0]
	s.keyScanned = 0
	if s.prev != (lineState{}) {
		s.continueKey()
		s.continueValue()
	}
	if s.prev.manifest.open {
		s.continueManifest()
	}
	s.findKnown()
	if at := s.index.next(line, 0); at < len(line) {
		s.applyRules(at)
		s.scanEscaped()
	}
	return s.mergeSpans()
}

// applyRules runs the rule of each anchor in the line, starting with the one at first.
func (s *scanner) applyRules(first int) {
	var resume [maxRules]int32
	line, index := s.line, s.index
	for at := first; at < len(line); at = index.next(line, at+1) {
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
	if end-start <= len(mask) {
		around := s.line[max(0, end-len(mask)):min(start+len(mask), len(s.line))]
		if strings.Contains(around, mask) {
			return
		}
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
