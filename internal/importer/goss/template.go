package goss

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// placeholder stands for a template's action. It is a plain word to YAML.
const placeholder = "TEMPLATE"

// maskTemplates makes a templated file readable as YAML, and keeps its line numbers. The function
// that it returns reports whether a line has an action, or is inside an if, a range or the like.
func maskTemplates(text string) (masked string, templated func(line int) bool) {
	action := regexp.MustCompile(`(?s)\{\{-?\s*(.*?)\s*-?\}\}`)
	touched := map[int]bool{}
	var out strings.Builder
	line, depth, done := 1, 0, 0
	copyUpTo := func(end int) {
		for piece := range strings.Lines(text[done:end]) {
			touched[line] = touched[line] || depth > 0
			line += strings.Count(piece, "\n")
		}
		out.WriteString(text[done:end])
	}
	for _, match := range action.FindAllStringSubmatchIndex(text, -1) {
		copyUpTo(match[0])
		touched[line] = true
		body := text[match[2]:match[3]]
		switch word, _, _ := strings.Cut(body, " "); {
		case slices.Contains([]string{"if", "range", "with", "define", "block"}, word):
			depth++
		case word == "end":
			depth--
		case word == "else", strings.HasPrefix(body, "/*"), strings.Contains(body, ":="):
			// These print nothing.
		default:
			out.WriteString(placeholder)
		}
		breaks := strings.Count(text[match[0]:match[1]], "\n")
		out.WriteString(strings.Repeat("\n", breaks))
		line += breaks
		done = match[1]
	}
	copyUpTo(len(text))
	return out.String(), func(line int) bool { return touched[line] }
}

// isTemplated looks at all of a test, and at what its aliases stand for. Each node is looked at once.
func isTemplated(node *yaml.Node, templated func(line int) bool, seen map[*yaml.Node]bool) bool {
	node = follow(node)
	if answer, known := seen[node]; known {
		return answer
	}
	seen[node] = false // an alias may lead back here
	seen[node] = templated(node.Line) || strings.Contains(node.Value, placeholder) ||
		slices.ContainsFunc(node.Content, func(inner *yaml.Node) bool { return isTemplated(inner, templated, seen) })
	return seen[node]
}
