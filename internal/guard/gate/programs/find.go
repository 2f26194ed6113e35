package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

const findTests = `-type -xtype -maxdepth -mindepth -size -mtime -mmin -atime -amin -ctime -cmin -perm -user -group
	-links -newermt -regex -iregex -regextype -lname -printf -fstype -inum -uid -gid`

// A search is what one find command asks for.
type search struct {
	names    []string // of the files that it selects
	named    bool     // the present alternative has a name
	deletes  bool
	commands [][]word
	formats  bool
}

func (c call) find() word {
	args := c.args
	followsLinks := slices.ContainsFunc(args, func(w word) bool { return listed("-L -follow", w.Text) })
	for len(args) > 0 && (listed("-H -L -P -E -X -d -s -x --", args[0].Text) || strings.HasPrefix(args[0].Text, "-O")) {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(w word) bool { return strings.HasPrefix(w.Text, "-") || listed("( !", w.Text) })
	if end < 0 {
		end = len(args)
	}
	roots := args[:end]
	if len(roots) == 0 {
		roots = []word{shellscan.Literal(".")}
	}
	c.touch(Look, roots...)
	s := c.readSearch(args[end:])
	found := anyBelow(roots, s.names...)
	c.meetsIf(followsLinks && (s.deletes || len(s.commands) > 0), rules.UnknownPath)
	if s.deletes {
		c.touch(Remove, found)
	}
	for _, command := range s.commands {
		for file := range strings.Lines(found.Text) {
			c.withInput(word{}).runWith(command, "{}", found.With(strings.TrimSuffix(file, "\n")))
		}
	}
	if s.formats || len(s.commands) > 0 {
		return shellscan.Unknown()
	}
	return found
}

func (c call) readSearch(args []word) search {
	var s search
	next := func(i int) word {
		if i+1 < len(args) {
			return args[i+1]
		}
		return word{}
	}
	for i := 0; i < len(args); i++ {
		negated := i > 0 && listed("! -not", args[i-1].Text)
		switch text := args[i].Text; {
		case listed("-name -iname -path -ipath -wholename", text):
			if !negated && next(i+1).Text != "-prune" {
				s.names, s.named = append(s.names, strings.TrimPrefix(next(i).Text, "./")), true
			}
			i++
		case text == "-empty" && !negated:
			s.names, s.named = append(s.names, shellscan.Token), true
		case text == "-prune":
			s.named = true // this alternative selects nothing
		case listed("-o -or ,", text):
			s.endAlternative()
		case text == "(" && negated:
			s.names = append(s.names, "*")
		case text == "-delete":
			s.deletes = true
			s.act()
		case listed("-exec -execdir -ok -okdir", text):
			end := slices.IndexFunc(args[i:], func(w word) bool { return w.Text == ";" || w.Text == "+" })
			if end < 0 {
				end = len(args) - i
			}
			s.commands = append(s.commands, args[i+1:i+end])
			s.act()
			i += end
		case listed("-fprint -fprint0 -fprintf -fls", text):
			c.touch(Write, next(i))
		case listed("-files0-from -D -f", text), !args[i].Bounded():
			c.meets(rules.UnknownPath)
		case listed(findTests, text):
			s.formats = s.formats || text == "-printf"
			i++
		}
	}
	s.endAlternative()
	return s
}

// act notes an action. One that comes before any name applies to every file.
func (s *search) act() {
	if !s.named {
		s.names, s.named = append(s.names, "*"), true
	}
}

func (s *search) endAlternative() {
	s.act()
	s.named = false
}
