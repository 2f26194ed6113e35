package shellscan

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

type function struct {
	name            string
	body            *syntax.Stmt
	declaredIn      *state
	called, running bool
}

// bind sets a variable without telling the visitor.
func (s *scanner) bind(st *state, name string, v variable) *state {
	if len(st.vars) >= maxVariables {
		s.fail(ErrTooLarge)
		return st
	}
	s.spend(len(st.vars)/16, 0)
	return st.with(name, v)
}

func (s *scanner) set(st *state, name string, v variable) *state {
	old := st.vars[name]
	v.exported = v.exported || old.exported
	s.announce(name, Join(v.values, " "), v.exported, st)
	if old.readOnly {
		v = mergeVariables(old, v)
	}
	return s.bind(st, name, v)
}

func (s *scanner) announce(name string, value Word, exported bool, st *state) {
	for _, dir := range st.dirs {
		s.spend(0, len(value.Text))
		if !s.stopped() {
			s.visitor.Assign(name, value, dir, exported)
		}
	}
}

func (s *scanner) assign(a *syntax.Assign, st *state, export bool) *state {
	name := a.Name.Value
	v := variable{exported: export}
	switch {
	case a.Array != nil:
		for _, element := range a.Array.Elems {
			if element.Index != nil {
				s.arithmetic(element.Index, st)
				v.values = append(v.values, Obscure(s.value(element.Value, st)))
			} else if element.Value != nil {
				v.values = append(v.values, s.fields([]*syntax.Word{element.Value}, st)...)
			}
		}
		if a.Append {
			v.values = slices.Concat(s.lookup(name, st), v.values)
		}
		s.spend(len(v.values), 0)
	case a.Index != nil:
		s.arithmetic(a.Index, st)
		v.values = []Word{Obscure(s.value(a.Value, st))}
	case a.Append:
		v.values = []Word{sequence(Join(s.lookup(name, st), Hole), s.value(a.Value, st))}
	default:
		v.values = []Word{s.value(a.Value, st)}
		if old := st.vars[name].values; len(old) > 1 { // only an array's first element changes
			v.values = append(v.values, Obscure(old...))
		}
	}
	return s.set(st, name, v)
}

// declare follows export, declare, local, readonly and typeset.
func (s *scanner) declare(c *syntax.DeclClause, st *state) *state {
	export, prints, named := c.Variant.Value == "export", false, false
	readOnly := c.Variant.Value == "readonly"
	before := st
	for _, a := range c.Args {
		if a.Name == nil {
			option := s.value(a.Value, st)
			// Anything else is an assignment that is built at run time, or changes how later ones work.
			if !option.Known() || !strings.HasPrefix(option.Text, "-") || strings.Trim(option.Text, "-aAfFgprx") != "" {
				s.visitor.Opaque(Obscure(option))
				named = true
			}
			export = export || strings.Contains(option.Text, "x")
			readOnly = readOnly || strings.Contains(option.Text, "r")
			prints = prints || strings.Contains(option.Text, "p")
			named = named || strings.ContainsAny(option.Text, "fF")
			continue
		}
		named = true
		old, isSet := st.vars[a.Name.Value]
		switch {
		case !a.Naked:
			st = s.assign(a, st, export)
		case prints:
			s.lookup(a.Name.Value, st)
		case export && isSet:
			st = s.set(st, a.Name.Value, variable{values: old.values, exported: true})
		case isSet:
			st = s.bind(st, a.Name.Value, variable{values: []Word{Unknown()}, readOnly: old.readOnly})
		}
		if v, isSet := st.vars[a.Name.Value]; readOnly && isSet {
			v.readOnly = true
			st = s.bind(st, a.Name.Value, v)
		}
	}
	if c.Variant.Value == "local" && s.calls == 0 { // outside a function it fails
		st = merge(before, st)
	}
	if !named {
		s.program([]Word{Literal("printenv")}, st) // with no name, each of these prints the environment
	}
	return st
}

func (s *scanner) call(c *syntax.CallExpr, st *state) result {
	s.testing = testsForEmpty(c.Args)
	args := s.fields(c.Args, st)
	s.testing = false
	env := st
	for _, a := range c.Assigns {
		env = s.assign(a, env, len(args) > 0)
	}
	if len(args) == 0 || s.err != nil {
		return either(env, Word{})
	}
	r := s.dispatch(args, env)
	// An assignment before a command usually ends with it, but not before a special builtin of a POSIX shell.
	for _, a := range c.Assigns {
		r.ok, r.failed = s.undo(a.Name.Value, r.ok, st, args[0]), s.undo(a.Name.Value, r.failed, st, args[0])
	}
	return r
}

