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
	commands, isPlain := "", false
	if script.Bounded() && !l.abbreviates("--expression") {
		commands, isPlain = c.sedScript(script.Text)
	}
	if !isPlain {
		c.Opaque(script)
	} else if editsWithoutBackup(c.args) && sedErases(script.Text, commands, l.has("-n --quiet --silent")) {
		c.loses(Overwritten, u.files(c, l)...)
	}
	if l.has("-i --in-place") {
		c.touch(Write, u.files(c, l)...)
		c.showsNothing = true
	}
	return u.follow(c)
}

// blanksLine is a substitution that leaves nothing of a line.
const blanksLine = `s[/|#,]\^?\.[*+]\$?[/|#,]{2}[gms]*`

// erasesAll is a command of sed that leaves nothing of any line.
const erasesAll = `\s*(?:[01]\s*,\s*\$|/\^?(?:\.\*?)?/|/\$/)?\s*(?:[dDQz]|` + blanksLine + `)\s*`

var (
	inPlace     = pattern(`^(?:-[a-hj-zA-Z0-9]*i|--in-place)$`) // what follows the i is the backup's ending
	erasesFirst = pattern(`^` + erasesAll + `(?:[;\n]|$)`)
	erasesLast  = pattern(`[;\n]` + erasesAll + `;?$`)
	perlErases  = pattern(`(?:^|;)\s*` + blanksLine + `\s*(?:;|$)`)
)

func editsWithoutBackup(args []word) bool {
	return slices.ContainsFunc(args, func(arg word) bool { return inPlace().MatchString(arg.Text) })
}

// sedErases is true of a script that leaves nothing of a file, whatever that holds.
func sedErases(script, commands string, isQuiet bool) bool {
	const printing, jumping = "pPl=aicrR", "btTnNq"
	switch {
	case erasesFirst().MatchString(script):
		return true
	case strings.ContainsAny(commands, printing):
		return false
	}
	return isQuiet || (erasesLast().MatchString(script) && !strings.ContainsAny(commands, jumping))
}

// sedScript notes the files that a script names. It gives its commands' letters, and whether it runs no program.
func (c call) sedScript(script string) (commands string, isPlain bool) {
	var letters []byte
	for script != "" {
		command, ok := script[0], true
		script = script[1:]
		letters = append(letters, command)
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
				rest := strings.TrimLeft(script, "gpiImM0123456789")
				if strings.Contains(script[:len(script)-len(rest)], "p") {
					letters = append(letters, 'p')
				}
				script = rest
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
			return "", false
		}
	}
	return string(letters), true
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
