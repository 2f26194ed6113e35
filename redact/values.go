package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
)

// maxQuoteLines bounds how far a quote that is never closed can reach.
const maxQuoteLines = 64

// hideValue hides the value of f that starts at start, if it is a secret. It returns how far it read.
func (s *scanner) hideValue(f field, start int) int {
	line := s.line
	if f.demand == notSecret {
		return start
	}
	if f.form == spaced || f.form == loose {
		start = skipTypeName(line, start, &f)
	}
	rest := line[start:]
	switch {
	case rest == "" && f.form == spaced, rest == `\`, rest == "[", rest == "(":
		s.await(f)
		return len(line)
	case f.form == spaced && isBlockHeader(rest):
		if s.await(f); f.demand >= wantUnusual {
			s.next.blockIndent = f.column + 1
		}
		return len(line)
	case byteAt(rest, 0) == '[' && is(byteAt(line, skip(line, start+1, blank)), quote):
		return s.hideList(f, start+1)
	case strings.HasPrefix(rest, `{"value":`):
		end, _ := s.hideValueField(start, f.demand)
		return end
	}
	if body, closer := openingQuote(line, start); closer != "" {
		end := s.hideQuoted(f, body, closer)
		if next, again := openingQuote(line, min(end+len(`" -> `), len(line))); strings.HasPrefix(line[end:], `" -> `) && again != "" {
			return s.hideQuoted(f, next, again) // the old value and the new, in a plan
		}
		return end
	}
	if f.form == inCode {
		return start
	}
	end := bareEnd(f, line, start)
	if f.leads && f.demand >= wantLiteral {
		end = phraseEnd(f, line, start, end)
	}
	if f.form == tight && is(f.before, quote) && !has(f.name, lower) && f.demand == wantAnything {
		end = quotedArgumentEnd(line, start, end, f.before)
	}
	if !f.acceptsBare(line, start, end) {
		// The text may hold another name, as in key=a,token=b, but a long run must not be read again for each.
		return max(start, end-64)
	}
	s.hide(start, end)
	return end
}

// skipTypeName steps over the type in `token: str = "…"` and `var token string = "…"`, or a YAML tag or anchor.
func skipTypeName(line string, start int, f *field) int {
	text := ahead(line, start, 32)
	if tag, _, found := strings.Cut(text, " "); found && (tag == "!!str" || tag == "!!binary" || len(tag) > 1 && tag[0] == '&' && only(tag[1:], lower|underscore|dash)) {
		return start + len(tag) + 1
	}
	name, _, found := strings.Cut(text, " = ")
	if !found || !typeNames.holds(strings.TrimPrefix(name, "&")) {
		return start
	}
	f.form = spaced
	return start + len(name) + len(" = ")
}

func isBlockHeader(rest string) bool {
	header := strings.TrimRight(ahead(rest, 0, 8), " ")
	return len(rest) <= 8 && header != "" && oneOf(header[0], "|>") && strings.Trim(header[1:], "+-123456789") == ""
}

// openingQuote reads a quote at start, and returns where its body starts and what will close it.
// Inside a JSON string the quote has backslashes before it, and so has its closer.
func openingQuote(line string, start int) (body int, closer string) {
	i := start
	if oneOf(byteAt(line, i), "bfru@$N") && oneOf(byteAt(line, i+1), `"'`) { // b"…", $'…'
		start++
		i++
	}
	for i < start+8 && byteAt(line, i) == '\\' {
		i++
	}
	switch rest := line[min(i, len(line)):]; {
	case strings.HasPrefix(rest, `"""`), strings.HasPrefix(rest, "'''"):
		i += 3
	case strings.HasPrefix(rest, "&quot;"), strings.HasPrefix(rest, "&#34;"):
		i += strings.IndexByte(rest, ';') + 1
	case strings.HasPrefix(rest, "%22"):
		i += len("%22")
	case is(byteAt(rest, 0), quote):
		i++
	default:
		return start, ""
	}
	return i, line[start:i]
}

// closingQuote returns the position of closer, or the end of the line.
func closingQuote(line string, i int, closer string) int {
	depth := strings.Count(closer, `\`)
	mark := closer[depth:]
	for start := i; ; {
		n := strings.Index(line[i:], mark)
		if n < 0 {
			return len(line)
		}
		i += n
		slashes := 0
		for i-slashes > start && line[i-slashes-1] == '\\' {
			slashes++
		}
		switch rest := line[i:]; {
		case slashes < depth: // the string around this one has ended
			return i - slashes
		case slashes%(2*depth+2) != depth:
			i++
		case strings.HasPrefix(rest, `'\''`): // a quote inside quotes, as a shell writes it
			i += 4
		case strings.HasPrefix(rest, `'"'"'`):
			i += 5
		case mark == "'" && strings.HasPrefix(rest, "''") && i > start: // and as YAML and SQL do
			i += 2
		default:
			return i - depth
		}
	}
}

