package tree

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// IsPattern reports whether a pattern is well formed, and stays inside its folder.
func IsPattern(pattern string) bool {
	return filepath.IsLocal(pattern) && !strings.HasPrefix(pattern, "~/") && doublestar.ValidatePattern(pattern)
}

// Matches reports whether a pattern names a path, or a folder that holds it.
func Matches(pattern, name string) bool {
	for pattern = path.Clean(pattern); name != "."; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(pattern, name) {
			return true
		}
	}
	return false
}

// MatchesAny reports whether one of the patterns Matches.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, name) })
}

// NamesFolder reports whether a pattern spells out a folder, or the way through it.
// A * or a ** opens no folder of secrets.
func NamesFolder(patterns []string, folder string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		for pattern = path.Clean(pattern); pattern != "."; pattern = path.Dir(pattern) {
			if strings.Trim(path.Base(pattern), "*") != "" && doublestar.MatchUnvalidated(pattern, folder) {
				return true
			}
		}
		return false
	})
}
