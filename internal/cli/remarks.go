package cli

import (
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
)

// sharedRemarks gathers the targets that share a remark, so that a fleet's is said once.
type sharedRemarks struct {
	texts   []string
	targets map[string][]string
}

func (r *sharedRemarks) add(text, target string) {
	if r.targets == nil {
		r.targets = map[string][]string{}
	}
	if r.targets[text] == nil {
		r.texts = append(r.texts, text)
	}
	r.targets[text] = append(r.targets[text], target)
}

// whose names the first few targets of a remark.
func (r *sharedRemarks) whose(text string) string {
	return excerpt.List(slices.Compact(slices.Clone(r.targets[text])), 6)
}
