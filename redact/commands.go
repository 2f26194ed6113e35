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
	attached style = iota // -pSECRET only: with a space, the next word is something else
	either                // -p SECRET or -pSECRET
	login                 // -u user:SECRET, or user%SECRET
	labelled              // -passin pass:SECRET
	lastWord              // the flag says that the last argument is the secret
)

var commands = []command{
	{"mysql mariadb", "", "-p", attached},
	{"7za 7zz", "", "-p", attached},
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

// find hides the secret arguments of the program whose name starts at at.
func (c command) find(s *scanner, at, after int) int {
	line := s.line
	i := skip(line, after, dotted) // mysqldump, mongosh
	insideWord := is(byteAt(line, at-1), dotted) && !startsWord(line, at)
	if insideWord || !is(byteAt(line, i), blank|quote) {
		return i
	}
	flags := strings.Fields(c.flags)
	sawVerb := c.verb == ""
	lastIsSecret := false
	var last span
	for limit := i + commandReach; i < min(limit, len(line)); {
		var word span
		word, i = nextArgument(line, i)
		text := line[word.start:word.end]
		if endsCommand(text) {
			break
		}
		if text != "" {
			last = word
		}
		if byteAt(line, word.end) == '"' && !is(line[word.start-1], quote) {
			limit = i // the JSON string around the command has ended
		}
		if text == c.verb {
			sawVerb = true
		}
		if c.style == login && isFlagGroupEndingInU(text) {
			text = "-u"
		}
		n := slices.IndexFunc(flags, func(flag string) bool { return givesFlag(text, flag) })
		if !sawVerb || n < 0 {
			continue
		}
		switch {
		case c.style == lastWord:
			lastIsSecret = true
			continue
		case text != flags[n]:
			word, i = nextArgument(line, word.start+len(flags[n]))
		case c.style == attached:
			continue
		default:
			word, i = nextArgument(line, i)
		}
		c.hideArgument(s, word)
		if c.style == either && len(flags) == 1 { // a later -p is the port of the program that sshpass runs
			return i
		}
	}
	if lastIsSecret {
		c.hideArgument(s, last)
	}
	return i
}

func endsCommand(word string) bool {
	return word == "|" || word == "&&" || word == "||" || word == ";" || word == ">" || word == ">>"
}

// isFlagGroupEndingInU accepts short flags in one word, such as curl's -fsSLu.
func isFlagGroupEndingInU(word string) bool {
	return len(word) > 2 && word[0] == '-' && word[len(word)-1] == 'u' && only(word[1:], letter)
}

// givesFlag reports whether word is flag, alone or with a value, as in -pVALUE and --user=VALUE.
func givesFlag(word, flag string) bool {
	rest, found := strings.CutPrefix(word, flag)
	isShort := len(flag) == 2
	return found && (isShort || rest == "" || rest[0] == '=')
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
		password, found := strings.CutPrefix(text, "pass:")
		if !found {
			return
		}
		text = password
	}
	// Docker's -p takes ports, and its command line may name a database's image.
	isPorts := c.style == attached && strings.Contains(text, ":") && strings.Trim(text, "0123456789.:") == ""
	if !isPlaceholder(text) && !isPorts && (field{threshold: wantAnything}).acceptsArgument(text) {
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
	inJSONString := strings.Index(line[i:end], `",`) > 0 || strings.HasSuffix(line[i:end], `"}`)
	if inJSONString {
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
		isShortFlags := word[0] == '-' && only(word[1:], letter)
		return word == "--stdin" || (isShortFlags && strings.Contains(word, "S"))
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

// findArgument hides the word after its anchor, if it could be a secret.
func findArgument(s *scanner, _, after int) int {
	word, end := nextArgument(s.line, after)
	text := s.line[word.start:word.end]
	if isPasswordLike(text) && !isPlaceholder(text) && text[0] != '-' && !strings.Contains(text, "=") {
		s.hide(word.start, word.end)
	}
	return end
}
