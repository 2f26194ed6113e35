package declared

import (
	"regexp"
	"strings"
	"unicode"
)

// forAShell fits what a shell would expand, apart from * and ?: a class, a list in braces, or a variable.
var forAShell = regexp.MustCompile(`\[[^/]+\]|\{[^/]*(,|\.\.)[^/]*\}|\$\{?[A-Za-z_]`)

// saysAbsent reports whether the table has absent = true.
func (r *reader) saysAbsent() bool {
	pair := r.find("absent")
	return pair != nil && len(pair.Items) > 0 && strings.EqualFold(strings.TrimSpace(pair.Items[0]), "true")
}

// onePath reads the path of one file. A file may have any name, so an odd one is refused only beside absent = true,
// where a slip would pass for ever.
func (r *reader) onePath(key, text string) string {
	if r.saysAbsent() {
		r.require(!strings.ContainsAny(text, "*?"), key,
			"is %q, but takes no pattern; write files = PATTERN, with * and ? in the last part", text)
		r.refuseSlips(key, text)
	}
	return r.path(key, text)
}

// refuseSlips refuses a path that was most likely meant as another.
func (r *reader) refuseSlips(key, text string) {
	trimmed := strings.TrimRightFunc(text, unicode.IsSpace)
	r.require(trimmed == text, key, "is %q, which ends in a blank; write %q", text, trimmed)
	r.require(!forAShell.MatchString(text), key, "holds %q, which nothing expands; "+
		"write each path out, or use files = PATTERN, in which ? also stands for such a character",
		forAShell.FindString(text))
}
