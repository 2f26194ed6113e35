package redact

import (
	"slices"
	"strings"
)

// A command is a family of programs that take a secret after a flag whose name does not say so.
type command struct {
	programs string
	verb     string // a word that must come before the flag
	flags    string
	style    style
}

// A style is how the secret goes with its flag.
type style int

const (
	glued    style = iota // -pSECRET only: with a space, the next word is something else
	either                // -p SECRET or -pSECRET
	login                 // -u user:SECRET, or user%SECRET
	labelled              // -passin pass:SECRET
	lastWord              // the flag says that the last argument is the secret
)

var commands = []command{
	{"mysql mariadb", "", "-p", glued},
	{"7za 7zz", "", "-p", glued},
	{"sshpass", "", "-p", either},
	{"docker podman buildah skopeo nerdctl helm oras crane", "login", "-p", either},
	{"login", "", "-p", either},
	{"mongo twine", "", "-p", either},
	{"redis-cli valkey-cli", "", "-a", either},
	{"ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd", "", "-w", either},
	{"sqlcmd bcp ipmitool mosquitto_ zip unzip", "", "-P", either},
	{"ssh-keygen", "", "-N -P", either},
	{"curl", "", "-u -U --user --proxy-user", login},
	{"ncat", "", "--proxy-auth", login},
	{"smbclient rpcclient", "", "-U --user", login},
	{"openssl", "", "-pass -passin -passout -password", labelled},
	{"openssl", "enc", "-k -K", either},
	{"htpasswd", "", "-b -bc -cb -nb -bn -Bb -bB -Bbn -nbB -bnB -Bbc -bBc", lastWord},
}

// commandReach bounds how far after a program's name its flags are looked for.
const commandReach = 2 << 10

func (c command) find(s *scanner, at, after int) int {
	line := s.line
	i := skip(line, after, dotted) // mysqldump, mongosh
	if is(byteAt(line, at-1), dotted) && !startsWord(line, at) || !is(byteAt(line, i), blank|quote) {
		return i
	}
	flags := strings.Fields(c.flags)
	armed, wantsLast := c.verb == "", false
	var last span
	for limit := i + commandReach; i < min(limit, len(line)); {
		word, end := nextArgument(line, i)
		text := line[word.start:word.end]
		if i = end; text == "|" || text == "&&" || text == "||" || text == ";" || text == ">" || text == ">>" {
			break
		}
		if text != "" {
			last = word
		}
		if byteAt(line, word.end) == '"' && !is(line[word.start-1], quote) { // the JSON string around the command has ended
			limit = i
		}
		armed = armed || text == c.verb
		if c.style == login && len(text) > 2 && text[0] == '-' && text[len(text)-1] == 'u' && only(text[1:], letter) { // -fsSLu
			text = "-u"
		}
		n := slices.IndexFunc(flags, func(flag string) bool {
			return text == flag || len(flag) == 2 && strings.HasPrefix(text, flag) || strings.HasPrefix(text, flag+"=")
		})
		if !armed || n < 0 {
			continue
		}
		if wantsLast = c.style == lastWord; wantsLast {
			continue
		}
		if text != flags[n] {
			word, i = nextArgument(line, word.start+len(flags[n]))
		} else if c.style == glued {
			continue
		} else {
			word, i = nextArgument(line, i)
		}
		c.hideArgument(s, word)
		if c.style == either && len(flags) == 1 { // a later -p is the port of the program that sshpass runs
			return i
		}
	}
	if wantsLast {
		c.hideArgument(s, last)
	}
	return i
}

func (c command) hideArgument(s *scanner, word span) {
	text := s.line[word.start:word.end]
	switch c.style {
	case login:
		n := strings.IndexAny(text, ":%")
		if n < 0 {
			return
		}
		if user := text[:n]; n == len(text)-1 && isRandomToken(user) {
			s.hide(word.start, word.start+n)
		}
		text = text[n+1:]
	case labelled:
		var ok bool
		if text, ok = strings.CutPrefix(text, "pass:"); !ok {
			return
		}
	}
	isPorts := c.style == glued && strings.Contains(text, ":") && strings.Trim(text, "0123456789.:") == "" // docker's -p
	if !isStandIn(text) && !isPorts && (field{demand: wantAnything}).acceptsArgument(text) {
		s.hide(word.end-len(text), word.end)
	}
}

