package shellscan

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// PipePath is the path of a process substitution.
const PipePath = "/dev/fd/63"

type quoting int

const (
	unquoted quoting = iota
	inDoubleQuotes
	inHereDocument
)

// An expansion turns the parts of one word into fields.
type expansion struct {
	*scanner
	st    *state
	whole bool // no field splitting, as in an assignment

	done    []Word
	current Word
	text    []byte
	started bool
}

// fields expands words as the arguments of a command.
func (s *scanner) fields(words []*syntax.Word, st *state) []Word {
	e := expansion{scanner: s, st: st, done: make([]Word, 0, len(words))}
	for _, word := range words {
		for _, w := range s.braces(word) {
			s.spend(1, 0)
			if s.stopped() {
				return []Word{Unknown()}
			}
			e.parts(w.Parts, unquoted)
			e.endField()
		}
	}
	return e.done
}

// value expands a word as the right side of an assignment.
func (s *scanner) value(word *syntax.Word, st *state) Word {
	if word == nil {
		return Word{}
	}
	e := expansion{scanner: s, st: st, whole: true}
	e.parts(word.Parts, unquoted)
	return Join(e.finish(), " ")
}

func (s *scanner) braces(word *syntax.Word) []*syntax.Word {
	opening := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opening += strings.Count(lit.Value, "{")
		}
	}
	if opening > MaxDepth {
		s.fail(ErrTooDeep)
	}
	if opening == 0 || s.err != nil {
		return []*syntax.Word{word}
	}
	split := &syntax.Word{Parts: slices.Clone(word.Parts)} // SplitBraces edits its argument, and loops come back here
	if !syntax.SplitBraces(split) {
		return []*syntax.Word{word}
	}
	var words []*syntax.Word
	for w, err := range expand.BracesSeq(nil, split) {
		if err != nil {
			s.fail(ErrTooLarge)
			break
		}
		s.spend(1+opening/4, int(word.End().Offset()-word.Pos().Offset()))
		if s.stopped() {
			s.fail(ErrTooLarge)
			break
		}
		words = append(words, w)
	}
	return words
}

func (e *expansion) finish() []Word {
	e.endField()
	return e.done
}

func (e *expansion) endField() {
	if e.started {
		e.current.Text = string(e.text)
		e.done = append(e.done, e.current)
	}
	e.current = Word{}
	e.text = e.text[:0]
	e.started = false
}

func (e *expansion) add(w Word) {
	e.spend(0, len(w.Text))
	if e.stopped() {
		w = Unknown()
	}
	e.text = append(e.text, w.Text...)
	e.current.Glob = e.current.Glob || w.Glob
	e.current.Fetched = e.current.Fetched || w.Fetched
	e.started = true
}

// addExpanded adds the value of a variable or a substitution, which outside quotes is split and globbed.
func (e *expansion) addExpanded(w Word, q quoting) {
	if q != unquoted || e.whole {
		e.add(w)
		return
	}
	if _, changed := e.st.vars["IFS"]; changed {
		e.add(Obscure(w))
		return
	}
	for rest := w.Text; rest != ""; {
		e.spend(1, 0)
		if e.stopped() {
			break
		}
		end := strings.IndexAny(rest, " \t\n")
		if end < 0 {
			end = len(rest)
		}
		if end > 0 {
			e.add(Word{Text: rest[:end], Glob: strings.ContainsAny(rest[:end], "*?["), Fetched: w.Fetched})
		}
		if end < len(rest) {
			e.endField()
			end++
		}
		rest = rest[end:]
	}
	if !w.Bounded() { // it may split into more words than the one that an option takes
		e.endField()
		e.add(Obscure(w))
	}
}