func (s *scanner) hideQuoted(f field, start int, closer string) int {
	line := s.line
	end := closingQuote(line, start, closer)
	value := line[start:end]
	if len(closer) == 1 && closesString(line, start-1) {
		return start
	}
	if end == len(line) && f.demand >= wantLiteral && f.form <= spaced && (len(closer) == 3 || value != "") &&
		(f.leads || f.before == ' ' && (!has(f.name, lower) || len(closer) == 3 && strings.HasSuffix(line, "= "+closer))) {
		s.next.openQuote, s.next.quoteLines, s.next.prefix = closer, maxQuoteLines, line[:f.column]
	}
	if !f.acceptsQuoted(value) || closer == "`" && f.form == tight && has(value, blank) {
		return max(start, end-64)
	}
	s.hide(start, end)
	return end
}

// closesString reports whether the quote at i ends the string that the name is in, as in print("Password: ", x).
func closesString(line string, i int) bool {
	next := ahead(line, i+1, 2)
	if next != "" && !oneOf(next[0], " ,;)]}+.") {
		return false
	}
	return i < 256 && (strings.Count(line[:i], line[i:i+1])%2 == 1 || next == "")
}

func (s *scanner) hideList(f field, i int) int {
	for {
		body, closer := openingQuote(s.line, skip(s.line, i, blank|comma))
		if closer == "" {
			return i
		}
		end := closingQuote(s.line, body, closer)
		if f.demand = min(f.demand, wantUnusual); f.acceptsQuoted(s.line[body:end]) {
			s.hide(body, end)
		}
		i = min(end+len(closer), len(s.line))
	}
}

// bareEnd returns the end of an unquoted value. A password may hold any character, so punctuation ends
// it only where the text around shows that the punctuation is syntax.
func bareEnd(f field, line string, start int) int {
	if byteAt(line, start) == '{' && f.before == ';' { // ODBC
		if n := strings.Index(ahead(line, start, 256), "};"); n > 0 {
			return start + n + 1
		}
	}
	if c := byteAt(line, start); c == '<' || c == '(' || c == '[' { // <your token>, (not set)
		text := ahead(line, start, 64)
		if n := 1 + skip(text[1:], 0, letter|blank|dash|underscore); oneOf(byteAt(text, n), ">)]") && has(text[:n], blank) {
			return start + n + 1
		}
	}
	inQuery := f.before == '?' || f.before == '&'
	whole := f.leads && !is(f.before, quote) && (f.form == spaced || !has(f.name, lower))
	inString := !whole && has(behind(line, start, 256), quote)
	i := start
scan:
	for ; i < len(line) && !is(line[i], blank); i++ {
		switch c, next := line[i], byteAt(line, i+1); {
		case is(c, alnum):
		case c == '\\' && next == ' ':
			i++
		case c == '=' && oneOf(next, `"'`) && is(byteAt(line, i+2), alnum) && !inString:
			i = closingQuote(line, i+2, line[i+1:i+2]) - 1
		case whole:
		case c == '?' && f.demand == wantRandom,
			inQuery && oneOf(c, `&#"'<>`),
			oneOf(c, ",;&") && startsField(line, i+1),
			inString && is(c, quote) && !is(next, alnum),
			inString && c == '\\' && (oneOf(next, `"nr`) || strings.HasPrefix(line[i:], `\u0026`)),
			c == '<' && next == '/', c == '%' && strings.HasPrefix(line[i:], "%26") && startsField(line, i+3):
			break scan
		}
	}
	if whole && (f.form == tight || !oneOf(byteAt(line, i-1), ",;")) {
		if byteAt(line, i-1) == ';' && i < len(line) {
			i--
		}
		return max(start, i)
	}
	return trimClosers(line, start, i)
}

