package agent

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
)

const maxGlobs = 256

func (e *Event) list(path, pattern string) { e.matching(gate.List, path, pattern) }

// matching adds a step for each choice of a pattern, such as the two of "{a,b}".
func (e *Event) matching(kind gate.StepKind, path, pattern string) {
	for _, choice := range e.expandBraces(pattern) {
		e.add(kind, cmp.Or(path, ".")).Pattern = choice
	}
}

// search takes globs that match at any depth. They may be divided by spaces or commas, and one with "!" only excludes.
func (e *Event) search(path, globs string) { e.searchAs(gate.Search, path, globs) }

// grep takes the arguments of Claude's Grep, which Copilot shares. Unless told to, it shows only the names of files.
func (e *Event) grep(path string) {
	kind, globs := gate.Read, e.input.text("glob")
	if e.input.text("output_mode") == "content" {
		kind = gate.Search
	}
	if fileType := e.input.text("type"); globs == "" && fileType != "" {
		globs = programs.GlobOfType(fileType)
	}
	e.searchAs(kind, path, globs)
}

func (e *Event) searchAs(kind gate.StepKind, path, globs string) {
	before := len(e.Call.Steps)
	for _, choice := range e.expandBraces(globs) {
		for glob := range strings.FieldsFuncSeq(choice, func(r rune) bool { return isSpace(r) || r == ',' }) {
			if glob[0] != '!' {
				e.add(kind, cmp.Or(path, ".")).Pattern = "**/" + glob
			}
		}
	}
	if len(e.Call.Steps) == before {
		e.add(kind, cmp.Or(path, "."))
	}
}

func (e *Event) expandBraces(pattern string) (choices []string) {
	waiting := []string{pattern}
	for len(waiting) > 0 {
		if len(choices)+len(waiting) > maxGlobs || len(pattern) > 4096 {
			e.fail(errors.New("a pattern is too long, or has too many choices"))
			return nil
		}
		next := waiting[0]
		waiting = waiting[1:]
		// The first closing brace ends an innermost group.
		head, tail, closed := strings.Cut(next, "}")
		open := strings.LastIndexByte(head, '{')
		if !closed || open < 0 {
			choices = append(choices, next)
			continue
		}
		for choice := range strings.SplitSeq(head[open+1:], ",") {
			waiting = append(waiting, head[:open]+choice+tail)
		}
	}
	return choices
}