func (e *expansion) parts(parts []syntax.WordPart, q quoting) {
	for i, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text := p.Value
			if q == unquoted && !e.started && (i == 0 || isEmptyLit(parts[i-1])) {
				text = e.tilde(text)
			}
			e.literal(text, q)
		case *syntax.SglQuoted:
			if p.Dollar {
				e.add(Unescape(p.Value))
			} else {
				e.add(Literal(p.Value))
			}
		case *syntax.DblQuoted:
			if len(p.Parts) == 0 {
				e.add(Word{})
			}
			e.parts(p.Parts, inDoubleQuotes)
		case *syntax.ParamExp:
			for i, w := range e.parameter(p, e.st) {
				if i > 0 {
					e.endField()
				}
				e.addExpanded(w, q)
			}
		case *syntax.CmdSubst:
			e.testing = false
			out := e.stmts(p.Stmts, e.st).out
			if p.TempFile || p.ReplyVar { // these run in the current shell
				e.visitor.Opaque(Unknown())
			}
			e.addExpanded(out.With(strings.TrimRight(out.Text, "\n")), q)
		case *syntax.ProcSubst:
			e.add(e.processSubstitution(p))
		case *syntax.ArithmExp:
			if e.arithmetic(p, e.st) != e.st && e.assignsText(p) {
				e.visitor.Opaque(Unknown())
			}
			e.add(Word{Text: Token})
		default:
			e.add(Unknown())
		}
	}
}

// assignsText says whether an arithmetic expansion names a variable that holds more than a number. An assignment
// inside a word is not carried forward, which matters only then.
func (e *expansion) assignsText(p *syntax.ArithmExp) bool {
	for node := range syntax.Preorder(p) {
		if lit, ok := node.(*syntax.Lit); ok {
			if v, set := e.st.vars[lit.Value]; set && !isNumber(v.values) {
				return true
			}
		}
	}
	return false
}

func isEmptyLit(part syntax.WordPart) bool {
	lit, ok := part.(*syntax.Lit)
	return ok && lit.Value == ""
}

func (e *expansion) processSubstitution(p *syntax.ProcSubst) Word {
	e.testing = false
	if p.Op == syntax.CmdOut {
		defer e.withStdin(Obscure(e.stdin))()
	}
	return Word{Text: PipePath, Fetched: e.stmts(p.Stmts, e.st).out.Fetched}
}

// tilde expands a leading ~, also after NAME= as bash does, and returns the rest of text.
func (e *expansion) tilde(text string) string {
	at := strings.IndexByte(text, '~')
	if at < 0 {
		return text
	}
	followsAssignment := at > 0 && text[at-1] == '=' && syntax.ValidName(text[:at-1])
	if at > 0 && !followsAssignment {
		return text
	}
	e.add(Literal(text[:at]))
	end := strings.IndexByte(text[at:], '/')
	if end < 0 {
		end = len(text) - at
	}
	switch user := text[at+1 : at+end]; user {
	case "":
		e.add(Join(e.lookup("HOME", e.st), " "))
	case "+":
		e.add(e.st.dir())
	case "root":
		e.add(Literal("/root"))
	default:
		if syntax.ValidName(user) {
			e.add(Literal("/home/" + user))
		} else {
			e.add(Unknown())
		}
	}
	return text[at+end:]
}

// literal adds source text, removing the backslashes that quote in this context.
func (e *expansion) literal(text string, q quoting) {
	for text != "" {
		plain, rest, escaped := strings.Cut(text, `\`)
		e.add(Word{Text: plain, Glob: q == unquoted && !e.whole && strings.ContainsAny(plain, "*?[") && plain != "["})
		switch {
		case !escaped:
			return
		case rest == "":
			e.add(Literal(`\`))
			return
		case rest[0] == '\n':
		case q == unquoted, strings.IndexByte("$`\\", rest[0]) >= 0, q == inDoubleQuotes && rest[0] == '"':
			e.add(Literal(rest[:1]))
		default:
			e.add(Literal(`\` + rest[:1]))
		}
		text = rest[1:]
	}
}

// Unescape reads the backslash escapes of $'…', printf and echo -e.
func Unescape(text string) Word {
	if !strings.Contains(text, `\`) {
		return Literal(text)
	}
	if strings.Contains(text, `\c`) {
		return Unknown()
	}
	// A fresh Config, because the shared default one is not safe for concurrent use.
	out, _, err := expand.Format(&expand.Config{}, text, nil)
	if err != nil || strings.Contains(out, Token) {
		return Unknown()
	}
	return Literal(out)
}
