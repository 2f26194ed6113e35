package probes

import (
	"slices"
	"strings"
)

// compact takes out the blanks and line breaks that a shell does not need, and leaves quoted text alone.
// Each function then has one line. It does not parse the script. A test does, and fails if the meaning changes.
func compact(script string) string {
	out := make([]byte, 0, len(script))
	var quote byte
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == '\\' && quote != '\'' && script[i+1] != '\n':
			out = append(out, script[i:i+2]...)
			i++
		case quote != 0:
			out = append(out, c)
			if c == quote {
				quote = 0
			}
		case strings.IndexByte(" \t\n\\", c) >= 0:
			before, after := script[:i], skipBlanks(script[i:])
			gap := script[i : len(script)-len(after)]
			out = append(out, separator(before, gap, after)...)
			i += len(gap) - 1
		default:
			out = append(out, c)
			if c == '\'' || c == '"' {
				quote = c
			}
		}
	}
	return string(out)
}

func skipBlanks(text string) string {
	for {
		rest, continued := strings.CutPrefix(strings.TrimLeft(text, " \t\n"), "\\\n")
		if !continued {
			return rest
		}
		text = rest
	}
}

// separator is the shortest text that does the work of a gap between two words.
func separator(before, gap, after string) string {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	lastWord := line[strings.LastIndexAny(line, " \t")+1:]
	endsCommand := gap[0] == '\n'
	isEscaped := strings.HasSuffix(before[:len(before)-1], `\`)
	endsInOperator := strings.IndexByte(";|&", before[len(before)-1]) >= 0 && !isEscaped
	isAlone := strings.TrimLeft(line, "\t") == lastWord && !strings.Contains(lastWord, "(")
	endsPattern := strings.HasSuffix(lastWord, "*)") || (isAlone && strings.HasSuffix(lastWord, ")"))
	inArithmetic := strings.LastIndex(line, "$((") > strings.LastIndex(line, "))")
	switch {
	case after == "" || line == "}":
		return "\n"
	case endsInOperator, endsPattern, inArithmetic, strings.HasSuffix(lastWord, "()"), strings.HasPrefix(after, ";;"):
		return ""
	case endsCommand && !slices.Contains([]string{"{", "do", "then", "else", "in"}, lastWord):
		return ";"
	case !endsCommand && strings.IndexByte("|&<>", after[0]) >= 0:
		return ""
	}
	return " "
}
