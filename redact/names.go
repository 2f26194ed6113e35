package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
)

// nameStems are the anchors of findNamed. Every name that secretname knows holds one of them.
const nameStems = "pass pwd _pw .pw -pw dbpw rootpw bindpw secret token key auth cred _pat -pat .pat psk phrase " +
	"mnemonic cookie dockerconfigjson sess _sid .sid salt pepper seed jwt assertion"

// A demand is how much a value must look like a secret, given how surely its name says that it is one.
type demand uint8

const (
	notSecret    demand = iota
	wantOpaque          // key, session: random, and neither a hash nor a UUID
	wantRandom          // stripe_key, auth: long and random
	wantUnusual         // STRIPE_KEY, pass: more than words or a number
	wantLiteral         // token, secret: any literal, but not a word of running text
	wantAnything        // password, api_key: a plain word too
)

var (
	// carriers say how a secret is written, and so change nothing at the end of its name. The 64 of base64 is gone by then.
	carriers      = words(`value string data b base hex hash plain plaintext raw confirmation`)
	passwordNames = words(`password passwd passphrase pass pwd pw passcode psk secret mnemonic phrase`)
	keyNames      = words(`apikey secretkey accesskey privatekey privkey masterkey encryptionkey signingkey accountkey
		authkey activationkey licensekey presharedkey sharedkey`)
	ingredients  = words(`salt pepper seed jwt assertion`)
	principals   = words(`user account role`)
	sessionNames = words(`session sessionid sessid connectsid`)
)

// demandOf grades a name.
func demandOf(name string) demand {
	joined := strings.Map(lowerLetter, name)
	switch joined {
	case "key":
		return wantOpaque
	case "auth", "jwt":
		return wantRandom
	case "pwd", "pass", "passwd":
		return wantUnusual
	case "secret":
		return wantLiteral
	case "accesskey":
		if !has(name, dash|underscore) && isPlainWord(name) { // HTML's keyboard shortcut
			return wantUnusual
		}
	case "cookie", "setcookie": // findCookies deals with lists of them
		return wantOpaque
	case "masterauth":
		return wantAnything
	}
	if !secretname.Matches(name) {
		if ingredients.holdsSuffixOf(joined) {
			return wantRandom
		}
		if sessionNames.holdsSuffixOf(joined) {
			if strings.HasSuffix(joined, "sid") || strings.EqualFold(name, "sessionid") || strings.EqualFold(name, "jsessionid") {
				return wantRandom
			}
			return wantOpaque
		}
		return notSecret
	}
	for _, carrier := range carriers() {
		joined = strings.TrimSuffix(joined, carrier)
	}
	switch {
	case passwordNames.holdsSuffixOf(joined), keyNames.holdsSuffixOf(joined):
		return wantAnything
	case strings.HasSuffix(joined, "token"):
		return wantLiteral
	case !has(name, lower), strings.Contains(joined, "password") && !strings.Contains(name, "."), strings.Contains(joined, "credential") && !strings.Contains(name, "."):
		return wantUnusual
	}
	return wantRandom
}

// lowerLetter drops all but letters.
func lowerLetter(r rune) rune {
	if is(byte(r), letter) {
		return r | 0x20
	}
	return -1
}

// A field is a secret's name, and what the text around it says about the value to come.
type field struct {
	name   string
	demand demand
	form   form
	leads  bool // the name starts its line, as in a file of settings
	column int  // where the name starts
	before byte // the character before the name
}

// A form is how a name is joined to its value.
type form uint8

const (
	tight   form = iota // name=value
	spaced              // name: value, name = value
	flagged             // --name value
	loose               // name value
	inCode              // name := "value", f("name", "value")
)

