package declared

import "github.com/spark-remote/spark-remote/internal/base/fault"

type group struct{ name string }

func readGroup(value string, keys *reader) assertion {
	keys.require(!isNumber(value), "group", "is a number; write the group's name")
	return group{readAccountName(keys, "group", value)}
}

func (g group) value() string         { return g.name }
func (g group) questions() []question { return groupNamed(g.name).questions() }

func (g group) judge(a *answers) finding {
	result := look(fault.OnTarget("getent group %s || grep -F -e %[1]s /etc/group", g.name))
	found, problem := groupNamed(g.name).find(a)
	switch {
	case problem != "":
		return result.couldNotLook(problem)
	case found == nil:
		return result.is(missing, "there is no such group")
	}
	return result.is(present, "gid %s", shown(found.id))
}
