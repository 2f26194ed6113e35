package inventory

import (
	"cmp"
	"path/filepath"

	"github.com/spark-remote/spark-remote/internal/base/parallel"
)

// filesAtOnce is how many files change together. They wait for the disk together, and share the syncs of their folder.
const filesAtOnce = 32

// apply makes rewrites stage by stage, up to the first stage that fails. It returns those that it made.
func apply(rewrites []Rewrite) (made []Rewrite, err error) {
	for len(rewrites) > 0 && err == nil {
		stage := firstStage(rewrites)
		rewrites = rewrites[len(stage):]
		for i, failure := range parallel.Map(filesAtOnce, stage, func(r Rewrite) error { return r.put(r.after) }) {
			if failure == nil {
				made = append(made, stage[i])
			}
			err = cmp.Or(err, failure)
		}
	}
	return made, err
}

// firstStage is the writes, or the removals, of different files in one folder with which rewrites begin.
// So pins, targets and removals keep the order that the plan gave them.
func firstStage(rewrites []Rewrite) []Rewrite {
	first, seen := rewrites[0], map[string]bool{}
	for i, r := range rewrites {
		if seen[r.path] || filepath.Dir(r.path) != filepath.Dir(first.path) ||
			(r.after == nil) != (first.after == nil) {
			return rewrites[:i]
		}
		seen[r.path] = true
	}
	return rewrites
}