// nextArgument returns the next word of a command line, or of a list of quoted arguments, without its quotes.
func nextArgument(line string, i int) (word span, end int) {
	if is(byteAt(line, i), quote) && oneOf(byteAt(line, i+1), ", ") { // the end of the word before
		i++
	}
	i = skip(line, i, blank|comma)
	if body, closer := openingQuote(line, i); closer != "" {
		end = closingQuote(line, body, closer)
		return span{body, end}, min(end+len(closer), len(line))
	}
	end = skipUntil(line, i, blank)
	word = span{i, end}
	if n := strings.Index(line[i:end], `",`); n > 0 || strings.HasSuffix(line[i:end], `"}`) { // the command is in a JSON string
		word.end = i + strings.IndexByte(line[i:end], '"')
		end = word.end + 1
	}
	return word, end
}

// findPiped hides what echo hands to a program that reads a password.
func findPiped(s *scanner, at, after int) int {
	before := behind(s.line, at, 256)
	pipe := strings.LastIndexByte(before, '|')
	source := before[:max(pipe, 0)]
	echo := max(strings.LastIndex(source, "echo "), strings.LastIndex(source, "printf "))
	if echo < 0 {
		return after
	}
	base := at - len(before)
	text := s.line[:base+pipe]
	word, end := nextArgument(text, skipUntil(text, base+echo, blank))
	if first := text[word.start:word.end]; strings.HasPrefix(first, "-") || strings.HasPrefix(first, "%s") {
		word, _ = nextArgument(text, end)
	}
	c := command{style: either}
	if s.line[at:after] == "chpasswd" {
		c.style = login
	}
	c.hideArgument(s, word)
	return after
}

// findSudoInput hides what is piped or handed to a sudo that reads its password from stdin.
func findSudoInput(s *scanner, at, after int) int {
	line := s.line[:min(after+256, len(s.line))]
	words := strings.Fields(line[after:])
	readsInput := slices.ContainsFunc(words[:min(len(words), 5)], func(word string) bool {
		return word == "--stdin" || word[0] == '-' && only(word[1:], letter) && strings.Contains(word, "S")
	})
	if !readsInput || words[0][0] != '-' {
		return after
	}
	if n := strings.Index(line[after:], "<<<"); n >= 0 {
		word, _ := nextArgument(line, after+n+len("<<<"))
		command{style: either}.hideArgument(s, word)
	}
	return findPiped(s, at, after)
}

// findK3sToken hides K10HASH::server:SECRET.
func findK3sToken(s *scanner, at, after int) int {
	start, end := at-len("K10")-64, skip(s.line, after, anyToken)
	if start >= 0 && strings.HasPrefix(s.line[start:], "K10") && only(s.line[start+len("K10"):at], hex) {
		s.hide(start, end)
	}
	return end
}

// findNetrc hides the password of "machine HOST login NAME password SECRET", here or on the next lines.
func findNetrc(s *scanner, at, _ int) int {
	line := s.line
	word, i := nextArgument(line, at)
	if line[word.start:word.end] == "machine" {
		_, i = nextArgument(line, i)
	}
	for range 4 {
		if word, i = nextArgument(line, i); word.start == len(line) {
			s.next.netrcLines = 3
			break
		}
		key := line[word.start:word.end]
		if key != "login" && key != "password" && key != "account" && key != "port" {
			return word.start
		}
		if word, i = nextArgument(line, i); key == "password" && !isStandIn(line[word.start:word.end]) && !proseWords.holds(line[word.start:word.end]) {
			s.hide(word.start, word.end)
		}
	}
	return i
}

// findSQLPassword hides the password of IDENTIFIED [WITH plugin] BY 'SECRET'.
func findSQLPassword(s *scanner, at, after int) int {
	line := s.line
	if hasPrefixFold(line[at:], "identified with") {
		after = skip(line, after, identifier|quote)
		if !hasPrefixFold(line[after:], " by ") {
			return after
		}
		after += len(" by ")
	}
	word, end := nextArgument(line, after)
	value := strings.TrimSuffix(line[word.start:word.end], ";")
	shouted := line[at+1] == 'D'
	if quoted := word.start > after; !isStandIn(value) && (shouted && (quoted || isUnusual(value)) || line[word.start-1] == '\'' && isUnusual(value)) {
		s.hide(word.start, word.start+len(value))
	}
	return end
}

// findArgument hides the word after its anchor, if it could be a secret.
func findArgument(s *scanner, _, after int) int {
	word, end := nextArgument(s.line, after)
	if text := s.line[word.start:word.end]; isUnusual(text) && !isStandIn(text) && text[0] != '-' && !strings.Contains(text, "=") {
		s.hide(word.start, word.end)
	}
	return end
}

// findLoginPair hides the second string of auth=("user", "SECRET").
func findLoginPair(s *scanner, _, after int) int {
	if !is(byteAt(s.line, after), quote) {
		return after
	}
	_, end := nextArgument(s.line, after)
	if byteAt(s.line, end) != ',' || !is(byteAt(s.line, skip(s.line, end+1, blank)), quote) {
		return end
	}
	return findArgument(s, end, end)
}
