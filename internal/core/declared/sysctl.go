package declared

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

type sysctl struct{ name, wanted string }

func readSysctl(value string, keys *reader) assertion {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-"
	s := sysctl{name: value, wanted: strings.Join(strings.Fields(keys.text("value")), " ")}
	// With ".." or a leading slash, a name could lead out of /proc/sys.
	startsWell := !strings.ContainsAny(value[:1], "-./")
	isName := strings.Trim(value, allowed) == "" && startsWell && !strings.Contains(value, "..")
	keys.require(isName, "sysctl", `is %q, which is not a name such as "net.ipv4.ip_forward"`, value)
	keys.require(s.wanted != "", "value", "is blank")
	return s
}

func (s sysctl) value() string { return s.name }

// setting asks by the path below /proc/sys. As for sysctl(8), a name with a slash is that path already.
func (s sysctl) setting() question {
	if strings.Contains(s.name, "/") {
		return batched("sysctls", s.name)
	}
	return batched("sysctls", strings.ReplaceAll(s.name, ".", "/"))
}

func (s sysctl) questions() []question { return []question{s.setting()} }

func (s sysctl) judge(a *answers) finding {
	result := look(fault.OnTarget("sudo sysctl %s", s.name))
	r := a.to(s.setting())
	state, value, _ := strings.Cut(r.first(strconv.Itoa(a.places[s.setting()].position)), " ")
	switch {
	case state == "missing":
		return result.is(missing, "there is no such setting")
	case state == "unreadable":
		return result.couldNotLook("this account may not read it")
	case state != "is":
		return result.couldNotLook(cmp.Or(r.problem, "the target left it out"))
	}
	value = strings.Join(strings.Fields(value), " ")
	result = result.is(present, "it is %q", shown(value))
	result.expect(s.wanted == "" || s.wanted == value, "it is %q; expected %q", shown(value), s.wanted)
	return result
}
