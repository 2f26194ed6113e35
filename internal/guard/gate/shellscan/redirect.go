package shellscan

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An output is a redirect whose content is known only once its command has been followed.
type output struct {
	path   Word // empty for a copy of another descriptor
	stdout bool
	append bool
}

// mayFail is false for the usual ways to keep a command quiet.
func mayFail(r *syntax.Redirect) bool {
	target := r.Word.Lit()
	joinsOutputs := r.Op == syntax.DplOut && (target == "1" || target == "2")
	return target != "/dev/null" && !joinsOutputs
}

// openRedirects reports what a statement reads, sets its stdin, and returns where it writes.
func (s *scanner) openRedirects(redirects []*syntax.Redirect, st *state) []output {
	var outputs []output
	for _, r := range redirects {
		feed := func(in Word) {
			if r.N != nil && r.N.Value != "0" {
				in = Obscure(in, s.stdin) // it may be read through /dev/fd
			}
			s.stdin = in
		}
		stdout := r.N == nil || r.N.Value == "1"
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			feed(s.hereDocument(r, st))
		case syntax.WordHdoc:
			feed(sequence(s.value(r.Word, st), Literal("\n")))
		case syntax.RdrIn:
			for _, path := range s.fields([]*syntax.Word{r.Word}, st) {
				for _, dir := range st.dirs {
					s.visitor.Redirect(Redirect{Path: path, Dir: dir})
				}
				if path.Text != "/dev/null" {
					feed(Obscure(path))
				}
			}
		default:
			if r.Op == syntax.DplIn || r.Op == syntax.RdrInOut {
				feed(Unknown())
			}
			for _, path := range s.fields([]*syntax.Word{r.Word}, st) {
				if (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(path.Text, "0123456789-") == "" {
					path = Word{}
				}
				whole := r.Op == syntax.RdrOut || r.Op == syntax.RdrClob || r.Op == syntax.RdrAll || r.Op == syntax.DplOut
				outputs = append(outputs, output{path: path, stdout: stdout, append: !whole})
			}
		}
	}
	return outputs
}

// writeRedirects reports each file written, and returns what is left of out.
func (s *scanner) writeRedirects(outputs []output, out Word, st *state) Word {
	left := out
	for _, o := range outputs {
		if o.stdout {
			left = perhaps(out, Word{})
		}
		if o.path.Text == "" {
			continue
		}
		content := out
		if !o.stdout || o.append {
			content = Obscure(out)
		}
		isDevice := strings.HasPrefix(o.path.Text, "/dev/") && o.path.Text != "/dev/null"
		if o.stdout && !isDevice {
			left = Word{}
		}
		for _, dir := range st.dirs {
			s.visitor.Redirect(Redirect{Path: o.path, Dir: dir, Write: true, Append: o.append, Content: content})
		}
	}
	return left
}

func (s *scanner) hereDocument(r *syntax.Redirect, st *state) Word {
	if r.Hdoc == nil {
		return Word{}
	}
	if !isBare(r.Word) {
		text := r.Hdoc.Lit() // a quoted delimiter turns expansion off
		s.spend(0, len(text))
		return Literal(text)
	}
	e := expansion{scanner: s, st: st, whole: true}
	e.parts(r.Hdoc.Parts, inHereDocument)
	return Join(e.finish(), " ")
}
