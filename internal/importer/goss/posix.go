package goss

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// maxRepeat is the largest count that every grep takes.
const maxRepeat = 255

// toPOSIX writes one of Go's patterns for grep -E, if it can be said there.
func toPOSIX(pattern string) (posix string, ok bool) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return "", false
	}
	w := posixWriter{ok: true}
	if posix = w.whole(tree); posix == "" {
		posix = "^"
	}
	return posix, w.ok
}

type posixWriter struct{ ok bool }

// whole also takes a \b that starts or ends the pattern. Only there can a character stand in for it.
func (w *posixWriter) whole(tree *syntax.Regexp) string {
	if tree.Op != syntax.OpConcat {
		return w.write(tree)
	}
	parts := tree.Sub
	var before, after string
	if next := parts[1]; parts[0].Op == syntax.OpWordBoundary && isWordAt(next, 0) {
		before = "(^|[^0-9A-Z_a-z])"
		parts = parts[1:]
	}
	if n := len(parts); parts[n-1].Op == syntax.OpWordBoundary && isWordAt(parts[n-2], len(parts[n-2].Rune)-1) {
		after = "([^0-9A-Z_a-z]|$)"
		parts = parts[:n-1]
	}
	return before + w.join(parts) + after
}

func isWordAt(tree *syntax.Regexp, i int) bool {
	return tree.Op == syntax.OpLiteral && syntax.IsWordChar(tree.Rune[i])
}

func (w *posixWriter) join(parts []*syntax.Regexp) (text string) {
	for _, part := range parts {
		text += w.write(part)
	}
	return text
}

func (w *posixWriter) write(tree *syntax.Regexp) string {
	switch tree.Op {
	case syntax.OpEmptyMatch:
		return ""
	case syntax.OpLiteral:
		return w.literal(tree)
	case syntax.OpCharClass:
		return w.class(tree.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "."
	case syntax.OpBeginLine, syntax.OpBeginText:
		return "^"
	case syntax.OpEndLine, syntax.OpEndText:
		return "\r?$" // goss drops the carriage return that ends a line, and grep keeps it
	case syntax.OpCapture:
		return w.write(tree.Sub[0])
	case syntax.OpConcat:
		return w.join(tree.Sub)
	case syntax.OpAlternate:
		return w.alternatives(tree.Sub)
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return w.repeat(tree)
	}
	w.ok = false
	return ""
}

func (w *posixWriter) literal(tree *syntax.Regexp) (text string) {
	for _, r := range tree.Rune {
		folds := tree.Flags&syntax.FoldCase != 0 && unicode.SimpleFold(r) != r
		switch {
		case r == '\n', r == 0:
			w.ok = false
		case folds && r <= unicode.MaxASCII:
			text += fmt.Sprintf("[%c%c]", unicode.ToUpper(r), unicode.ToLower(r))
		case folds:
			text += fmt.Sprintf("(%c|%c)", unicode.ToUpper(r), unicode.ToLower(r))
		case strings.ContainsRune(`\.[()*+?{|^$`, r):
			text += `\` + string(r)
		default:
			text += string(r)
		}
	}
	return text
}

// alternatives has no empty one, which POSIX leaves undefined.
func (w *posixWriter) alternatives(trees []*syntax.Regexp) string {
	var texts []string
	var optional string
	for _, tree := range trees {
		if text := w.write(tree); text != "" {
			texts = append(texts, text)
		} else {
			optional = "?"
		}
	}
	if texts == nil {
		return ""
	}
	return "(" + strings.Join(texts, "|") + ")" + optional
}

// repeat passes over laziness, which changes what a pattern matches, but not whether it does.
func (w *posixWriter) repeat(tree *syntax.Regexp) string {
	inner := tree.Sub[0]
	text := w.write(inner)
	isAtom := inner.Op == syntax.OpCharClass || text == "." || (inner.Op == syntax.OpLiteral && len(text) == 1)
	if text == "" {
		return ""
	}
	if !isAtom {
		text = "(" + text + ")"
	}
	switch {
	case tree.Op == syntax.OpStar:
		return text + "*"
	case tree.Op == syntax.OpPlus:
		return text + "+"
	case tree.Op == syntax.OpQuest:
		return text + "?"
	case max(tree.Min, tree.Max) > maxRepeat:
		w.ok = false
	case tree.Max < 0:
		return fmt.Sprintf("%s{%d,}", text, tree.Min)
	}
	return fmt.Sprintf("%s{%d,%d}", text, tree.Min, tree.Max)
}

// class takes pairs of a first and a last character. grep reads bytes, so beyond ASCII it takes all or none.
func (w *posixWriter) class(ranges []rune) string {
	const beyondASCII = unicode.MaxRune - unicode.MaxASCII
	const foldedIntoASCII = "\u017f\u212a" // with the flag i, s and k bring these along
	var isMember [unicode.MaxASCII + 1]bool
	var others rune
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= min(pair[1], unicode.MaxASCII); r++ {
			isMember[r] = true
		}
		if pair[0] != pair[1] || !strings.ContainsRune(foldedIntoASCII, pair[0]) {
			others += max(0, pair[1]-max(pair[0], unicode.MaxASCII+1)+1)
		}
	}
	negated := others >= beyondASCII-2
	var listed string
	for r, member := range isMember {
		if member != negated && r != '\n' {
			listed += string(rune(r))
		}
	}
	if negated && listed == "" {
		return "."
	}
	if listed == "" || listed[0] == 0 || (others > 0 && !negated) {
		w.ok = false
	}
	return bracket(listed, negated)
}

// bracket puts each character that is special in brackets where it is not.
func bracket(listed string, negated bool) string {
	take := func(chars, written string) string {
		for _, c := range chars {
			if !strings.ContainsRune(listed, c) {
				return ""
			}
		}
		listed = strings.Map(func(r rune) rune {
			if strings.ContainsRune(chars, r) {
				return -1
			}
			return r
		}, listed)
		return written
	}
	first := take("]", "]") + take("\t\f\r ", "[:space:]")
	caret, dash := take("^", "^"), take("-", "-")
	middle := strings.NewReplacer(`\`, `\\`,
		"0123456789", "0-9", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "A-Z", "abcdefghijklmnopqrstuvwxyz", "a-z").Replace(listed)
	switch {
	case negated:
		return "[^" + first + middle + caret + dash + "]"
	case first+middle+dash == "":
		return `\^`
	case first+middle == "":
		return "[" + dash + caret + "]"
	}
	return "[" + first + middle + caret + dash + "]"
}
