package declared

import "github.com/spark-remote/spark-remote/internal/base/fault"

type group struct{ name string }

func readGroup(value string, keys *reader) assertion {
	keys.require(!isNumber(value), "group", "is a number; write the group's name")
	return group{value}
}

func (g group) value() string         { return g.name }
func (g group) questions() []question { return []question{batched("groups", g.name)} }

func (g group) judge(a *answers) finding {
	result := look(fault.OnTarget("getent group -- %s", g.name))
	r := a.to(g.questions()[0])
	found, exists := findAccount(r, g.name)
	switch {
	case r.problem != "":
		return result.couldNotLook(r.problem)
	case !exists:
		return result.is(missing, "there is no such group")
	}
	return result.is(present, "gid %s", shown(found.id))
}
