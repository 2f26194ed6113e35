package shellscan

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// builtin follows the commands that change the shell itself. Others are left to the visitor.
func (s *scanner) builtin(args []Word, st *state) (result, bool) {
	rest := args[1:]
	switch args[0].Text {
	case "cd", "pushd", "popd":
		return s.changeDir(args[0].Text, rest, st), true
	case "eval":
		return s.script(Join(rest, " "), st), true
	case "exit":
		return result{}, true
	case "break", "continue", "return":
		s.jumps = merge(s.jumps, st)
	case "trap":
		s.trap(rest, st)
	case "set":
		st = s.setOptions(rest, st)
	case "shift":
		params := st.positional()
		if len(rest) > 0 || len(params) == 0 || !params[0].Known() {
			params = []Word{{}, Obscure(params...)}
		}
		st = s.bind(st, "@", variable{values: params[1:]})
	case "unset":
		s.checkSubscript(rest...)
		for _, name := range skipOptions(rest) {
			st = s.unset(name, st)
		}
	case "read", "mapfile", "readarray", "getopts":
		st = s.read(args, st)
	case "printf":
		if len(rest) == 0 || !strings.HasPrefix(rest[0].Text, "-v") {
			return result{}, false
		}
		st = s.read(slices.Concat(args[:1], []Word{rest[0].With(rest[0].Text[2:])}, rest[1:min(2, len(rest))]), st)
	case "test", "[":
		s.checkSubscript(rest...)
	default:
		return result{}, false
	}
	return either(st, Word{}), true
}

func skipOptions(args []Word) []Word {
	for len(args) > 0 && len(args[0].Text) > 1 && args[0].Text[0] == '-' {
		args = args[1:]
	}
	return args
}

func (s *scanner) changeDir(name string, args []Word, st *state) result {
	operands := skipOptions(args)
	// -P follows links, and the -n of pushd and popd stays where it is.
	options := args[:len(args)-len(operands)]
	unusual := slices.ContainsFunc(options, func(w Word) bool { return w.Text != "--" && w.Text != "-L" })
	_, backIsSet := st.vars["OLDPWD"]
	args = operands
	target, previous := Unknown(), nth(st.vars["-"].values, 0)
	switch {
	case unusual:
	case name == "popd" && len(args) == 0, len(args) == 1 && args[0].Text == "-":
		// One step back is remembered, and only for the command that undoes the last one.
		undoes := nth(st.vars["-"].values, 1).Text
		if previous.Text != "" && !backIsSet && (name != "popd" || undoes == "pushd") {
			target = previous
		}
	case name == "cd" && len(args) == 0:
		target = Join(s.lookup("HOME", st), " ")
	case name != "popd" && len(args) == 1 && !strings.HasPrefix(args[0].Text, "+"):
		target = args[0]
	}
	s.program([]Word{Literal("cd"), target}, st)

	moved := &state{vars: st.vars}
	sure := true
	for _, dir := range st.dirs {
		to := target.In(dir)
		to = to.With(path.Clean(to.Text))
		if !target.Bounded() || !dir.Bounded() {
			to = Unknown()
		}
		if !slices.Contains(moved.dirs, to) {
			moved.dirs = append(moved.dirs, to)
		}
		if sure {
			s.spend(0, len(to.Text))
			sure = !s.stopped() && s.visitor.IsDir(to)
		}
	}
	moved = s.bind(moved, "-", variable{values: []Word{st.dir(), Literal(name)}})
	if sure {
		return result{ok: moved}
	}
	return result{ok: moved, failed: st}
}

func (s *scanner) setOptions(args []Word, st *state) *state {
	if len(args) == 0 {
		s.program([]Word{Literal("printenv")}, st)
	}
	for i := 0; i < len(args); i++ {
		switch text := args[i].Text; {
		case text == "--":
			return s.bind(st, "@", variable{values: args[i+1:]})
		case !args[i].Known():
			s.visitor.Opaque(Obscure(args[i]))
		case !strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "+"):
			return s.bind(st, "@", variable{values: args[i:]})
		case strings.ContainsAny(text, "Pk"): // these change how cd and arguments are read
			s.visitor.Opaque(Unknown())
		case strings.HasSuffix(text, "o") && i+1 < len(args):
			i++
			if !args[i].Known() || args[i].Text == "physical" || args[i].Text == "keyword" {
				s.visitor.Opaque(Unknown())
			}
		}
	}
	return st
}

func (s *scanner) unset(name Word, st *state) *state {
	if !name.Known() {
		s.visitor.Opaque(Obscure(name))
		return st
	}
	base, _, _ := strings.Cut(name.Text, "[")
	for _, key := range []string{base, base + "()"} {
		if _, ok := st.vars[key]; ok || key == "PWD" || key == "USER" {
			st = s.bind(st, key, scalar(Unknown()))
		}
	}
	return st
}

// read sets the variables named in args. A line of a list of files is one of those files; anything else is unknown.
func (s *scanner) read(args []Word, st *state) *state {
	s.checkSubscript(args...)
	var names []string
	for i, arg := range args[1:] {
		name, _, _ := strings.Cut(arg.Text, "[")
		if strings.HasPrefix(name, "-") {
			if strings.Contains(name, "C") { // mapfile's callback
				s.visitor.Opaque(Unknown())
			}
			_, name, _ = strings.Cut(name, "a") // as in read -aNAME
		}
		if syntax.ValidName(name) {
			names = append(names, name)
		} else if !arg.Known() && args[i].Text != "-p" {
			s.visitor.Opaque(Obscure(arg))
		}
	}
	value := Obscure(s.stdin)
	wholeLine := !slices.ContainsFunc(args[1:], func(w Word) bool {
		return strings.HasPrefix(w.Text, "-") && w.Text != "-r" && w.Text != "-d"
	})
	if args[0].Text == "read" && s.stdin.Glob && len(names) == 1 && wholeLine {
		value = s.stdin.With(strings.TrimRight(s.stdin.Text, "\n"))
	}
	for _, name := range names {
		st = s.set(st, name, scalar(value))
	}
	return st
}
