// Package secretname tells from the name of a variable, key or flag whether it holds a secret.
//
// A name is read as words, so DB_PASSWORD, db.password, dbPassword and --db-password are alike.
// It matches when a word names a secret and no later word turns it into a fact about one,
// as in TOKEN_FILE or password_min_length.
package secretname

import "strings"

// Matches reports whether name says that it holds a secret.
func Matches(name string) bool {
	var buf [12]string
	words := split(buf[:0], name)
	for i := len(words) - 1; i >= 0; i-- {
		if namesSecret(words[:i], words[i], words[i+1:]) {
			return !isSwitch(words[:i])
		}
		if describes(words[i]) {
			return false
		}
	}
	return false
}

// split appends the lower-case words of name to words. Digits only part words.
func split(words []string, name string) []string {
	start := -1
	for i := 0; i <= len(name); i++ {
		letter := i < len(name) && (isLower(name[i]) || isUpper(name[i]))
		if start >= 0 && (!letter || startsCamelWord(name, i)) {
			words = append(words, strings.ToLower(name[start:i]))
			start = -1
		}
		if letter && start < 0 {
			start = i
		}
	}
	return words
}

// startsCamelWord finds the K of apiKey and of APIKey.
func startsCamelWord(name string, i int) bool {
	return isUpper(name[i]) && (isLower(name[i-1]) || i+1 < len(name) && isLower(name[i+1]))
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

func namesSecret(before []string, word string, after []string) bool {
	previous := ""
	if len(before) > 0 {
		previous = before[len(before)-1]
	}
	switch word {
	case "key", "keys":
		return qualifiesKey(previous)
	case "pwd", "pw", "pat", "auth":
		return previous != "" && previous != "old" && len(after) == 0
	case "pass", "credential", "credentials", "creds", "psk":
		return previous != "application"
	}
	for _, ending := range [...]string{"password", "passwd", "passphrase", "secret", "token", "apikey", "sshpass"} {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

func qualifiesKey(word string) bool {
	switch word {
	case "api", "access", "secret", "private", "signing", "encryption", "master", "account", "license", "auth":
		return true
	}
	return false
}

func describes(word string) bool {
	switch word {
	case "file", "path", "dir", "type", "id", "name", "url", "length", "count", "stdin", "sock", "authentication":
		return true
	}
	return false
}

func isSwitch(before []string) bool {
	if len(before) == 0 {
		return false
	}
	switch before[0] {
	case "no", "has", "is", "use", "require", "max", "min":
		return true
	}
	return false
}