// findNamed reads the name around an anchor, and hides the value that goes with it.
func findNamed(s *scanner, at, _ int) int {
	line := s.line
	start, end := skipBack(line, at, dotted), skip(line, at, dotted)
	if byteAt(line, start-1) == '\\' && oneOf(line[start], "nrt") && start < at {
		start++
	} else if byteAt(line, start-1) == '%' && start+2 <= at {
		start += 2
	} else if strings.HasPrefix(line[start:at], "u0026") {
		start += 5
	}
	start = max(start, end-96)
	f := field{name: line[start:end], column: start, before: byteAt(line, start-1)}
	if f.before == '/' && byteAt(line, end) == '>' || f.before == ':' && byteAt(line, end) == '>' {
		s.hideElement(start, demandOf(f.name))
		return end
	}
	if strings.HasSuffix(f.name, ".") {
		return end
	}

	value, form, joined := separator(line, start, end)
	if f.demand = demandOf(f.name); f.demand == wantOpaque && f.before == ' ' && strings.EqualFold(f.name, "key") {
		f.demand = demandOfKeyPhrase(behind(line, start-1, 24), form)
	}
	if f.demand == notSecret {
		return end
	}
	if isNameOfPair(line, start, end) {
		s.hideEarlierValue(start, f.demand)
		return max(end, s.hidePair(end, f.demand))
	}
	if !joined {
		if f.before == '<' && line[end:] == ">" {
			s.await(f)
		}
		return end
	}
	f.form, f.leads = form, leadsLine(line, start)
	s.weigh(&f, start, end)
	return max(end, s.hideValue(f, value))
}

// demandOfKeyPhrase grades "key" by the word before it, as in "API key" and "public key".
func demandOfKeyPhrase(before string, form form) demand {
	kind := before[skipBack(before, len(before), letter):]
	switch {
	case kind == "":
		return wantOpaque
	case secretname.Matches(kind + "_keys"), kind == "certificate" && form != loose:
		return wantRandom
	case secretname.Matches(kind+"_key") && form != loose:
		return wantOpaque
	}
	return notSecret
}

// weigh adjusts the demand for where the name stands.
func (s *scanner) weigh(f *field, start, end int) {
	next := byteAt(s.line, end)
	switch {
	case f.before == '$' && f.form != tight && !strings.HasPrefix(s.line[end:], " ="), // a variable is being read
		f.before == '/' && (next == ':' || f.form == loose), // a file's name, in a message
		f.name == "PASS" && f.form != tight:                 // a test's result
		f.demand = min(f.demand, wantOpaque)
		if f.name == "PASS" || f.before == '/' {
			f.demand = notSecret
		}
	case f.before == '/' && isTestName(s.line, start):
		f.demand = min(f.demand, wantRandom)
	case f.form == spaced && (strings.HasPrefix(f.name, "self.") || strings.HasPrefix(f.name, "this.")):
		f.demand = min(f.demand, wantLiteral)
	case f.before == ':' && next == ':' && byteAt(s.line, end+1) != ' ': // an ARN
		f.demand = min(f.demand, wantOpaque)
	case f.name == "--auth" && strings.Contains(ahead(s.line, end+1, skipUntil(ahead(s.line, end+1, 64), 0, blank)), ":"):
		f.demand = wantUnusual
	case (f.before == '?' || f.before == '&') && f.form == tight:
		f.demand = max(f.demand, wantRandom)
	case f.before == ';' && f.form == tight && strings.EqualFold(f.name, "pwd"):
		f.demand = wantAnything
	case f.form == loose && f.name == "password" && s.prev.netrcLines > 0 && start == skip(s.line, 0, blank),
		f.form == loose && f.leads && isDirective(f.name):
		f.form = tight
	}
}

// isTestName reports whether the word that reaches up to end is a Go test's, as in TestAuth/token=expired.
func isTestName(line string, end int) bool {
	before := behind(line, end, 256)
	word := before[strings.LastIndexAny(before, " \t\"'")+1:]
	return strings.HasPrefix(word, "Test") || strings.HasPrefix(word, "Benchmark") || strings.HasPrefix(word, "Fuzz")
}

// isDirective lists the settings of Redis and OpenLDAP that take a password after a space.
func isDirective(name string) bool {
	return name == "requirepass" || name == "masterauth" || name == "rootpw" || name == "bindpw"
}

