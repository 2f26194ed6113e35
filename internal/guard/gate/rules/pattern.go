package rules

import (
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
)

// A Pattern is a program's name, then words that its arguments must have, as in "git push --force|-f".
//
// A bar separates alternatives, and * is any text. A word with a dash is an option, which may stand anywhere, in a
// cluster, or with a value. The first other word is the subcommand, unless "..." comes before it; the rest must
// follow in order.
type Pattern string

// Matches reports whether the program, by its bare name, and its arguments fit.
func (p Pattern) Matches(name string, args []string) bool {
	program, rest, _ := strings.Cut(strings.TrimSpace(string(p)), " ")
	return oneOf(program, name) && argumentsFit(rest, args)
}

func argumentsFit(pattern string, args []string) bool {
	next, anchored := 0, true
	for word := range strings.FieldsSeq(pattern) {
		switch {
		case word == "...":
			anchored = false
		case word[0] == '-':
			if !slices.ContainsFunc(args, func(arg string) bool { return isOption(word, arg) }) {
				return false
			}
		default:
			for ; next < len(args) && !oneOf(word, args[next]); next++ {
				// An operand straight after an option may be its value, with the subcommand still to come.
				if anchored && !isDashed(args[next]) && (next == 0 || !isDashed(args[next-1])) {
					return false
				}
			}
			if next == len(args) {
				return false
			}
			next, anchored = next+1, false
		}
	}
	return true
}

// isDashed counts cargo's +nightly too.
func isDashed(arg string) bool { return len(arg) > 1 && (arg[0] == '-' || arg[0] == '+') }

func oneOf(alternatives, text string) bool {
	for alternative := range strings.SplitSeq(alternatives, "|") {
		if alternative == text || (strings.Contains(alternative, "*") && wildcard.Match(alternative, text)) {
			return true
		}
	}
	return false
}

func isOption(alternatives, arg string) bool {
	if len(arg) < 2 || arg[0] != '-' {
		return false
	}
	name, _, _ := strings.Cut(arg, "=")
	for option := range strings.SplitSeq(alternatives, "|") {
		inCluster := len(option) == 2 && arg[1] != '-' && strings.Contains(name[1:], option[1:])
		// Git and GNU programs take any prefix of a long option that is unambiguous.
		shortened := len(name) > 2 && name[1] == '-' && strings.HasPrefix(option, name)
		if inCluster || shortened || oneOf(option, name) || oneOf(option, arg) {
			return true
		}
	}
	return false
}

type entry struct {
	arguments string
	rule      *Rule
}

var byProgram = sync.OnceValue(func() map[string][]entry {
	index := make(map[string][]entry, 512)
	for _, rule := range all {
		for pattern := range strings.SplitSeq(rule.Commands, ";") {
			programs, arguments, _ := strings.Cut(strings.TrimSpace(pattern), " ")
			for program := range strings.SplitSeq(programs, "|") {
				if program != "" {
					index[program] = append(index[program], entry{arguments, rule})
				}
			}
		}
	}
	return index
})

// Match returns the rules whose Commands the program and its arguments fit.
func Match(name string, args []string) []*Rule {
	var met []*Rule
	for _, e := range byProgram()[name] {
		if argumentsFit(e.arguments, args) && !e.rule.excepts(name, args) {
			met = append(met, e.rule)
		}
	}
	return met
}

func (r *Rule) excepts(name string, args []string) bool {
	return r.Except != "" && slices.ContainsFunc(strings.Split(r.Except, ";"), func(pattern string) bool {
		return Pattern(pattern).Matches(name, args)
	})
}
