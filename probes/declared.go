package probes

import (
	"io/fs"
	"slices"
	"strings"
)

// declaredChecks never depends on what is declared. The questions are its input.
var declaredChecks = &entry{
	id: "declared", summary: "answers the questions of a target's declared checks; writes nothing", classes: reads,
	unindented: true,
	opening:    []string{"declared/grant.sh"},
	files:      declaredFiles(),
}

// declaredFiles only define functions and variables, so their order does not matter.
func declaredFiles() []string {
	paths, _ := fs.Glob(sources, "scripts/declared/*.sh")
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, "scripts/")
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "declared/grant.sh" })
}
