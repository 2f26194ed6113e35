package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/codescan"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

var standardInput = shellscan.Literal("-")

func (c call) inline() {
	if c.noShell {
		c.meets(rules.InlineCode)
	}
}

func (c call) inlineShell(script word, args []word) word {
	c.inline()
	return c.cmd.Shell(script, args)
}

// shell reads a file that is run with no interpreter named, so its first line chooses one.
func (c call) shell(code word, args []word) word {
	switch first, _, _ := strings.Cut(code.Text, "\n"); {
	case !strings.HasPrefix(first, "#!") || hasAnySuffix(first, "/sh", "bash", " sh"):
		return c.cmd.Shell(code, args)
	case strings.Contains(first, "python"):
		return c.scanned(codescan.Python)(code, args)
	case strings.Contains(first, "node"):
		return c.scanned(codescan.JavaScript)(code, args)
	}
	return c.unreadable(code, args)
}

func (c call) unreadable(code word, _ []word) word {
	c.Opaque(code)
	return shellscan.Unknown()
}

// script follows an interpreter that runs its first operand, or else its input.
func (c call) script(operands []word, interpret func(word, []word) word) word {
	if len(operands) == 0 {
		operands = []word{standardInput}
	}
	code, given := c.content(operands[0])
	if given && isStream(operands[0]) {
		if code.Text == "" { // it would wait for commands that the gate never sees
			code = shellscan.Unknown()
		}
		c.mention(operands[1:]...)
		return interpret(code, operands[1:])
	}
	c.execute(operands[0], operands[1:], interpret)
	c.args = operands[1:]
	if name := BareName(operands[0].Text); listed(keptInProjects, name) {
		c.starts(name, c.args)
	}
	return builder.follow(c)
}

func (c call) shellProgram() word {
	u := usage{text: "-o", runs: "--rcfile --init-file -O", ordered: true}
	l := u.parse(c.args)
	u.apply(c, l)
	isUnusual := func(setting word) bool { return !listed("pipefail errexit nounset xtrace", setting.Text) }
	unsetsOption := strings.HasPrefix(firstText(l.operands), "+")
	if l.has("-k -P") || slices.ContainsFunc(l.values("-o"), isUnusual) || unsetsOption {
		c.Opaque(shellscan.Unknown()) // these change how the script is read
	}
	switch {
	case l.has("-c") && len(l.operands) > 0:
		return c.inlineShell(l.operands[0], l.operands[min(2, len(l.operands)):])
	case l.has("-n") && len(l.options) == 1:
		c.touch(Read, l.operands...)
		return word{}
	case l.has("-s"):
		l.operands = append([]word{standardInput}, l.operands...)
	}
	if len(l.operands) > 0 {
		c.readsScript(l.operands[0], l.operands[1:], true)
	}
	return c.script(l.operands, c.withInput(word{}).cmd.Shell)
}

func (c call) source() word {
	if len(c.args) > 0 {
		c.readsScript(c.args[0], c.args[1:], true)
	}
	// What it defines or where it moves to would last, so only a file that was there before is taken on trust.
	return c.script(c.args, func(code word, args []word) word {
		c.Opaque(code)
		return c.withInput(word{}).cmd.Shell(code, args)
	})
}

// Code gives the effects of a program that the scanner reads.
func Code(source string, scan func(string) codescan.Findings, at Place) (Effects, error) {
	r := &reader{Place: at}
	r.code(scan(source), shellscan.Literal(at.Dir))
	return r.result(nil)
}

func (c call) scanned(scan func(string) codescan.Findings) func(word, []word) word {
	return func(code word, _ []word) word {
		c.spend(len(code.Text))
		if c.overBudget() || !code.Known() {
			return c.unreadable(code, nil)
		}
		c.code(scan(code.Text), c.cmd.Dir)
		return c.output()
	}
}

var accessOf = [...]Access{
	codescan.Looks: Look, codescan.Reads: Read, codescan.Replaces: Write, codescan.Writes: Write,
	codescan.Removes: Remove,
}

func (r *reader) code(found codescan.Findings, dir word) {
	r.Builds = true // an import may run any module of the workspace
	for _, finding := range []struct {
		found bool
		rule  *rules.Rule
	}{
		{found.Unreadable, rules.UnknownCode},
		{found.Spawns, rules.CodeSpawns},
		{found.Evaluates, rules.CodeEvaluates},
		{found.Reflects, rules.CodeReflects},
		{found.Connects, rules.CodeConnects},
		{found.Spawns && found.Sockets, rules.ReverseShell},
		{found.DropsData, rules.DestroyData},
		{found.UnknownPath, rules.UnknownPath},
	} {
		if finding.found {
			r.meets(finding.rule)
		}
	}
	for _, name := range found.Variables {
		r.readVariable(name)
	}
	for _, file := range found.Files {
		name := file.Path
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = r.Home + name[1:]
		}
		target := word{Text: name, Glob: strings.Contains(name, "*")}
		r.access(accessOf[file.Use], target, dir)
		isEdit := slices.Contains(found.Files, codescan.File{Path: file.Path, Use: codescan.Reads})
		if file.Use == codescan.Replaces && !isEdit {
			r.lose(Overwritten, target, dir)
		}
	}
	r.judgeSQL(strings.ToLower(strings.Join(found.Statements, ";")))
}

