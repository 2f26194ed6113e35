package sshconfig

import "strings"

// An Option is one setting from ssh's command line, under its lower-case keyword.
type Option struct{ Keyword, Value string }

// Arguments are a command line of ssh.
type Arguments struct {
	Options  []Option
	File     string   // of -F
	Forward  string   // of -W
	Operands []string // the destination, and then the remote command
}

var keywordOfFlag = map[byte]string{
	'J': "proxyjump", 'l': "user", 'p': "port", 'i': "identityfile",
	'b': "bindaddress", 'B': "bindinterface", 'I': "pkcs11provider",
}

// ParseArguments reads what follows the word ssh. It passes over the flags that have no bearing on a login.
func ParseArguments(words []string) Arguments {
	const takeValue = "BbcDEeFIiJLlmOoPpQRSWw"
	var parsed Arguments
	for i := 0; i < len(words); i++ {
		word := words[i]
		// ssh takes flags after the destination too, but not after the command has begun.
		if len(parsed.Operands) > 1 || !strings.HasPrefix(word, "-") {
			parsed.Operands = append(parsed.Operands, word)
			continue
		}
		at := strings.IndexAny(word, takeValue)
		if at < 0 {
			continue
		}
		value := word[at+1:]
		if value == "" && i+1 < len(words) {
			i++
			value = words[i]
		}
		parsed.takeFlag(word[at], strings.TrimSpace(value))
	}
	return parsed
}

func (a *Arguments) takeFlag(flag byte, value string) {
	switch {
	case flag == 'F':
		a.File = value
	case flag == 'W':
		a.Forward = value
	case flag == 'o':
		keyword, rest := splitKeyword(value)
		keyword = strings.ToLower(keyword)
		if words, err := splitWords(rest); err == nil && keyword != "proxycommand" {
			rest = words[0]
		}
		a.Options = append(a.Options, Option{keyword, strings.TrimSpace(rest)})
	case keywordOfFlag[flag] != "":
		a.Options = append(a.Options, Option{keywordOfFlag[flag], value})
	}
}
