// Package spelling finds a known value after URL, JSON, HTML or shell quoting, and in base64.
package spelling

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/spark-remote/spark-remote/internal/base/names"
)

// maxValue bounds the pattern. Of a longer value, only the plain spelling is found.
const maxValue = 4 << 10

// A Value is text to look for. Quoting leaves letters and digits alone, and may escape any other character.
type Value struct {
	text string
	// landmark is the longest run of letters and digits, which every spelling has.
	landmark string
	pattern  func() *regexp.Regexp // nil if there is only one spelling
	encoded  func() []string
}

func isEscapable(r rune) bool {
	return !names.IsAlnum(r)
}

// Of is cheap. The pattern is compiled when it is first needed.
func Of(text string) Value {
	v := Value{text: text, encoded: sync.OnceValue(func() []string { return encodings(text) })}
	if len(text) > maxValue || !strings.ContainsFunc(text, isEscapable) {
		return v
	}
	for run := range strings.FieldsFuncSeq(text, isEscapable) {
		if len(run) > len(v.landmark) {
			v.landmark = run
		}
	}
	v.pattern = sync.OnceValue(func() *regexp.Regexp { return compile([]rune(text)) })
	return v
}

// IsIn reports whether text holds the value in any spelling, or in base64.
func (v Value) IsIn(text string) bool {
	return Parts{v}.IsIn(text)
}

func (v Value) isSpelledIn(text string) bool {
	return strings.Contains(text, v.text) || len(v.Escaped(text)) > 0
}

// Escaped returns the start and the end of each escaped spelling in text. It may return plain ones too.
func (v Value) Escaped(text string) [][]int {
	if v.pattern == nil || !strings.Contains(text, v.landmark) || !strings.ContainsAny(text, `%\&'"+`) {
		return nil
	}
	return v.pattern().FindAllStringIndex(text, -1)
}

func compile(value []rune) *regexp.Regexp {
	var pattern strings.Builder
	for i, r := range value {
		if !isEscapable(r) {
			pattern.WriteRune(r)
			continue
		}
		// A shell's quotes close and open again around a quote mark, as in 'it'"'"'s'.
		var quotes string
		if (r == '\'' || r == '"') && i > 0 && i < len(value)-1 {
			quotes = `[\\'"]{0,4}`
		}
		pattern.WriteString(quotes + "(?:" + strings.Join(spellingsOf(r), "|") + ")" + quotes)
	}
	return regexp.MustCompile(pattern.String())
}

// spellingsOf puts the plain one last, so that %25 is not read as a percent sign and two digits.
func spellingsOf(r rune) []string {
	const backslash = `\\{1,4}`
	var url, hex, octal, json string
	for _, b := range []byte(string(r)) {
		url += fmt.Sprintf("%%(?:25)?%02x", b)
		hex += fmt.Sprintf(backslash+"x%02x", b)
		octal += fmt.Sprintf(backslash+"%03o", b)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		json += fmt.Sprintf(backslash+"u%04x", unit)
	}
	numeric := []string{url, hex, octal, json, fmt.Sprintf(backslash+"x%x", r), fmt.Sprintf("&#0?%d;|&#x%x;", r, r)}
	named := map[rune]string{
		' ': `\+`, '\n': backslash + "n", '\r': backslash + "r", '\t': backslash + "t",
		'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;", '\'': "&apos;",
	}
	spellings := []string{"(?i:" + strings.Join(numeric, "|") + ")", named[r], `\\{0,3}` + regexp.QuoteMeta(string(r))}
	return slices.DeleteFunc(spellings, func(s string) bool { return s == "" })
}
