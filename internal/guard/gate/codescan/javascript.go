package codescan

import "strings"

var javascript = language{
	spawns: "child_process cluster worker_threads execa shelljs zx cross-spawn node-pty Bun.spawn* Bun.$ " +
		"Deno.run Deno.Command process.kill process.execve Worker",
	evaluates: "eval Function vm module.constructor module._* createRequire module.createRequire repl " +
		"inspector WebAssembly process.dlopen importScripts",
	reflects: `Reflect process.binding process._linkedBinding process.mainModule process.getBuiltinModule
		process.report require.main require.cache module.require module.children module.parent fs.then`,
	anywhere: "constructor __proto__ __defineGetter__ __lookupGetter__",
	sockets:  "net dgram tls Deno.connect* Deno.listen* Bun.connect Bun.listen",
	connects: "http https http2 dns fetch XMLHttpRequest WebSocket EventSource axios node-fetch undici got " +
		"ws request superagent ssh2 Deno.serve Bun.serve",
	environment:  "process.env Deno.env Bun.env import.meta.env",
	home:         "os.homedir",
	bare:         "process globalThis require fs Deno Bun",
	pathBuilders: "path.join path.resolve",
	files: map[Use]string{
		Looks:    "fs.exists* fs.stat* fs.lstat* fs.readdir* fs.access* process.chdir",
		Reads:    "fs.readFile* fs.createReadStream Deno.read* Bun.file process.loadEnvFile",
		Replaces: "fs.writeFile* fs.unlink* fs.truncate* Bun.write",
		Writes: `fs.appendFile* fs.createWriteStream fs.open* fs.mkdir* fs.rename* fs.copyFile* fs.cp* fs.chmod*
			fs.chown* fs.symlink* fs.link* Deno.write* Deno.open*`,
		Removes: "fs.rm* Deno.remove*",
	},
}

// node -e has its own modules in scope with no import.
const javascriptGlobals = `eval Function Reflect WebAssembly Worker fetch XMLHttpRequest WebSocket EventSource
	importScripts process require module globalThis Deno Bun import child_process cluster worker_threads vm repl
	inspector net dgram tls http https http2 dns fs os`

// JavaScript scans a JavaScript or TypeScript program.
func JavaScript(source string) Findings {
	tokens, readable := tokenize(source, false)
	s := newScan(&javascript, tokens, readable)
	bindings := map[int]bool{}
	for i := range tokens {
		s.javascriptImport(i, bindings)
	}
	for i, t := range tokens {
		isKey := s.is(i+1, ":") && (s.is(i-1, "{") || s.is(i-1, ","))
		isMember := (t.kind == literal && s.is(i-1, "[")) || (t.kind == name && s.is(i-1, "."))
		if (isKey || isMember) && isOneOf(s.anywhere, t.text) {
			s.Reflects = true
		}
		if t.kind == name && !s.is(i-1, ".") && !bindings[i] && !isKey {
			s.javascriptName(i)
		}
	}
	s.statements()
	return s.Findings
}

func (s *scan) javascriptName(i int) {
	full, next := s.dotted(i)
	_, known := s.aliases[s.at(i).text]
	for _, global := range []string{"globalThis", "global", "window", "self"} {
		rest, hasPrefix := strings.CutPrefix(full, global)
		isMember := strings.HasPrefix(rest, ".") || s.is(next, "[")
		isBareGlobal := global == "global" && rest == ""
		if hasPrefix && (isMember || isBareGlobal) {
			full, known = strings.TrimPrefix(rest, "."), true
			s.Reflects = s.Reflects || rest == ""
		}
	}
	if strings.HasPrefix(full, "this.process.") { // outside a class, this may be the global object
		full, known = strings.TrimPrefix(full, "this."), true
	}
	switch {
	case !known && !isOneOf(javascriptGlobals, s.at(i).text), full == "require.main" && s.is(next, "==="):
	case (full == "require" || full == "import") && s.is(next, "("):
		if s.at(next+1).kind != literal || !s.is(next+2, ")") {
			s.Evaluates = true
			return
		}
		module := s.module(s.at(next + 1).text)
		if full, after := s.members(module, next+3); after > next+3 || !s.isBound(i) {
			s.used(canonicalFS(full), after)
		}
	default:
		s.used(canonicalFS(full), next)
	}
}

