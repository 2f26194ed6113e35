package declared

import (
	"strings"
	"unicode"
)

// refuseImpossibleName refuses a name that nothing could have, since it would always be absent.
// forPattern says what to write instead of a pattern.
func refuseImpossibleName(keys *reader, key, name, forPattern string) {
	trimmed := strings.TrimFunc(name, isInvisible)
	keys.require(trimmed == name, key, "is %q, with a stray blank; write %q", name, trimmed)
	hasHidden := strings.ContainsFunc(name, func(r rune) bool { return r != ' ' && isInvisible(r) })
	keys.require(!hasHidden, key, "is %q, with a character that can't be seen; type the name again", name)
	isPattern := strings.ContainsAny(name, "*?[|")
	keys.require(!isPattern, key, "is the pattern %q, but must be one name; %s", name, forPattern)
}

func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }

// readAccountName reads the name or the id of a user or a group. A directory's names may hold "@", "\" and blanks.
func readAccountName(keys *reader, key, name string) string {
	refuseImpossibleName(keys, key, name, "write each name by itself")
	isName := !strings.ContainsAny(name, ":,/") && strings.TrimLeft(name, "-+%~") == name
	keys.require(isName, key, "is %q, which no account can be called; write one name, as getent shows it", name)
	return name
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }
