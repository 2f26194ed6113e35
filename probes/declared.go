package probes

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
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

// withSecretNames fills in the two patterns of declared/secret.sh, so that the list of secret files exists once.
func withSecretNames(source string) string {
	if !strings.Contains(source, "@SECRET@") {
		return source
	}
	secret, harmless := pathname.Expressions()
	return strings.NewReplacer("@SECRET@", secret, "@HARMLESS@", harmless).Replace(source)
}
