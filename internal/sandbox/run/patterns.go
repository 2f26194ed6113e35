package run

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/tree"
)

func checkPatterns(flag string, patterns []string) error {
	for _, pattern := range patterns {
		if !tree.IsPattern(pattern) {
			return runUsage("%s %q is not a pattern inside the workspace, such as tests/*.pem or coverage/**",
				flag, pattern)
		}
	}
	return nil
}

// warnOfIdlePatterns tells of each pattern that matches none of the names.
func (r *guardedRun) warnOfIdlePatterns(flag string, patterns, names []string) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, func(name string) bool { return tree.Matches(pattern, name) }) {
			check := strings.TrimPrefix(flag, "--")
			r.job.AddChecks(fault.Warned(check, fault.Ours("run --help"), "%s %q matches no file", flag, pattern))
		}
	}
}