// separator reads what joins the name at line[start:end] to a value, and returns where the value starts.
func separator(line string, start, end int) (value int, f form, ok bool) {
	for _, link := range [...]string{"&quot;:", "&#34;:", "%22%3A", "%22:"} { // JSON inside HTML or a URL
		if strings.HasPrefix(line[end:], link) {
			return skip(line, end+len(link), blank), inCode, true
		}
	}
	i := end
	for i < end+8 && byteAt(line, i) == '\\' {
		i++
	}
	quoted := is(byteAt(line, i), quote)
	if !quoted {
		i = end
	} else if i++; byteAt(line, start-1) == '\\' || !is(byteAt(line, start-1), quote|blank|plusSlash) && byteAt(line, start-1) != ':' {
		quoted = is(byteAt(line, start-2), quote)
	}
	if byteAt(line, i) == ']' {
		i++
	} else if strings.HasPrefix(line[i:], "**") {
		i += 2
	} else if byteAt(line, i) == ' ' && is(byteAt(line, i+1), digit) && byteAt(line, i+2) == ':' { // Unseal Key 1:
		i += 2
	}
	op := skip(line, i, blank)
	rest := line[op:]
	isFlag := line[start] == '-'
	switch {
	case strings.HasPrefix(rest, "::"), strings.HasPrefix(rest, "://"), strings.HasPrefix(rest, ":?"), strings.HasPrefix(rest, ":+"):
		return 0, 0, false
	case strings.HasPrefix(rest, ":-") && strings.HasSuffix(line[:start], "${"):
		return op + 2, spaced, true
	case strings.HasPrefix(rest, "== "), strings.HasPrefix(rest, "!= "), strings.HasPrefix(rest, "==="), strings.HasPrefix(rest, `=="`):
		return skip(line, op+1, equals|blank), inCode, true
	case strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "=>"), strings.HasPrefix(rest, "?="):
		return skip(line, op+2, blank), spaced, true
	case strings.HasPrefix(rest, "=") && op == i && !quoted:
		if is(byteAt(rest, 1), blank) { // an empty value, unless a lone word follows
			value = skip(line, op+1, blank)
			word := ahead(line, value, 256)
			return value, spaced, !has(word, blank) && !strings.Contains(strings.TrimRight(word, "="), "=")
		}
		return op + 1, tight, true
	case strings.HasPrefix(rest, "="), strings.HasPrefix(rest, ":"):
		return skip(line, op+1, blank), spaced, true
	case strings.HasPrefix(rest, "："):
		return skip(line, op+len("："), blank), spaced, true
	case hasPrefixFold(rest, "%3D"):
		return op + 3, tight, true
	case quoted && strings.HasPrefix(rest, ","):
		if isFlag {
			return skip(line, op+1, blank), flagged, is(byteAt(line, skip(line, op+1, blank)), quote)
		}
		return skip(line, op+1, blank), inCode, byteAt(line, start-2) == '('
	case strings.HasPrefix(rest, "(") && op == end:
		return op + 1, inCode, hasPrefixFold(line[skipBack(line, end, identifier):], "set") || hasPrefixFold(line[skipBack(line, end, identifier):], "with")
	case op == i || rest == "":
		return 0, 0, false
	case isFlag && !quoted && op == i+1:
		return op, flagged, true
	}
	if n := strings.Index(ahead(rest, 0, 64), ": "); n > 0 && !principals.holdsSuffixOf(rest[:n]) &&
		(strings.HasPrefix(rest, "for ") || strings.HasPrefix(rest, "is generated for ")) {
		return op + n + len(": "), loose, true // password for admin: …
	}
	for _, link := range [...]string{"is: ", "is ", "was ", "set to ", "to ", "| ", "-> "} {
		if strings.HasPrefix(rest, link) {
			return skip(line, op+len(link), blank), loose, true
		}
	}
	return op, loose, true
}

// leadsLine reports whether only indentation, a list's dash or a shell keyword comes before start.
func leadsLine(line string, start int) bool {
	if start > 128 {
		return false
	}
	switch strings.Trim(line[:start], " \t-+>\"'") {
	case "", "export", "ENV", "ARG", "set":
		return true
	}
	return false
}
