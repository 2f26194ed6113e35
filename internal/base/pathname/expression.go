package pathname

import (
	"regexp"
	"slices"
	"strings"
)

// anyCopyMark takes in all that copyMark does, in a few characters.
const anyCopyMark = `[ (][-copy0-9() ]*`

// Expressions are IsSecret for a host's grep -iE, which gets an absolute path with a slash after it.
// The path names a secret file if the first fits it and the second does not.
func Expressions() (secret, harmless string) {
	return expression(slices.Concat(Secret, Credentials)), expression(Harmless) + "$"
}

func expression(list []Pattern) string {
	var names []string
	for _, pattern := range list {
		name := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(pattern, "/")), `\*`, `[^/]*`)
		if dot := strings.LastIndex(name, `\.`); dot > 0 && !strings.ContainsAny(name[dot-1:dot], "*/") {
			name = name[:dot] + "(" + anyCopyMark + ")?" + name[dot:]
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	marks := []string{`[~#.]`, `\.[0-9~-]+`, `\.sw[^/]`, anyCopyMark}
	for _, ending := range backupEndings {
		marks = append(marks, regexp.QuoteMeta(ending))
	}
	return "/#?(" + strings.Join(names, "|") + ")(" + strings.Join(marks, "|") + ")*/"
}
