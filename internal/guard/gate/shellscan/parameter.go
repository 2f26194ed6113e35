package shellscan

import (
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// SystemPath stands for the inherited $PATH.
const SystemPath = "/usr/bin:/bin"

func (st *state) positional() []Word {
	if v, ok := st.vars["@"]; ok {
		return v.values
	}
	return []Word{Unknown()}
}

func (s *scanner) lookup(name string, st *state) []Word {
	if v, ok := st.vars[name]; ok && name != "-" {
		if shellSets(name) {
			return []Word{Obscure(v.values...)}
		}
		s.spend(len(v.values)/16, 0)
		if s.stopped() {
			return []Word{Obscure(v.values...)}
		}
		return v.values
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		return []Word{nth(st.positional(), n-1)}
	}
	switch name {
	case "@", "*":
		return st.positional()
	case "PWD":
		return []Word{st.dir()}
	case "IFS":
		return []Word{Literal(" \t\n")}
	case "PATH":
		return []Word{Literal(SystemPath)}
	case "!":
		if s.hasJob {
			return []Word{{Text: LastJob}}
		}
	case "?", "#", "$", "RANDOM", "SECONDS", "LINENO", "UID", "EUID", "PPID", "USER", "LOGNAME", "HOSTNAME":
		return []Word{{Text: Token}}
	}
	if !s.testing {
		s.visitor.Inherit(name)
	}
	return []Word{Unknown()}
}

// shellSets is true of the variables that the shell overwrites with no assignment in sight.
func shellSets(name string) bool {
	switch name {
	case "_", "PWD", "OLDPWD", "DIRSTACK", "REPLY", "MAPFILE", "OPTARG", "COPROC", "PIPESTATUS", "FUNCNAME":
		return true
	}
	return strings.HasPrefix(name, "BASH_") && name != "BASH_SOURCE"
}

// nth is one of a list of words, any of which may stand for several if it is not known.
func nth(words []Word, n int) Word {
	for i, w := range words {
		switch {
		case i == n && (w.Known() || i == len(words)-1), w.Glob && len(words) == 1:
			return w
		case !w.Known():
			return Obscure(words...)
		}
	}
	return Word{}
}

// parameter expands $name and ${name…}. It gives several words only for an array.
func (s *scanner) parameter(p *syntax.ParamExp, st *state) []Word {
	if !s.enter() {
		return []Word{Unknown()}
	}
	defer s.leave()
	if p.Param == nil || (p.Excl && p.Index == nil) {
		s.visitor.Opaque(Unknown()) // ${!name} may read any variable, and run a subscript
		return []Word{Unknown()}
	}
	name, testing := p.Param.Value, s.testing
	isAlternate := p.Exp != nil && (p.Exp.Op == syntax.AlternateUnset || p.Exp.Op == syntax.AlternateUnsetOrNull)
	s.testing = testing || p.Length || isAlternate
	values := s.lookup(name, st)
	s.testing = testing

	values = s.index(p, values, st)
	if p.Length || p.Excl {
		return []Word{{Text: Token}}
	}
	if p.Slice != nil {
		for _, bound := range []syntax.ArithmExpr{p.Slice.Offset, p.Slice.Length} {
			if bound != nil {
				s.arithmetic(bound, st)
			}
		}
		if len(values) == 1 && p.Index == nil && syntax.ValidName(name) {
			return []Word{slice(values[0], p.Slice)}
		}
		return []Word{Obscure(values...)}
	}
	if p.Repl == nil && p.Exp == nil {
		return values
	}
	value := Obscure(values...)
	if len(values) == 1 {
		value = values[0]
	}
	if p.Repl != nil {
		return []Word{replace(value, s.value(p.Repl.Orig, st), s.value(p.Repl.With, st), p.Repl.All)}
	}
	operand := s.value(p.Exp.Word, st)
	if p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull {
		s.announce(name, operand, false, st)
	}
	if name == "TMPDIR" && value.Text == "" && p.Exp.Op == syntax.DefaultUnsetOrNull {
		return []Word{operand} // It is known to be empty.
	}
	if strings.ContainsAny(operand.Text, "*?") && !isBare(p.Exp.Word) {
		operand = Obscure(operand) // which of its wildcards were quoted is lost
	}
	return []Word{s.operate(value, p.Exp.Op, operand)}
}

// slice follows ${name:2} and ${name:0:2} on ASCII text, with bounds of one digit.
func slice(value Word, bounds *syntax.Slice) Word {
	digit := func(bound syntax.ArithmExpr) (n int, ok bool) {
		w, isWord := bound.(*syntax.Word)
		if !isWord || len(w.Lit()) != 1 {
			return 0, false
		}
		n, err := strconv.Atoi(w.Lit())
		return n, err == nil
	}
	offset, hasOffset := digit(bounds.Offset)
	length, hasLength := digit(bounds.Length)
	if bounds.Length == nil {
		length, hasLength = len(value.Text), true
	}
	if !hasOffset || !hasLength || !value.Known() || utf8.RuneCountInString(value.Text) != len(value.Text) {
		return Obscure(value)
	}
	rest := value.Text[min(offset, len(value.Text)):]
	return value.With(rest[:min(length, len(rest))])
}

// isBare says that a word has no quoting and no expansion.
func isBare(word *syntax.Word) bool {
	text := word.Lit()
	return text != "" && !strings.Contains(text, `\`)
}

func (s *scanner) index(p *syntax.ParamExp, values []Word, st *state) []Word {
	selector := ""
	if w, ok := p.Index.(*syntax.Word); ok {
		selector = w.Lit()
	}
	switch {
	case p.Param.Value == "@" || selector == "@":
		return values
	case p.Param.Value == "*" || selector == "*":
		return []Word{Join(values, " ")}
	case p.Index == nil:
		return []Word{nth(values, 0)}
	}
	if n, err := strconv.Atoi(selector); err == nil && n >= 0 {
		return []Word{nth(values, n)}
	}
	s.arithmetic(p.Index, st)
	return []Word{Obscure(values...)}
}

func (s *scanner) operate(value Word, op syntax.ParExpOperator, operand Word) Word {
	switch op {
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if value.Text != "" && value.Bounded() {
			return value
		}
		if value.Text == "" && op == syntax.AssignUnsetOrNull {
			s.visitor.Opaque(Unknown()) // the assignment is not carried forward
		}
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix, syntax.RemSmallPrefix, syntax.RemLargePrefix:
		if operand.Known() && value.Bounded() {
			s.spend(len(value.Text)*len(operand.Text)/16, 0)
			if !s.stopped() {
				return trim(value, op, operand.Text)
			}
		}
	case syntax.OtherParamOps:
		if operand.Text == "P" { // prompt expansion runs substitutions
			s.visitor.Opaque(Obscure(value))
		}
	}
	return Obscure(value, operand)
}

// trim removes a prefix or a suffix. On a glob it works on the pattern, which is right when the text to remove
// is spelled out there, as in ${f%.txt} over *.txt.
func trim(value Word, op syntax.ParExpOperator, pattern string) Word {
	// In these patterns * also matches a slash, and in path.Match it does not.
	hide := func(text string) string { return strings.ReplaceAll(text, "/", "\x02") }
	text, pattern := hide(value.Text), hide(pattern)
	if len(text) > 1024 || strings.ContainsAny(pattern, `[\`) {
		return Obscure(value)
	}
	prefix := op == syntax.RemSmallPrefix || op == syntax.RemLargePrefix
	for n := range len(text) + 1 {
		if op == syntax.RemLargePrefix || op == syntax.RemLargeSuffix {
			n = len(text) - n
		}
		if prefix && matches(pattern, text[:n]) {
			return value.With(value.Text[n:])
		}
		if !prefix && matches(pattern, text[len(text)-n:]) {
			return value.With(value.Text[:len(text)-n])
		}
	}
	if prefix && !value.Known() {
		return Obscure(value)
	}
	return value
}

func matches(pattern, text string) bool {
	ok, _ := path.Match(pattern, text)
	return ok
}

func replace(value, old, with Word, all bool) Word {
	plainPattern := old.Known() && old.Text != "" && !strings.ContainsAny(old.Text, "*?[#%")
	plainReplacement := with.Known() && !strings.Contains(with.Text, "&")
	tooLarge := len(value.Text)*len(with.Text) > 1<<16
	if !plainPattern || !plainReplacement || tooLarge {
		return Obscure(value, with)
	}
	// In a name that is not known, only a replacement that cannot lead elsewhere is followed.
	mayLeave := strings.Contains(with.Text, "/") || strings.Trim(with.Text, ".") == ""
	if !value.Known() && mayLeave {
		return Obscure(value, with)
	}
	count := 1
	if all {
		count = -1
	}
	return value.With(strings.Replace(value.Text, old.Text, with.Text, count))
}
