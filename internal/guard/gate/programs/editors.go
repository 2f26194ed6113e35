package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file reads the scripts of sed and awk, which can write files and run commands.

func (c call) sed() word {
	u := usage{operands: Read, pattern: "-e --expression -f --file", text: "-e --expression -l", runs: "-f --file"}
	for i, arg := range c.args {
		if arg.Text == "" && i > 0 && c.args[i-1].Text == "-i" { // BSD's way to ask for no backup
			c.args = slices.Delete(slices.Clone(c.args), i, i+1)
			break
		}
	}
	l := u.parse(c.args)
	scripts := l.values("-e --expression")
	if len(scripts) == 0 && len(l.operands) > 0 && !l.has(u.runs) {
		scripts = l.operands[:1]
	}
	script := shellscan.Join(scripts, "\n")
	if !script.Bounded() || l.abbreviates("--expression") || !c.sedScript(script.Text) {
		c.Opaque(script)
	}
	if l.has("-i --in-place") {
		c.touch(Write, u.files(c, l)...)
		c.showsNothing = true
	}
	return u.follow(c)
}

// sedScript notes the files that a script names, and reports whether it runs no command.
func (c call) sedScript(script string) bool {
	for script != "" {
		command, ok := script[0], true
		script = script[1:]
		switch command {
		case '/':
			script, ok = skipDelimited(script, '/', true)
		case '\\':
			ok = script != ""
			if ok {
				script, ok = skipDelimited(script[1:], script[0], true)
			}
		case 's', 'y':
			ok = script != ""
			if ok {
				delimiter := script[0]
				script, ok = skipDelimited(script[1:], delimiter, command == 's')
				if ok {
					script, ok = skipDelimited(script, delimiter, false)
				}
				script = strings.TrimLeft(script, "gpiImM0123456789")
			}
		case 'r', 'R', 'w', 'W':
			var file string
			file, script, _ = strings.Cut(script, "\n")
			how := Read
			if command == 'w' || command == 'W' {
				how = Write
			}
			c.touch(how, word{Text: strings.TrimSpace(file)})
		case 'a', 'i', 'c', '#':
			for more := true; more; {
				var text string
				text, script, _ = strings.Cut(script, "\n")
				more = command != '#' && strings.HasSuffix(text, `\`) && !strings.HasSuffix(text, `\\`)
			}
		case ':', 'b', 't', 'T':
			script = strings.TrimLeft(script, " ")
			script = strings.TrimLeftFunc(script, func(r rune) bool { return !strings.ContainsRune("; \t\n}", r) })
		default:
			ok = strings.IndexByte(" \t\n;{}!,~+$0123456789=dDgGhHlnNpPqQxzFIM"+shellscan.Token, command) >= 0
		}
		if !ok {
			return false
		}
	}
	return true
}

// skipDelimited returns what follows the next delimiter that is neither escaped nor in a bracket of a pattern.
func skipDelimited(text string, delimiter byte, isPattern bool) (rest string, found bool) {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == delimiter:
			return text[i+1:], true
		case text[i] == '\\':
			i++
		case text[i] == '[' && isPattern:
			end := bracket().FindStringIndex(text[i:])
			if end == nil {
				return "", false
			}
			i += end[1] - 1
		}
	}
	return "", false
}

var (
	bracket = pattern(`^\[\^?\]?(?:\[:\w+:\]|[^\]])*\]`)
	// A slash starts a pattern only where no value has just ended.
	awkText = pattern(`"(?:[^"\\\n]|\\.)*"|(^|[~(,;{}!&|\n])\s*/(?:[^/\\\n]|\\.)+/|#.*`)
	awkRuns = pattern(`\b(?:system|getline|ARGV|SYMTAB)\b|@|(?:^|[^|])\|(?:[^|]|$)` +
		`|\bprintf?\b(?:[^;}\n]|[,\\]\s*\n)*>`)
	awkLookup = pattern(`ENVIRON(?:\["(\w+)"\])?`)
)

func (c call) awk() word {
	u := usage{
		operands: Read,
		pattern:  "-f --file -e --source",
		text:     "-F -v -e --source --field-separator",
		runs:     "-i -l -E -W --include --load --exec",
		read:     "-f --file",
	}
	l := u.parse(c.args)
	programs := l.values("-e --source")
	files := l.values(u.read)
	for _, file := range files {
		c.execute(file, nil, c.unreadable)
	}
	if len(files) == 0 && len(programs) == 0 && len(l.operands) > 0 {
		programs = l.operands[:1]
	}
	program := shellscan.Join(programs, "\n")
	isReadable := program.Bounded() && !l.abbreviates("--source --file")
	if !isReadable || awkRuns().MatchString(awkText().ReplaceAllString(program.Text, "$1 0")) {
		c.Opaque(program)
	}
	for _, use := range awkLookup().FindAllStringSubmatch(program.Text, -1) {
		c.readVariable(use[1])
	}
	return u.follow(c)
}
