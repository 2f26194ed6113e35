package gate

import (
	"slices"

	"github.com/spark-remote/spark-remote/internal/tree"
)

// OffLimits says why a run may not copy a real folder or, if it writes, land files there; it is empty if a run may.
func (g *Gate) OffLimits(folder string, writes bool) (why string) {
	files := g.policy.Gate.Files
	if writes {
		return tree.OffLimits(folder, files.Write)
	}
	return tree.OffLimits(folder, slices.Concat(files.Write, files.Read))
}
