package programs

import (
	"errors"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// A PatchedFile is one that a patch of the agents' own format names.
type PatchedFile struct {
	Path string
	// Loss is zero for a file that is only edited.
	Loss LossKind
}

var patchLosses = map[string]LossKind{
	"Add File": Overwritten, "Move to": Overwritten, "Delete File": Unlinked, "Update File": 0,
}

// ReadPatch lists the files that a patch adds, changes, moves or deletes. The agents trim a header's line, so an
// indented one counts too.
func ReadPatch(text string) ([]PatchedFile, error) {
	const byteOrderMark = '\ufeff' // white space, to the agents that are written in JavaScript
	isSpace := func(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }
	var files []PatchedFile
	for line := range strings.Lines(text) {
		header, isHeader := strings.CutPrefix(strings.TrimFunc(line, isSpace), "*** ")
		verb, name, _ := strings.Cut(header, ":")
		switch loss, namesFile := patchLosses[verb]; {
		case !isHeader:
		case strings.ContainsRune(line, byteOrderMark):
			// Some agents trim it from a file's name, and others keep it.
			return nil, errors.New("a header of the patch holds a byte order mark")
		case namesFile:
			files = append(files, PatchedFile{strings.TrimSpace(name), loss})
		case strings.HasPrefix(line, "*** ") && verb != "Begin Patch" && verb != "End Patch" && verb != "End of File":
			return nil, errors.New("the patch has a section that we don't know")
		}
	}
	if len(files) == 0 {
		return nil, errors.New("the patch names no file")
	}
	return files, nil
}

// applyPatch follows Codex's own program, which takes a patch as its argument or its input.
func (c call) applyPatch() word {
	patch := c.cmd.Stdin
	if len(c.args) > 0 {
		patch = c.args[0]
	}
	files, err := ReadPatch(patch.Text)
	if err != nil || !patch.Known() {
		c.Opaque(patch)
	}
	for _, file := range files {
		name := shellscan.Literal(file.Path)
		c.touch(Write, name)
		if file.Loss != 0 {
			c.loses(file.Loss, name)
		}
	}
	c.Written += int64(len(patch.Text))
	return shellscan.Unknown()
}
