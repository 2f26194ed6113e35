package codescan

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

type kind int

const (
	symbol  kind = iota
	name         // or a number
	literal      // a string whose value is its text
	other        // a pattern, or a string that is computed
)

type token struct {
	kind kind
	text string
}

const maxNesting = 100

// A lexer splits source into tokens. Code inside a formatted string follows that string's token.
type lexer struct {
	source string
	python bool
	tokens []token
	depth  int
	failed bool

	conditions []bool // for each open bracket of JavaScript, whether it follows a keyword such as if
	closedTest bool   // the last one that closed did
}

func tokenize(source string, python bool) (tokens []token, readable bool) {
	ends := []string{"\r\n", "\n", "\r", "\n"}
	if !python {
		ends = append(ends, "\u2028", "\n", "\u2029", "\n")
	}
	l := &lexer{source: strings.NewReplacer(ends...).Replace(strings.TrimPrefix(source, "\ufeff")), python: python}
	l.code(false)
	return l.tokens, !l.failed
}

func (l *lexer) emit(k kind, text string) { l.tokens = append(l.tokens, token{k, text}) }

func (l *lexer) skip(prefix string) (ok bool) {
	l.source, ok = strings.CutPrefix(l.source, prefix)
	return ok
}

func (l *lexer) fail() { l.source, l.failed = "", true }

func isNameByte(c byte) bool {
	isDigit := c >= '0' && c <= '9'
	isLetter := c|0x20 >= 'a' && c|0x20 <= 'z'
	return isLetter || isDigit || c == '_' || c == '$'
}

// code reads to the end, or to the brace that closes a field of a formatted string.
func (l *lexer) code(inField bool) {
	l.depth++
	if l.depth > maxNesting {
		l.fail()
	}
	defer func() { l.depth-- }()
	for open := 0; l.source != ""; {
		switch c := l.source[0]; {
		case c == ' ', c == '\t', c == '\f', c == '\n' && (open > 0 || !l.python):
			l.source = l.source[1:]
		case l.python && l.skip("\\\n"):
		case l.python && c == '#' && !inField,
			!l.python && l.skip("//"),
			!l.python && len(l.tokens) == 0 && l.skip("#!"):
			l.source = strings.TrimLeftFunc(l.source, func(r rune) bool { return r != '\n' })
		case !l.python && l.skip("/*"):
			_, l.source, _ = strings.Cut(l.source, "*/")
		case c == '"' || c == '\'' || c == '`':
			l.quoted(false, c == '`')
		case isNameByte(c):
			l.word()
		case c == '\\', c >= utf8.RuneSelf, c < ' ' && c != '\n', !l.python && l.skip("<!--"):
			l.fail() // an escaped or look-alike name can be any name
		case c == '/' && !l.python:
			l.slash()
		case c == ':' && inField && open == 0 && l.python:
			l.formatSpec()
			return
		case c == '}' && inField && open == 0:
			l.source = l.source[1:]
			return
		default:
			open += strings.Count("([{", string(c)) - strings.Count(")]}", string(c))
			l.symbol()
		}
	}
	l.failed = l.failed || inField
}

// formatSpec reads what follows the colon in a field, where a quote is only a character.
func (l *lexer) formatSpec() {
	for !l.skip("}") {
		if l.skip("{") {
			l.emit(symbol, ";")
			l.code(true)
		} else if l.source == "" {
			l.fail()
			return
		} else {
			l.source = l.source[1:]
		}
	}
}

func (l *lexer) symbol() {
	switch open := len(l.conditions); {
	case l.source[0] == '(':
		l.conditions = append(l.conditions, l.followsKeyword("if while for with"))
	case l.source[0] == ')' && open > 0:
		l.closedTest, l.conditions = l.conditions[open-1], l.conditions[:open-1]
	}
	if l.skip("?.") {
		if !strings.HasPrefix(l.source, "[") && !strings.HasPrefix(l.source, "(") {
			l.emit(symbol, ".")
		}
		return
	}
	for _, long := range []string{"...", "===", "!==", "==", "!=", "<=", ">=", "=>", "++", "--"} {
		if l.skip(long) {
			l.emit(symbol, long)
			return
		}
	}
	l.emit(symbol, l.source[:1])
	l.source = l.source[1:]
}

func (l *lexer) word() {
	end := 0
	for end < len(l.source) && isNameByte(l.source[end]) {
		end++
	}
	text, prefix := l.source[:end], strings.ToLower(l.source[:min(end, 3)])
	l.source = l.source[end:]
	quoteFollows := l.source != "" && (l.source[0] == '"' || l.source[0] == '\'')
	if l.python && quoteFollows && isOneOf("r b u f t rb br rf fr rt tr", prefix) {
		l.quoted(strings.Contains(prefix, "r"), strings.ContainsAny(prefix, "ft"))
		return
	}
	l.emit(name, text)
}

// last is the token n from the end. The start of the source counts as the end of a statement.
func (l *lexer) last(n int) token {
	if n > len(l.tokens) {
		return token{symbol, ";"}
	}
	return l.tokens[len(l.tokens)-n]
}

func (l *lexer) followsKeyword(keywords string) bool {
	return l.last(1).kind == name && isOneOf(keywords, l.last(1).text) && l.last(2) != token{symbol, "."}
}

// slash tells a pattern from a division. Taking one for the other would take code for text.
func (l *lexer) slash() {
	switch last := l.last(1); {
	case last == token{symbol, "}"}: // only a parser knows whether that ended a block or an object
		l.fail()
	case last == token{symbol, ")"} && l.closedTest,
		last.kind == symbol && !isOneOf(") ] ++ --", last.text),
		l.followsKeyword("return typeof instanceof case in of void delete throw do else yield await"):
		l.pattern()
	default:
		l.symbol()
	}
}

func (l *lexer) pattern() {
	inClass := false
	for i := 1; i < len(l.source) && l.source[i] != '\n'; i++ {
		switch c := l.source[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case c == '/' && !inClass:
			l.source = strings.TrimLeft(l.source[i+1:], "dgimsuvy")
			l.emit(other, "")
			return
		}
	}
	l.fail()
}

func (l *lexer) quoted(raw, formatted bool) {
	quote, opener := l.source[:1], "${"
	if l.python {
		opener = "{"
		if triple := strings.Repeat(quote, 3); strings.HasPrefix(l.source, triple) {
			quote = triple
		}
	}
	l.skip(quote)
	at := len(l.tokens)
	l.emit(literal, "")
	var text strings.Builder
	for !l.skip(quote) {
		switch {
		case l.source == "", l.source[0] == '\n' && len(quote) == 1 && quote != "`":
			l.fail()
			return
		case formatted && l.python && l.skip("{{"):
			text.WriteByte('{')
		case formatted && l.skip(opener):
			l.tokens[at].kind = other
			l.emit(symbol, ";")
			l.code(true)
			l.emit(symbol, ";")
		case l.source[0] == '\\' && len(l.source) > 1 && !(l.python && l.source[1] == '{'):
			r, _, rest, err := strconv.UnquoteChar(l.source, quote[0])
			if raw || err != nil {
				if !raw && strings.Contains("uxNU01234567\n", l.source[1:2]) {
					l.tokens[at].kind = other
				}
				text.WriteString(l.source[:2])
				rest = l.source[2:]
			} else {
				text.WriteRune(r)
			}
			l.source = rest
		default:
			text.WriteByte(l.source[0])
			l.source = l.source[1:]
		}
	}
	l.tokens[at].text = text.String()
}
