package run

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

func checkPatterns(flag string, patterns []string) error {
	for _, pattern := range patterns {
		if !filepath.IsLocal(pattern) || strings.HasPrefix(pattern, "~/") || !doublestar.ValidatePattern(pattern) {
			return runUsage("%s %q is not a pattern inside the workspace, such as tests/*.pem or coverage/**",
				flag, pattern)
		}
	}
	return nil
}

// matches reports whether a pattern names a path, or a folder that holds it.
func matches(pattern, name string) bool {
	for pattern = path.Clean(pattern); name != "."; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(pattern, name) {
			return true
		}
	}
	return false
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

// namesFolder reports whether a pattern spells out a folder, or the way through it.
// A * or a ** opens no folder of secrets.
func namesFolder(patterns []string, folder string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		for pattern = path.Clean(pattern); pattern != "."; pattern = path.Dir(pattern) {
			if strings.Trim(path.Base(pattern), "*") != "" && doublestar.MatchUnvalidated(pattern, folder) {
				return true
			}
		}
		return false
	})
}

// warnOfIdlePatterns tells of each pattern that matches none of the names.
func (r *guardedRun) warnOfIdlePatterns(flag string, patterns, names []string) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) }) {
			check := strings.TrimPrefix(flag, "--")
			r.job.AddChecks(fault.Warned(check, fault.Ours("run --help"), "%s %q matches no file", flag, pattern))
		}
	}
}