func (s *scanner) undo(name string, after, before *state, program Word) *state {
	if after == nil {
		return nil
	}
	_, had := before.vars[name]
	mayKeepIFS := name == "IFS" && program.Text != "read"
	if had || mayKeepIFS {
		return s.bind(after, name, scalar(Unknown()))
	}
	return after.without(name)
}

// testsForEmpty recognises [ -n "$NAME" ], which tells nothing of a secret's value.
func testsForEmpty(args []*syntax.Word) bool {
	if len(args) < 3 || len(args) > 4 {
		return false
	}
	program, operator := args[0].Lit(), args[1].Lit()
	return (program == "[" || program == "test") && (operator == "-n" || operator == "-z")
}

func (s *scanner) dispatch(args []Word, st *state) result {
	if v, ok := st.vars[args[0].Text+"()"]; ok {
		n, err := strconv.Atoi(v.values[0].Text)
		if err != nil { // which function it is, if any, depends on the path taken
			s.visitor.Opaque(Unknown())
			return either(st, s.program(args, st))
		}
		return s.callFunction(s.functions[n], args[1:], st)
	}
	isWrapper := func(w Word) bool { return w.Text == "command" || w.Text == "builtin" }
	for len(args) > 1 && isWrapper(args[0]) && !strings.HasPrefix(args[1].Text, "-") {
		args = args[1:]
	}
	if r, ok := s.builtin(args, st); ok {
		return r
	}
	return either(st, s.program(args, st))
}

func (s *scanner) program(args []Word, st *state) Word {
	var out Word
	for i, dir := range st.dirs {
		printed := s.visitor.Command(&Command{Args: args, Dir: dir, Stdin: s.stdin, scanner: s, env: st})
		if i > 0 && printed != out {
			printed = Obscure(printed, out)
		}
		out = printed
	}
	return out
}

func (s *scanner) declareFunction(c *syntax.FuncDecl, st *state) *state {
	if c.Name == nil {
		s.visitor.Opaque(Unknown())
		return st
	}
	n := slices.IndexFunc(s.functions, func(f *function) bool { return f.body == c.Body })
	if n < 0 {
		n = len(s.functions)
		s.functions = append(s.functions, &function{name: c.Name.Value, body: c.Body})
	}
	s.spend(len(s.functions)/16, 0)
	st = s.bind(st, c.Name.Value+"()", scalar(Literal(strconv.Itoa(n))))
	s.functions[n].declaredIn = st
	return st
}

func (s *scanner) callFunction(f *function, args []Word, st *state) result {
	if f.running {
		s.visitor.Recursion(forksItself(f))
		return either(st, Unknown())
	}
	f.called, f.running = true, true
	outer := s.jumps
	s.jumps = nil
	s.calls++
	r := s.stmt(f.body, s.bind(st, "@", variable{values: args}))
	s.calls--
	after := merge(r.any(), s.jumps)
	s.jumps, f.running = merge(outer, s.jumps), false
	if after == nil {
		return result{out: r.out}
	}
	// Merging with the caller's state makes unknown whatever the function changed, local or not.
	after = merge(st, after).with("@", variable{values: st.positional()})
	return either(after, r.out)
}

// forksItself reports whether a function starts itself in the background, or pipes into itself.
func forksItself(f *function) bool {
	callsItself := func(stmt *syntax.Stmt) bool {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		return ok && len(call.Args) > 0 && call.Args[0].Lit() == f.name
	}
	for node := range syntax.Preorder(f.body) {
		if stmt, ok := node.(*syntax.Stmt); ok && stmt.Background && callsItself(stmt) {
			return true
		}
		if pipe, ok := node.(*syntax.BinaryCmd); ok && isPipe(pipe) && callsItself(pipe.X) && callsItself(pipe.Y) {
			return true
		}
	}
	return false
}

// uncalledFunctions follows those that this script only declares: the shell may live on, and call them later.
func (s *scanner) uncalledFunctions() {
	for i := 0; i < len(s.functions) && s.err == nil; i++ {
		if f := s.functions[i]; !f.called {
			s.callFunction(f, []Word{Unknown()}, f.declaredIn)
		}
	}
}
