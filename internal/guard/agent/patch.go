package agent

import (
	"errors"
	"strings"
	"unicode"
)

const patchOpening = "*** Begin Patch"

// isSpace includes the byte order mark, which is white space to the agents that are written in JavaScript.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func isPatch(text string) bool {
	return strings.HasPrefix(strings.TrimFunc(text, isSpace), patchOpening)
}

// patch adds a write for each file that a patch adds, changes, moves or deletes. The agents
// trim a header's line, so an indented one counts too.
func (e *Event) patch(text string) {
	before := len(e.Call.Steps)
	for line := range strings.Lines(text) {
		header, isHeader := strings.CutPrefix(strings.TrimFunc(line, isSpace), "*** ")
		verb, path, _ := strings.Cut(header, ":")
		switch {
		case !isHeader:
		case strings.Contains(line, byteOrderMark):
			// Some agents trim it from a file's name, and others keep it.
			e.fail(errors.New("a header of the patch holds a byte order mark"))
		case verb == "Add File" || verb == "Update File" || verb == "Delete File" || verb == "Move to":
			e.write(strings.TrimSpace(path))
		case strings.HasPrefix(line, "*** ") && verb != "Begin Patch" && verb != "End Patch" && verb != "End of File":
			e.fail(errors.New("the patch has a section that we don't know"))
		}
	}
	if len(e.Call.Steps) == before {
		e.fail(errors.New("the patch names no file"))
		return
	}
	e.Call.Steps[before].Bytes = int64(len(text))
}
