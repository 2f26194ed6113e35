package shellscan

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (s *scanner) stmts(list []*syntax.Stmt, st *state) result {
	r := either(st, Word{})
	exited := false
	for _, stmt := range list {
		st = reached(r.any(), st)
		next := s.stmt(stmt, st)
		if next.ok == nil && next.failed == nil {
			exited = true
		}
		next.out = sequence(r.out, next.out)
		r = next
	}
	if exited {
		return result{out: r.out}
	}
	return r
}

func (s *scanner) stmt(stmt *syntax.Stmt, st *state) result {
	if !s.enter() {
		return either(st, Unknown())
	}
	defer s.leave()
	defer s.withStdin(s.stdin)()
	st = s.runTraps(st)
	outputs := s.openRedirects(stmt.Redirs, st)
	r := s.command(stmt.Cmd, st)
	r.out = s.writeRedirects(outputs, r.out, st)
	if stmt.Negated {
		r.ok, r.failed = r.failed, r.ok
	}
	if stmt.Background {
		s.hasJob = true
		return either(st, r.out)
	}
	if slices.ContainsFunc(stmt.Redirs, mayFail) {
		r.failed = merge(r.failed, st) // a redirect that fails skips the command
	}
	return r
}

func (s *scanner) command(cmd syntax.Command, st *state) result {
	switch c := cmd.(type) {
	case nil:
		return either(st, perhaps(s.stdin, Word{})) // $(<file)
	case *syntax.CallExpr:
		return s.call(c, st)
	case *syntax.BinaryCmd:
		return s.chain(c, st)
	case *syntax.Block:
		return s.stmts(c.Stmts, st)
	case *syntax.Subshell:
		return either(st, s.stmts(c.Stmts, st).out)
	case *syntax.IfClause:
		return s.ifClause(c, st)
	case *syntax.CaseClause:
		return s.caseClause(c, st)
	case *syntax.ForClause:
		return s.forClause(c, st)
	case *syntax.WhileClause:
		return s.repeat(st, func(st *state) result {
			cond := s.stmts(c.Cond, st)
			body := s.stmts(c.Do, reached(cond.any(), st))
			return either(merge(cond.any(), body.any()), perhaps(cond.out, body.out))
		})
	case *syntax.FuncDecl:
		return either(s.declareFunction(c, st), Word{})
	case *syntax.DeclClause:
		return either(s.declare(c, st), Word{})
	case *syntax.TimeClause:
		if c.Stmt == nil {
			return either(st, Word{})
		}
		return s.stmt(c.Stmt, st)
	case *syntax.CoprocClause:
		defer s.withStdin(Unknown())()
		return either(st, s.stmt(c.Stmt, st).out)
	case *syntax.TestClause:
		s.test(c.X, st)
		return either(st, Word{})
	case *syntax.ArithmCmd, *syntax.LetClause:
		return either(s.arithmetic(c, st), Word{})
	}
	s.visitor.Opaque(Unknown())
	return either(st, Unknown())
}

// chain follows a && b || c or a | b | c. The tree leans left, so it is flattened first: a long chain is not nesting.
func (s *scanner) chain(c *syntax.BinaryCmd, st *state) result {
	links := []*syntax.BinaryCmd{c}
	for {
		left := links[len(links)-1].X
		next, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || left.Negated || left.Background || len(left.Redirs) > 0 || isPipe(next) != isPipe(c) {
			break
		}
		links = append(links, next)
	}
	slices.Reverse(links)
	r := s.stmt(links[0].X, st)
	for _, link := range links {
		switch link.Op {
		case syntax.AndStmt:
			next := s.stmt(link.Y, reached(r.ok, st))
			if r.out.Text != "" || !callsCd(link.X) {
				next.out = perhaps(r.out, next.out)
			}
			r = result{ok: next.ok, failed: merge(r.failed, next.failed), out: next.out}
		case syntax.OrStmt:
			next := s.stmt(link.Y, reached(r.failed, st))
			r = result{ok: merge(r.ok, next.ok), failed: next.failed, out: perhaps(r.out, next.out)}
		default:
			restore := s.withStdin(r.out)
			next := s.stmt(link.Y, st)
			restore()
			r = either(merge(st, next.any()), next.out) // zsh runs the last command in the current shell
		}
	}
	return r
}

func isPipe(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }

// callsCd recognises the first half of $(cd dir && pwd).
func callsCd(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && call.Args[0].Lit() == "cd"
}

