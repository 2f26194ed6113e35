package pathname

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var backupEndings = strings.Fields(`.bak .bck .backup .orig .old .save .saved .tmp .rej .dpkg-old .rpmsave
	-bak _bak -old _old -backup _backup`)

// copyMark is what file managers and browsers add, with or without an extension after it.
var copyMark = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`( - copy| copy)( ?\(?\d+\)?)?| ?\((\d+|copy)\)| \d+$`)
})

// OrItsOriginal applies a test to a path, and to the path that it is a backup of.
func OrItsOriginal(parts []string, test func(parts []string) bool) bool {
	if test(parts) {
		return true
	}
	if !slices.ContainsFunc(parts, func(part string) bool { return original(part) != part }) {
		return false
	}
	originals := make([]string, len(parts))
	for i, part := range parts {
		originals[i] = original(part)
	}
	return test(originals)
}

// original removes the marks by which editors and people name a backup.
func original(name string) string {
	for {
		bare := withoutOneMark(name)
		if bare == name || bare == "" {
			return name
		}
		name = bare
	}
}

func withoutOneMark(name string) string {
	dot := max(strings.LastIndexByte(name, '.'), 0)
	stem, ending := name[:dot], name[dot:]
	switch {
	case strings.HasSuffix(name, "~"):
		return strings.TrimRight(name, "~")
	case strings.HasPrefix(name, "#"), strings.HasPrefix(name, ".#"):
		return strings.Trim(strings.TrimPrefix(name, ".#"), "#")
	case len(ending) == 4 && strings.HasPrefix(ending, ".sw"), ending == ".un":
		return strings.TrimPrefix(stem, ".") // Vim's
	case len(ending) > 1 && strings.Trim(ending[1:], "0123456789~-") == "":
		return stem
	case strings.ContainsAny(name, " ("):
		if bare := copyMark().ReplaceAllString(name, ""); bare != name {
			return bare
		}
	}
	for _, mark := range backupEndings {
		if bare, found := strings.CutSuffix(name, mark); found {
			return bare
		}
	}
	return name
}
