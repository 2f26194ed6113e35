package shellscan

import (
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
)

// maxDirs is how many possible working directories are told apart.
const maxDirs = 6

// A state is what is known of the shell at one point. It is never changed once made. Nil means unreachable.
type state struct {
	dirs []Word
	// vars holds what the script has set; any other name is the environment's. The positional parameters are
	// "@", the stack of cd and pushd is "-", and a function is its name followed by "()".
	vars map[string]variable
}

type variable struct {
	values   []Word // one, unless it is an array
	exported bool
	readOnly bool // an assignment to it may fail
}

func scalar(w Word) variable { return variable{values: []Word{w}} }

func initialState(dir, home string) *state {
	st := &state{dirs: []Word{Literal(dir)}}
	if home != "" {
		st.vars = map[string]variable{"HOME": {values: []Word{Literal(home)}, exported: true}}
	}
	return st
}

func (st *state) with(name string, v variable) *state {
	vars := make(map[string]variable, len(st.vars)+1)
	maps.Copy(vars, st.vars)
	vars[name] = v
	return &state{dirs: st.dirs, vars: vars}
}

func (st *state) without(name string) *state {
	vars := maps.Clone(st.vars)
	delete(vars, name)
	return &state{dirs: st.dirs, vars: vars}
}

// child is the state of a new shell started in dir.
func (st *state) child(dir Word) *state {
	vars := maps.Clone(st.vars)
	maps.DeleteFunc(vars, func(_ string, v variable) bool { return !v.exported })
	return &state{dirs: []Word{dir}, vars: vars}
}

func (st *state) dir() Word {
	if len(st.dirs) == 1 {
		return st.dirs[0]
	}
	return Unknown()
}

func (st *state) equal(other *state) bool {
	return slices.Equal(st.dirs, other.dirs) && maps.EqualFunc(st.vars, other.vars, func(a, b variable) bool {
		return a.exported == b.exported && a.readOnly == b.readOnly && sameWords(a.values, b.values)
	})
}

// merge is what is known where either of two paths may have been taken.
func merge(a, b *state) *state {
	if a == nil || a == b {
		return b
	}
	if b == nil {
		return a
	}
	out := &state{dirs: slices.Clone(a.dirs), vars: make(map[string]variable, len(a.vars))}
	for _, dir := range b.dirs {
		if !slices.Contains(out.dirs, dir) {
			out.dirs = append(out.dirs, dir)
		}
	}
	if len(out.dirs) > maxDirs || slices.Contains(out.dirs, Unknown()) {
		out.dirs = []Word{Unknown()}
	}
	for _, side := range []*state{a, b} {
		for name := range side.vars {
			x, inA := a.vars[name]
			y, inB := b.vars[name]
			if inA && inB {
				out.vars[name] = mergeVariables(x, y)
			} else if !secretname.Matches(name) { // a secret that may still be the environment's stays so
				v := side.vars[name]
				out.vars[name] = variable{values: []Word{Obscure(v.values...)}, readOnly: v.readOnly}
			}
		}
	}
	return out
}

func mergeVariables(a, b variable) variable {
	out := variable{values: a.values, exported: a.exported && b.exported, readOnly: a.readOnly || b.readOnly}
	switch {
	case sameWords(a.values, b.values):
	case isNumber(a.values) && isNumber(b.values):
		out.values = []Word{{Text: Token}}
	default:
		out.values = []Word{Obscure(slices.Concat(a.values, b.values)...)}
	}
	return out
}

// sameWords is quick for a long array that neither path has touched.
func sameWords(a, b []Word) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

func isNumber(values []Word) bool {
	if len(values) != 1 || values[0].Text == "" {
		return false
	}
	return values[0].Text == Token || strings.Trim(values[0].Text, "0123456789") == ""
}

// A result is where a statement leaves the shell if it succeeds and if it fails, and what it prints.
type result struct {
	ok, failed *state
	out        Word
}

func either(st *state, out Word) result { return result{ok: st, failed: st, out: out} }

func (r result) any() *state { return merge(r.ok, r.failed) }

// reached stands in for an unreachable state, because dead code is judged too.
func reached(st, otherwise *state) *state {
	if st == nil {
		return otherwise
	}
	return st
}
