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
	for {
		before, after, hasVariable := strings.Cut(text, "${")
		filled, err := expandTokens(before, tokens)
		if err != nil {
			return "", err
		}
		out.WriteString(filled)
		if !hasVariable {
			return out.String(), nil
		}
		name, rest, closed := strings.Cut(after, "}")
		value, set := l.LookupEnv(name)
		if !closed || !set {
			return "", fmt.Errorf("needs the variable %q, which is not set", name)
		}
		out.WriteString(value)
		text = rest
	}
}

func expandTokens(text string, tokens map[byte]string) (string, error) {
	var out strings.Builder
	for {
		before, after, hasToken := strings.Cut(text, "%")
		out.WriteString(before)
		if !hasToken {
			return out.String(), nil
		}
		if after == "" {
			return "", errors.New("ends in a lone %")
		}
		value, known := tokens[after[0]]
		if !known && after[0] == '%' {
			value = "%"
		} else if !known {
			return "", fmt.Errorf("holds the token %q, which can't be filled in there", "%"+after[:1])
		}
		out.WriteString(value)
		text = after[1:]
	}
}
