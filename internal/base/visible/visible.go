// Package visible shows a person every character of a text that they are asked to approve.
package visible

import (
	"fmt"
	"strings"
	"unicode"
)

// Line spells out, as in <U+200B>, each character that a terminal would hide or act on. That includes line breaks.
func Line(text string) string {
	var shown strings.Builder
	for _, r := range text {
		isHidden := unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		if !unicode.IsPrint(r) || isHidden {
			fmt.Fprintf(&shown, "<U+%04X>", r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// Lines is Line for each line of a text. Each starts with the margin, so that none can pass for a line of ours.
func Lines(margin, text string) []string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = margin + Line(strings.ReplaceAll(line, "\t", "    "))
	}
	return lines
}
