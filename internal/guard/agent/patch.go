package agent

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
)

const patchOpening = "*** Begin Patch"

// isSpace includes the byte order mark, which is white space to the agents that are written in JavaScript.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func isPatch(text string) bool {
	return strings.HasPrefix(strings.TrimFunc(text, isSpace), patchOpening)
}

// patch adds a step for each file of a patch.
func (e *Event) patch(text string) {
	files, err := programs.ReadPatch(text)
	if err != nil {
		e.fail(err)
		return
	}
	kinds := map[programs.LossKind]gate.StepKind{programs.Overwritten: gate.Overwrite, programs.Unlinked: gate.Unlink}
	for _, file := range files {
		e.add(cmp.Or(kinds[file.Loss], gate.Write), file.Path)
	}
	e.Call.Steps[len(e.Call.Steps)-1].Bytes = int64(len(text))
}