func (s *scanner) ifClause(c *syntax.IfClause, st *state) result {
	var after *state
	var out Word
	for ; c != nil; c = c.Else {
		cond := s.stmts(c.Cond, st)
		body := s.stmts(c.Then, reached(cond.ok, st))
		after, out = merge(after, body.any()), perhaps(out, perhaps(cond.out, body.out))
		if len(c.Cond) == 0 {
			return either(after, out)
		}
		st = reached(cond.failed, st)
	}
	return either(merge(after, st), out)
}

func (s *scanner) caseClause(c *syntax.CaseClause, st *state) result {
	s.value(c.Word, st)
	after, entry := st, st
	var out Word
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			s.value(pattern, st)
		}
		body := s.stmts(item.Stmts, entry)
		after, out = merge(after, body.any()), perhaps(out, body.out)
		if item.Op != syntax.Break {
			entry = after
		}
	}
	return either(after, out)
}

func (s *scanner) forClause(c *syntax.ForClause, st *state) result {
	iter, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		st = s.arithmetic(c.Loop, st)
		return s.repeat(st, func(st *state) result { return s.stmts(c.Do, st) })
	}
	items := st.positional()
	if iter.InPos.IsValid() {
		items = s.fields(iter.Items, st)
	}
	if len(items) == 0 {
		items = []Word{Unknown()}
	}
	var out Word
	for _, item := range items {
		r := s.repeatIf(!item.Known() || c.Select, st, func(st *state) result {
			return s.stmts(c.Do, s.set(st, iter.Name.Value, scalar(item)))
		})
		if st, out = r.ok, perhaps(out, r.out); s.err != nil {
			break
		}
	}
	if iter.InPos.IsValid() && len(items) > 1 { // a break may leave any item behind
		st = s.bind(st, iter.Name.Value, scalar(Obscure(items...)))
	}
	return either(st, out)
}

func (s *scanner) repeat(st *state, pass func(*state) result) result {
	return s.repeatIf(true, st, pass)
}

// repeatIf follows a loop's body until one more pass changes no state, or just once.
func (s *scanner) repeatIf(again bool, st *state, pass func(*state) result) result {
	var out Word
	for {
		s.spend(1, 0)
		if s.stopped() {
			break
		}
		outer := s.jumps
		s.jumps = nil
		r := pass(st)
		next := merge(st, merge(r.any(), s.jumps))
		s.jumps = merge(outer, s.jumps) // "break 2" and "return" go further out
		out = perhaps(out, r.out)
		if !again || next.equal(st) {
			return either(next, out)
		}
		st = next
	}
	return either(st, out)
}

// test follows [[ ]], which runs nothing but may expand and may evaluate arithmetic.
func (s *scanner) test(expr syntax.TestExpr, st *state) {
	if !s.enter() {
		return
	}
	defer s.leave()
	switch t := expr.(type) {
	case *syntax.Word:
		s.checkSubscript(s.value(t, st))
	case *syntax.ParenTest:
		s.test(t.X, st)
	case *syntax.BinaryTest:
		s.test(t.X, st)
		s.test(t.Y, st)
	case *syntax.UnaryTest:
		s.testing = t.Op == syntax.TsEmpStr || t.Op == syntax.TsNempStr
		s.test(t.X, st)
		s.testing = false
	}
}

// arithmetic follows the substitutions and assignments inside an arithmetic expression.
func (s *scanner) arithmetic(node syntax.Node, st *state) *state {
	assign := func(target syntax.ArithmExpr) {
		if w, ok := target.(*syntax.Word); ok && w.Lit() != "" {
			st = s.set(st, w.Lit(), scalar(Word{Text: Token}))
		}
	}
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Word:
			s.checkSubscript(s.value(n, st))
			s.checkSubscript(st.vars[n.Lit()].values...)
			return false
		case *syntax.BinaryArithm:
			op := n.Op.String()
			isComparison := slices.Contains([]string{"==", "!=", "<=", ">="}, op)
			if strings.HasSuffix(op, "=") && !isComparison {
				assign(n.X)
			}
		case *syntax.UnaryArithm:
			if n.Op == syntax.Inc || n.Op == syntax.Dec {
				assign(n.X)
			}
		}
		if n == nil {
			return true
		}
		s.spend(1, 0)
		return !s.stopped()
	})
	return st
}

// checkSubscript reports text like 'a[$(cmd)]', which bash runs wherever it takes a number or a variable's name.
func (s *scanner) checkSubscript(words ...Word) {
	for _, w := range words {
		s.spend(0, len(w.Text))
		if s.stopped() {
			return
		}
		_, subscript, _ := strings.Cut(w.Text, "[")
		if strings.Contains(subscript, "$(") || strings.Contains(subscript, "`") {
			s.visitor.Opaque(Obscure(w))
		}
	}
}
