package gate

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file matches a shell's patterns against the files on this machine.

// expand lists the files that a shell's pattern matches now, as far as the budget goes.
func expand(pattern string, budget *int) []string {
	at := strings.IndexAny(pattern, wildcards)
	if at < 0 {
		return []string{pattern}
	}
	start := strings.LastIndex(pattern[:at], "/") + 1
	element, rest, more := strings.Cut(pattern[start:], "/")
	if element == "**" || *budget <= 0 {
		return nil
	}
	folder, err := openFolder(pattern[:start])
	if err != nil {
		return nil
	}
	names, _ := folder.Readdirnames(*budget)
	folder.Close()
	*budget -= len(names)
	var matches []string
	for _, name := range names {
		if !mayMatch(element, name) {
			continue
		}
		if !more || strings.ContainsAny(name, wildcards) {
			matches = append(matches, pattern[:start]+name+"/"+rest)
		} else {
			matches = append(matches, expand(pattern[:start]+name+"/"+rest, budget)...)
		}
	}
	return matches
}

var bracketSpellings = strings.NewReplacer(
	"[!", "[^",
	"[:alpha:]", "a-zA-Z",
	"[:alnum:]", "a-zA-Z0-9",
	"[:digit:]", "0-9",
	"[:lower:]", "a-z",
	"[:upper:]", "A-Z",
)

// mayMatch returns true where the shell's brackets say more than those of path.Match.
func mayMatch(element, name string) bool {
	if name[0] == '.' && element[0] != '.' {
		return false
	}
	if !strings.Contains(element, "]") {
		ok, _ := path.Match(element, name)
		return ok
	}
	element = bracketSpellings.Replace(element)
	ok, err := path.Match(element, name)
	return ok || err != nil || strings.Contains(element, "[:")
}

// openFolder's trailing dot makes anything else fail at once: opening a named pipe would wait.
func openFolder(name string) (*os.File, error) { return os.Open(name + ".") }

// mayLeadToParent reports whether a pattern may lead up by more than its text shows: after "**", or as .* matches "..".
func mayLeadToParent(name shellscan.Word) bool {
	if !name.Glob {
		return false
	}
	parts := strings.Split(name.Text, "/")
	for i, part := range parts[:len(parts)-1] {
		if part != ".." && part != "" && mayMatch(part, "..") {
			return true
		}
		if part == "**" && slices.Contains(parts[i:], "..") {
			return true
		}
	}
	return false
}

// matchesEverything reports whether a path is empty or has only wildcards.
func matchesEverything(parts []string) bool { return strings.Trim(strings.Join(parts, ""), "*?") == "" }