// startsField reports whether the text at i is the next name=, name: or "name" of a list.
func startsField(line string, i int) bool {
	text := ahead(line, i, 40)
	n := skip(text, 0, dotted)
	if byteAt(text, n) == ' ' && byteAt(line, i-1) == ';' && n > 0 { // Initial Catalog=
		n = skip(text, n+1, letter)
	}
	return byteAt(text, 0) == '"' || strings.HasPrefix(text, "amp;") ||
		n >= 2 && is(text[0], letter|underscore) && (oneOf(byteAt(text, n), "=:") || hasPrefixFold(text[n:], "%3D"))
}

// trimClosers drops the punctuation at the end of a value that belongs to the text around it.
func trimClosers(line string, start, end int) int {
	for limit := max(start, end-4); end > limit; end-- {
		c := line[end-1]
		if n := strings.IndexByte(")]}>", c); n >= 0 {
			opener := "([{<"[n : n+1]
			if strings.Count(line[start:end], opener) >= strings.Count(line[start:end], line[end-1:end]) ||
				!strings.Contains(behind(line, start, 256), opener) {
				break
			}
		} else if c != ',' && c != ';' {
			break
		}
	}
	return end
}

// quotedArgumentEnd extends a value over the spaces in 'NAME=two words', but not into a command line in quotes.
func quotedArgumentEnd(line string, start, end int, closer byte) int {
	rest, _, closed := strings.Cut(ahead(line, end, 128), string(closer))
	if !closed || !is(byteAt(rest, 0), blank) || strings.ContainsAny(rest, "=/;|") || strings.Contains(rest, " -") ||
		isStandIn(line[start:end]) || !isPlainWord(line[start:end]) && only(rest, lower|blank|dot|dash) && !looksRandom(rest) {
		return end
	}
	return end + len(rest)
}

// phraseEnd extends a value that starts its line over further words, when they are a passphrase
// rather than a command, a comment or the rest of a sentence.
func phraseEnd(f field, line string, start, end int) int {
	if f.form != tight && f.form != spaced || len(line)-end > 256 || end == start {
		return end
	}
	rest, _, _ := strings.Cut(line[end:], " #")
	rest = strings.TrimRight(rest, " \t")
	if !is(byteAt(rest, 0), blank) || strings.ContainsAny(rest, `=:;/(){}[]<>|"'`) || strings.Contains(rest, " -") || strings.Contains(rest, "  ") {
		return end
	}
	first := line[start:end]
	if isStandIn(first) || isCode(first) {
		return end
	}
	for word := range strings.FieldsSeq(rest) {
		if isUnusual(word) && (f.form == spaced || looksRandom(word) || has(word, upper) && has(word, digit)) && !proseWords.holdsWordOf(line[start:]) {
			return end + len(rest)
		}
	}
	if f.demand == wantAnything && only(rest, alnum|blank) && !proseWords.holdsWordOf(line[start:]) && !typeNames.holds(first) &&
		(f.form == spaced || isPlainWord(first) && strings.Count(rest, " ") >= 2) {
		return end + len(rest)
	}
	return end
}

// satisfies applies the demands that depend on the value alone.
func (d demand) satisfies(value string) bool {
	switch d {
	case wantOpaque:
		return isOpaque(value)
	case wantRandom:
		return isRandomToken(value)
	case wantUnusual:
		return len(value) >= 8 && isUnusual(value) && !has(value, blank) && !strings.Contains(value, "://")
	case wantLiteral:
		return len(value) >= 3 && (len(value) >= 6 || has(value, letter))
	}
	return d == wantAnything && value != "0" && value != "1"
}

func (f field) acceptsQuoted(value string) bool {
	if isStandIn(value) || isProse(value) || !f.demand.satisfies(value) {
		return false
	}
	switch {
	case f.form == loose:
		// SQL has PASSWORD 'word'; elsewhere a quoted word after a name is the secret's own name.
		return f.name == "PASSWORD" || isUnusual(value) && !has(value, blank) && (f.demand == wantAnything || isRandomToken(value))
	case f.form == flagged:
		return f.acceptsArgument(value)
	case f.form == inCode:
		return isUnusual(value) && !has(value, blank)
	case f.form == spaced && isWords(value):
		// A constant that holds a name, or a parser's or a model's token.
		return !strings.EqualFold(value, f.name) && !(strings.ContainsAny(value, "_-.") && secretname.Matches(value) && f.demand < wantAnything) &&
			(f.demand == wantAnything || len(value) >= 8 || !isPlainWord(f.name))
	}
	return true
}