// isBound reports whether the module that is imported at i is given to a name, whose uses are then followed.
func (s *scan) isBound(i int) bool {
	if s.is(i-1, "await") {
		i--
	}
	return s.is(i-1, "=") && !s.is(i-2, "]") && !s.is(i-3, ".") && !s.is(i-3, "(")
}

// canonicalFS gives one name to the ways to reach a function of fs.
func canonicalFS(full string) string {
	return strings.Replace(strings.Replace(full, "fs.default", "fs", 1), "fs.promises", "fs", 1)
}

// module notes an import, and returns the module's plain name.
func (s *scan) module(spelled string) string {
	plain := strings.TrimSuffix(strings.TrimPrefix(spelled, "node:"), "/promises")
	switch {
	case strings.Contains(plain, ":"):
		s.Evaluates = true // data: or a URL
	case strings.HasPrefix(plain, ".") || strings.HasPrefix(plain, "/"):
		s.file(plain, Reads, true)
	case plain == "fs-extra":
		return "fs"
	}
	s.named(plain)
	return plain
}

// javascriptImport records the names that an import or a require at i binds, and marks their tokens.
func (s *scan) javascriptImport(i int, bindings map[int]bool) {
	var source string
	last := i - 1
	switch {
	case (s.is(i, "from") || s.is(i, "import")) && s.at(i+1).kind == literal:
		source = s.module(s.at(i + 1).text)
	case (s.is(i, "require") || s.is(i, "import")) && s.is(i+1, "(") && s.at(i+2).kind == literal:
		if s.is(last, "await") {
			last--
		}
		if !s.is(last, "=") {
			return
		}
		source, _ = s.members(s.module(s.at(i+2).text), i+4)
		last--
	case s.is(i, "process") && s.is(i-1, "=") && s.is(i-2, "}"):
		source, _ = s.members("process", i+1)
		bindings[i], last = true, i-2
	default:
		return
	}
	s.bindNames(last, source, bindings)
}

// bindNames reads backwards from last, over the names that an import of source binds.
func (s *scan) bindNames(last int, source string, bindings map[int]bool) {
	inBraces := false
	for j := last; j >= 0 && !isOneOf("import export const let var ; ) (", s.at(j).text) && !s.endsImport(j); j-- {
		switch t := s.at(j); {
		case t.kind != name:
			isNested := inBraces && t.text == "}"
			inBraces = t.text == "}" || (inBraces && t.text != "{")
			if (isNested || isOneOf("... [ .", t.text)) && covers(s.bare, source) {
				s.Reflects = true
			}
		case s.is(j-1, "as") && s.is(j-2, "*"), !inBraces:
			s.aliases[t.text], bindings[j] = canonicalFS(source), true
			isAssigned := !s.is(j-1, "import") && s.is(last+1, "=")
			if isAssigned || s.is(j-1, "as") {
				return
			}
		case s.is(j-1, "as") || s.is(j-1, ":"):
			s.bind(t.text, source+"."+s.at(j-2).text)
			bindings[j], bindings[j-2], j = true, true, j-2
		default:
			s.bind(t.text, source+"."+t.text)
			bindings[j] = true
		}
	}
}

// endsImport finds the end of an earlier import, in a program with no semicolons.
func (s *scan) endsImport(i int) bool {
	return (s.at(i).kind == literal && s.is(i-1, "from")) || (s.is(i, "process") && s.is(i-1, "="))
}

func (s *scan) bind(local, full string) {
	s.aliases[local] = canonicalFS(full)
	s.named(full)
}
