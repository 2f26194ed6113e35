// Package secretname tells from the name of a variable, key or flag whether it holds a secret.
//
// A name is read as words, so DB_PASSWORD, db.password, dbPassword and --db-password are alike.
// It matches when a word names a secret, unless a later word makes it a fact about one
// (TOKEN_FILE, password_min_length) or the first word makes it a switch (use_token).
package secretname

import "strings"

// Matches reports whether name says that it holds a secret.
func Matches(name string) bool {
	var buf [12]string
	words := split(buf[:0], name)
	for i := len(words) - 1; i >= 0; i-- {
		previous := ""
		if i > 0 {
			previous = words[i-1]
		}
		if namesSecret(previous, words[i], i == len(words)-1) {
			return i == 0 || (!startsSwitch(words[0]) && !startsSwitch(previous))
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
	lowerFollows := i+1 < len(name) && isLower(name[i+1])
	return isUpper(name[i]) && (isLower(name[i-1]) || lowerFollows)
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

// namesSecret judges one word, by the word before it and by whether it ends the name.
func namesSecret(previous, word string, last bool) bool {
	switch word {
	case "key":
		isVendors := last && previous != "" && !isPlainKeyKind(previous)
		return isSecretKind(previous) || isVendors
	case "keys", "tokens":
		return isSecretKind(previous)
	case "pwd", "pw", "pat", "auth", "cookie":
		return last && previous != "" && previous != "old"
	case "pass":
		return !isPlainPassKind(previous) && (last || previous != "")
	case "credential", "credentials", "creds":
		// GOOGLE_APPLICATION_CREDENTIALS is a path.
		return previous != "application"
	case "secrets", "passwords", "passcode", "psk", "mnemonic", "dockerconfigjson":
		return last
	case "phrase":
		return previous == "seed" || previous == "recovery"
	}
	if kind, ok := strings.CutSuffix(word, "key"); ok {
		return isSecretKind(kind) || strings.HasSuffix(kind, "api") || strings.HasSuffix(kind, "access")
	}
	if kind, ok := strings.CutSuffix(word, "pass"); ok {
		return isPasswordOwner(kind)
	}
	for _, ending := range [...]string{"pwd", "pw"} {
		if kind, ok := strings.CutSuffix(word, ending); ok {
			return isPasswordOwner(kind)
		}
	}
	for _, ending := range [...]string{"password", "passwd", "passphrase", "secret", "token"} {
		if kind, ok := strings.CutSuffix(word, ending); ok {
			if kind == "" {
				kind = previous
			}
			switch ending {
			case "token":
				return !isPlainTokenKind(kind)
			case "secret":
				return kind != "existing" && kind != "pull"
			}
			// NOPASSWD is a sudoers tag; gpasswd, chpasswd and htpasswd are programs.
			return kind != "no" && kind != "g" && kind != "ch" && kind != "ht" && kind != "mk"
		}
	}
	return false
}
