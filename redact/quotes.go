package redact

import "strings"

// This file finds where a value in quotes starts and ends.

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

// closesString reports whether the quote at i ends the string that the name is in, as in print("Password: ", x).
func closesString(line string, i int) bool {
	next := ahead(line, i+1, 2)
	if next != "" && !oneOf(next[0], " ,;)]}+.") {
		return false
	}
	return i < 256 && (strings.Count(line[:i], line[i:i+1])%2 == 1 || next == "")
}
