package redact

import "strings"

// This file finds the passwords in connection strings, login files and SQL.

// findMySQLAddress hides the password in user:password@tcp(host).
func findMySQLAddress(s *scanner, at, after int) int {
	text := behind(s.line, at, 256)
	text = text[strings.LastIndexAny(text, " \t\"`")+1:]
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text = rest
	}
	if _, password, ok := strings.Cut(text, ":"); ok && !isPlaceholder(password) {
		s.hide(at-len(password), at)
	}
	return after
}

// findOracleLogin hides the password in user/password@service.
func findOracleLogin(s *scanner, _, after int) int {
	line := s.line
	for n := 0; n < 4 && byteAt(line, after) == '-'; n++ {
		after = skip(line, skip(line, after, urlSafe), blank)
	}
	slash := skip(line, after, identifier)
	if slash == after || byteAt(line, slash) != '/' {
		return slash
	}
	stop := skipUntil(line, slash, blank)
	end := stop
	if n := strings.LastIndexByte(line[slash:stop], '@'); n >= 0 {
		end = slash + n
	}
	if !isPlaceholder(line[slash+1 : end]) {
		s.hide(slash+1, end)
	}
	return stop
}

// findPgpass hides the last field of host:port:database:user:password.
func findPgpass(s *scanner, at, _ int) int {
	line := s.line
	end := skipUntil(line, at, blank)
	entry := line[strings.LastIndexAny(line[:at], " \t")+1:]
	if end < len(line) || len(entry) > 512 || strings.Index(entry, ":") != len(entry)-len(line[at:]) {
		return end
	}
	fields := strings.SplitN(entry, ":", 5)
	if len(fields) < 5 {
		return len(line)
	}
	database, user, password := fields[2], fields[3], fields[4]
	// In /etc/shadow and /etc/passwd the same places hold a number, or nothing. In an address they hold hex.
	hasNames := !only(database, digit) && !only(user, digit) && !only(database+user, hex)
	if hasNames && len(password) >= 4 && !isPlaceholder(password) {
		s.hide(len(line)-len(password), len(line))
	}
	return len(line)
}

// findNetrc hides the password of "machine HOST login NAME password SECRET", here or on the next lines.
func findNetrc(s *scanner, at, _ int) int {
	line := s.line
	word, i := nextArgument(line, at)
	if line[word.start:word.end] == "machine" {
		_, i = nextArgument(line, i)
	}
	for range 4 {
		word, i = nextArgument(line, i)
		if word.start == len(line) {
			s.next.netrcLines = 3
			break
		}
		key := line[word.start:word.end]
		if key != "login" && key != "password" && key != "account" && key != "port" {
			return word.start
		}
		word, i = nextArgument(line, i)
		value := line[word.start:word.end]
		if key == "password" && !isPlaceholder(value) && !proseWords.holds(value) {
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
	if isPlaceholder(value) {
		return end
	}
	// In lower case, "identified by" is also English, so the value must look more like a password.
	upperCase := line[at+1] == 'D'
	quoted := word.start > after
	singleQuoted := line[word.start-1] == '\''
	switch {
	case upperCase && (quoted || isPasswordLike(value)),
		singleQuoted && isPasswordLike(value):
		s.hide(word.start, word.start+len(value))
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
