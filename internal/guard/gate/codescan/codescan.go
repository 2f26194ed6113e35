// Package codescan reads the tokens of a Python or JavaScript program for what it could do beyond computing.
//
// It follows names, not values: it sees through comments, strings and import aliases, but not through data flow.
package codescan

import (
	"slices"
	"strings"
)

// A Use is what a program does with a file.
type Use int

// The uses.
const (
	Looks Use = iota + 1
	Reads
	Replaces // or unlinks
	Writes
	Removes
)

// A File is a path that the program spells out. A leading ~ is the home folder.
type File struct {
	Path string
	Use  Use
}

// Findings are what a program's text shows.
type Findings struct {
	Spawns, Evaluates, Reflects, Connects bool
	Sockets                               bool // raw ones
	UnknownPath                           bool // it opens a path that it computes
	Unreadable                            bool
	Variables                             []string // of the environment; an empty name is all of it
	Files                                 []File
	// Statements are its strings, if it hands any to a database. DropsData says that it calls a method that does so.
	Statements []string
	DropsData  bool
}

// A language is the names that matter in one. A dotted name covers all that is below it.
type language struct {
	spawns, evaluates, reflects, connects, sockets string
	// anywhere are attributes that reflect, whatever they are taken from.
	anywhere     string
	environment  string // objects that hold it
	getters      string // functions that read one variable
	home         string
	bare         string // modules that can reach anything once they are handed around whole
	files        map[Use]string
	implies      map[string]string // the file that a name reads without being told to
	pathBuilders string            // functions that join their arguments into a path
}

func covers(list, name string) bool {
	if module, _, _ := strings.Cut(name, "."); !strings.Contains(list, module) { // only for speed
		return false
	}
	for entry := range strings.FieldsSeq(list) {
		if prefix, wild := strings.CutSuffix(entry, "*"); wild && strings.HasPrefix(name, prefix) {
			return true
		}
		if rest, ok := strings.CutPrefix(name, entry); ok && (rest == "" || rest[0] == '.') {
			return true
		}
	}
	return false
}

func isOneOf(list, name string) bool {
	// The first test is only for speed.
	return strings.Contains(list, name) && slices.Contains(strings.Fields(list), name)
}

// A scan is one pass over a program's tokens.
type scan struct {
	Findings
	*language
	tokens    []token
	aliases   map[string]string // a local name for a dotted one
	constants map[string]int    // where the value of a name starts, if it is bound just once

	importsPathlib bool
}

func newScan(lang *language, tokens []token, readable bool) *scan {
	s := &scan{language: lang, tokens: tokens, aliases: map[string]string{}, constants: map[string]int{}}
	s.Unreadable = !readable
	for i, t := range tokens {
		if t.kind != name || s.is(i-1, ".") {
			continue
		}
		// Only a name that is assigned once, and otherwise only passed or called on, is a constant.
		_, seen := s.constants[t.text]
		if s.is(i+1, "=") && !seen && !s.is(i-1, "(") && !s.is(i-1, ",") {
			s.constants[t.text] = i + 2
		} else if !seen || (!s.is(i+1, ".") && !s.isFirstArgument(i)) {
			s.constants[t.text] = -1
		}
	}
	return s
}

func (s *scan) isFirstArgument(i int) bool {
	isCall := s.is(i-1, "(") && s.at(i-2).kind == name && !isOneOf("for as function catch", s.at(i-2).text)
	isParameter := s.is(i-3, "def") || s.is(i-3, "function") || s.is(i+2, "=>")
	return isCall && !isParameter && (s.is(i+1, ")") || s.is(i+1, ","))
}

func (s *scan) at(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{kind: symbol, text: "\n"}
	}
	return s.tokens[i]
}

func (s *scan) is(i int, text string) bool { return s.at(i).kind != literal && s.at(i).text == text }

// dotted reads a.b["c"] from i, with aliases replaced, and returns the index after it.
func (s *scan) dotted(i int) (full string, next int) {
	full = s.at(i).text
	if real, ok := s.aliases[full]; ok {
		full = real
	}
	return s.members(full, i+1)
}

func (s *scan) members(full string, i int) (_ string, next int) {
	for range 32 {
		switch {
		case s.is(i, ".") && s.at(i+1).kind == name:
			full, i = full+"."+s.at(i+1).text, i+2
		case s.is(i, "[") && s.at(i+1).kind == literal && s.is(i+2, "]"):
			full, i = full+"."+s.at(i+1).text, i+3
		default:
			return full, i
		}
	}
	return full, i
}

// named notes what access to this name alone allows.
func (s *scan) named(full string) {
	s.Spawns = s.Spawns || covers(s.spawns, full)
	s.Evaluates = s.Evaluates || covers(s.evaluates, full)
	s.Reflects = s.Reflects || covers(s.reflects, full)
	s.Sockets = s.Sockets || covers(s.sockets, full)
	s.Connects = s.Connects || s.Sockets || covers(s.connects, full)
}

// used notes a use of a name, which ends before the token at next.
func (s *scan) used(full string, next int) {
	s.named(full)
	s.Reflects = s.Reflects || isOneOf(s.bare, full)
	if file, ok := s.implies[full]; ok {
		s.file(file, Reads, true)
	}
	switch {
	case covers(s.environment, full), covers(s.getters, full):
		s.variable(full, next)
	case covers(s.home, full):
		s.Files = append(s.Files, File{"~", Looks})
	}
	for use := Looks; use <= Removes; use++ {
		if covers(s.files[use], full) {
			s.opened(full, use, next)
			break
		}
	}
}

func (s *scan) variable(full string, next int) {
	var members string
	for object := range strings.FieldsSeq(s.environment) {
		if rest, ok := strings.CutPrefix(full, object+"."); ok {
			members = rest
		}
	}
	name, _, chained := strings.Cut(members, ".")
	switch {
	case s.is(next, "=") && name != "": // it is set, not read
		return
	case chained || !s.is(next, "("):
	case s.at(next+1).kind == literal && (s.is(next+2, ")") || s.is(next+2, ",")):
		name = s.at(next + 1).text
	default:
		name = ""
	}
	s.Variables = append(s.Variables, name)
}

const (
	runsStatements = "execute executescript executemany exec_driver_sql exec query run prepare raw sql unsafe " +
		"$executeRaw $executeRawUnsafe $queryRawUnsafe"
	dropsData = "drop_all dropDatabase drop_database dropCollection drop_collection dropTable dropTableIfExists " +
		"flushall flushAll flushdb flushDb"
)

// statements looks at the methods that are called. A statement may reach one through any name, so all strings count.
func (s *scan) statements() {
	runs := false
	for i, t := range s.tokens {
		if t.kind == name && s.is(i-1, ".") {
			runs = runs || isOneOf(runsStatements, t.text)
			s.DropsData = s.DropsData || isOneOf(dropsData, t.text)
		}
	}
	for _, t := range s.tokens {
		if runs && t.kind == literal && startsStatement(t.text) {
			s.Statements = append(s.Statements, t.text)
		}
	}
}

func startsStatement(text string) bool {
	for first := range strings.FieldsSeq(text) {
		const verbs = "select insert update delete drop truncate alter create grant revoke with begin pragma set -- /*"
		return isOneOf(verbs, strings.ToLower(strings.TrimSuffix(first, ";")))
	}
	return false
}
