package sshconfig

import (
	"errors"
	"fmt"
	"strings"
)

// tokens are the % tokens that are the same for every host.
func (l Local) tokens() map[byte]string {
	short, _, _ := strings.Cut(l.Hostname, ".")
	return map[byte]string{'d': l.Home, 'u': l.User, 'i': l.UID, 'l': l.Hostname, 'L': short}
}

// expand fills in % tokens and ${VARIABLES}.
func (l Local) expand(text string, tokens map[byte]string) (string, error) {
	var out strings.Builder
	for text != "" {
		switch {
		case strings.HasPrefix(text, "${"):
			name, rest, closed := strings.Cut(text[2:], "}")
			value, set := l.LookupEnv(name)
			if !closed || !set {
				return "", fmt.Errorf("needs the variable %q, which is not set", name)
			}
			out.WriteString(value)
			text = rest
		case text == "%":
			return "", errors.New("ends in a lone %")
		case strings.HasPrefix(text, "%%"):
			out.WriteByte('%')
			text = text[2:]
		case text[0] == '%':
			value, known := tokens[text[1]]
			if !known {
				return "", fmt.Errorf("holds the token %q, which can't be filled in there", text[:2])
			}
			out.WriteString(value)
			text = text[2:]
		default:
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String(), nil
}