func (c call) python() word {
	u := usage{text: "-W -X --check-hash-based-pycs", ordered: true}
	interpret := c.scanned(codescan.Python)
	for i, arg := range c.args {
		if !strings.HasPrefix(arg.Text, "-") && (i == 0 || !u.takesValue(c.args[i-1].Text)) {
			break
		}
		// -c and -m end the options, in a cluster too. The rest of a cluster after -W or -X is a value.
		at := strings.IndexAny(arg.Text, "cmiWX")
		if at < 1 || arg.Text[0] != '-' || arg.Text[1] == '-' || arg.Text[at] == 'W' || arg.Text[at] == 'X' {
			continue
		}
		if arg.Text[at] == 'i' { // it goes on to run its input
			return c.unreadable(c.output(), nil)
		}
		rest := c.args[i+1:]
		if attached := arg.Text[at+1:]; attached != "" {
			rest = append([]word{arg.With(attached)}, rest...)
		}
		switch {
		case len(rest) == 0:
			return word{}
		case arg.Text[at] == 'm':
			return c.pythonModule(rest)
		}
		c.inline()
		c.mention(rest[1:]...)
		return interpret(rest[0], nil)
	}
	l := u.parse(c.args)
	if l.has("-V") {
		return shellscan.Unknown()
	}
	return c.script(l.operands, interpret)
}

func (c call) pythonModule(args []word) word {
	module := args[0]
	c.args = args[1:]
	const unreadableModules = "timeit pdb code pty runpy asyncio webbrowser ftplib smtplib telnetlib urllib.request"
	switch _, known := catalogue()[module.Text]; {
	case !module.Known(), listed(unreadableModules, module.Text):
		return c.unreadable(module, nil)
	case listed("http.server SimpleHTTPServer", module.Text):
		bind := (usage{text: "-b --bind"}).parse(c.args).values("-b --bind")
		if len(bind) != 1 || !listed("127.0.0.1 localhost ::1", bind[0].Text) {
			c.meets(rules.Serve)
		}
	case listed("cProfile profile", module.Text):
		profiler := usage{text: "-s -m", write: "-o", ordered: true}
		l := profiler.parse(c.args)
		profiler.apply(c, l)
		if inner := l.values("-m"); len(inner) > 0 {
			return c.cmd.Run(slices.Concat([]word{c.cmd.Args[0], shellscan.Literal("-m")}, inner[:1], l.operands))
		}
		return c.script(l.operands, c.scanned(codescan.Python))
	case strings.HasPrefix(module.Text, "pip."):
		return c.cmd.Run(append([]word{shellscan.Literal("pip")}, c.args...))
	case module.Text == "json.tool":
		return c.inputThenOutput()
	case known:
		return c.cmd.Run(args)
	}
	c.execute(module.With(strings.ReplaceAll(module.Text, ".", "/")+".py"), nil, c.scanned(codescan.Python))
	return builder.follow(c)
}

func (c call) node() word {
	inline := "-e --eval -p --print -pe"
	preloads := "-r --require --import --loader --experimental-loader"
	u := usage{text: inline + " " + preloads + " --input-type --run", runs: "-i --interactive", ordered: true}
	l := u.parse(c.args)
	u.apply(c, l)
	interpret := c.scanned(codescan.JavaScript)
	for _, module := range l.values(preloads) {
		if strings.Contains(module.Text, ":") {
			c.Opaque(module)
		}
		c.execute(module, nil, interpret)
	}
	if code := l.values(inline); len(code) > 0 {
		c.inline()
		if strings.HasPrefix(code[0].Text, "-") { // as in -p -e CODE
			code = append(code, l.operands...)
		}
		c.mention(l.operands...)
		return interpret(shellscan.Join(code, "\n"), nil)
	}
	if scripts := l.values("--run"); len(scripts) > 0 {
		name := scripts[0].Text
		c.runsPackageScripts([]string{name}, name, usage{}.parse(l.operands).operands)
	}
	if l.has("-v --test --run") {
		return builder.follow(c)
	}
	// What looks like a script may be the value of an option that is not known, with inline code still to come.
	mayBeValue := len(l.options) > 0 && len(l.operands) > 0 && !strings.Contains(l.operands[0].Text, ".")
	if mayBeValue && u.parse(l.operands[1:]).has(inline) {
		return c.unreadable(shellscan.Unknown(), nil)
	}
	return c.script(l.operands, interpret)
}

// perlSubstitution is s/…/…/ with nothing in it that Perl would run.
var perlSubstitution = pattern(`^(?:\s*s/(?:[^/\\@$]|\\.|\$[\d/])*?\$?/(?:[^/\\@$]|\\.|\$\d)*/[gimsx]*\s*;?)+$`)

func onlySubstitutes(perl word) bool {
	return perl.Known() && !strings.Contains(perl.Text, "?{") && perlSubstitution().MatchString(perl.Text)
}

func (c call) otherInterpreter() word {
	inline := "-e -E -c -r --eval --command -Command"
	switch c.name {
	case "perl", "ruby":
		inline = "-e -E"
	case "php":
		inline = "-r -B -R -E"
	}
	u := usage{text: inline + " -I", runs: "-M -m", ordered: true}
	l := u.parse(c.args)
	u.apply(c, l)
	code := l.values(inline)
	switch {
	case len(code) == 0 && l.has("-v"):
		return shellscan.Unknown()
	case len(code) == 0:
		return c.script(l.operands, c.unreadable)
	}
	c.inline()
	if all := shellscan.Join(code, ";"); c.name != "perl" || !onlySubstitutes(all) {
		c.Opaque(all)
	} else if editsWithoutBackup(c.args) && (!l.has("-p") || perlErases().MatchString(all.Text)) {
		c.loses(Overwritten, l.operands...) // only -p prints the lines
	}
	c.showsNothing = l.has("-i")
	c.touch(Read, l.operands...)
	if l.has("-i") {
		c.touch(Write, l.operands...)
	}
	if slices.ContainsFunc(l.operands, func(w word) bool { return strings.ContainsAny(w.Text, "|<>") }) {
		c.Opaque(shellscan.Unknown()) // Perl opens such a name as a command
	}
	return c.output(l.operands...)
}