// acceptsArgument spares what help texts put after a flag.
func (f field) acceptsArgument(value string) bool {
	word := strings.TrimRight(value, ".,:;)]'`")
	switch {
	case word == "", word[0] == '-' && (len(word) < 16 || !looksRandom(word)), oneOf(word[0], "|>&") && len(word) < 3:
		return false
	case isWords(word):
		return f.demand == wantAnything && has(word, lower) && !proseWords.holds(word) && !typeNames.holds(word) && !secretname.Matches(word)
	}
	return !strings.HasPrefix(word, "id=") && !strings.HasPrefix(word, "[=")
}

func (f field) acceptsBare(line string, start, end int) bool {
	value := line[start:end]
	if f.form == loose {
		value = strings.TrimRight(value, ".:")
	}
	if isStandIn(value) || !f.demand.satisfies(value) {
		return false
	}
	if len(value) > 256 {
		return true
	}
	setting := f.form == tight && !has(f.name, lower) && (f.leads || !oneOf(byteAt(line, end), ",)"))
	if !setting && isCode(line[start:]) || strings.HasPrefix(value, "https://") || strings.HasPrefix(value, "http://") {
		return false
	}
	rest := strings.TrimSpace(ahead(line, end, 64))
	switch f.form {
	case loose:
		if f.demand == wantAnything && (!has(f.name, lower) || passwordNames.holdsSuffixOf(f.name)) {
			return len(value) >= 7 && isUnusual(value) && !strings.ContainsAny(value, `=:/\()[]<>"',`) && !strings.Contains(value, "**") && (looksRandom(value) || !strings.ContainsAny(value, "-_.")) || isRandomToken(value)
		}
		return f.demand >= wantRandom && isRandomToken(value) && !strings.Contains(strings.TrimRight(value, "="), "=") && (f.demand > wantRandom || !only(value, hex|dash))
	case flagged:
		return f.acceptsArgument(value)
	case tight:
		if f.name[0] == '-' && only(value, upper|underscore|dash) { // --password=PASSWORD
			return false
		}
		isArgument := oneOf(byteAt(rest, 0), ",)") && isWords(value) && !setting
		return !isArgument || f.demand == wantAnything && isPlainWord(value) && !passwordNames.holdsSuffixOf(value) && !typeNames.holds(value) && len(value) > 4 && value != f.name
	}
	return f.acceptsSpaced(behind(line, start, 128), value, rest)
}

// acceptsSpaced judges name: value and name = value, which are as common in prose and programs as in settings.
func (f field) acceptsSpaced(before, value, rest string) bool {
	if has(value, blank) { // phraseEnd has judged it
		return !oneOf(value[0], "<([")
	}
	word := strings.TrimRight(strings.TrimLeft(value, "&*!"), ".,:;!?")
	switch {
	case only(word, digit|dot|dash) || isHexNumber(word):
		return len(word) >= 4 && only(word, digit) && (rest == "" || oneOf(rest[0], ",}#"))
	case !isPrintableASCII(word):
		return f.leads && rest == ""
	case !isWords(word):
		return len(word) >= 4 && !strings.HasSuffix(value, ":") && (has(word, digit) || len(word) >= 6 && (only(word, anyToken) || isUnusual(value) || looksRandom(word)))
	case f.demand != wantAnything, word != value, rest != "" && rest[0] != '#',
		proseWords.holds(word), typeNames.holds(word), strings.HasSuffix(before, ":= "):
		return false
	case strings.HasSuffix(before, "= ") && (!isPlainWord(word) && !strings.Contains(word, "-") || strings.Contains(f.name, ".") && passwordNames.holdsSuffixOf(word) || len(word) < 5):
		return false // one variable is assigned to another
	}
	return f.leads || len(word) >= 6 && only(word, lower|dash) && !complaints.holdsWordOf(before)
}
