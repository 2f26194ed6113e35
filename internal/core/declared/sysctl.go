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
	endsWell := strings.Trim(value, "-./") == value
	isName := strings.Trim(value, allowed) == "" && endsWell && !strings.Contains(value, "..")
	keys.require(isName, "sysctl", `is %q, which is not a name such as "net.ipv4.ip_forward"`, value)
	keys.require(s.wanted != "", "value", "is blank")
	if pending := keys.flag("pending_reboot"); pending != nil {
		standsAlone := value == runningKernel && s.wanted == ""
		keys.require(standsAlone, "pending_reboot", "needs sysctl = %q, and no value", runningKernel)
		return rebootCheck{*pending}
	}
	return s
}

func (s sysctl) value() string { return s.name }

// path is below /proc/sys. As for sysctl(8), dots and slashes trade places if a dot comes first.
func (s sysctl) path() string {
	if at := strings.IndexAny(s.name, "./"); at >= 0 && s.name[at] == '/' {
		return s.name
	}
	return strings.NewReplacer(".", "/", "/", ".").Replace(s.name)
}

// wasMisread is true for a name such as net.ipv4.conf.eth0/7.forwarding, which the release took for a path.
func (s sysctl) wasMisread() bool { return strings.Contains(s.name, "/") && s.path() != s.name }

func (s sysctl) setting() question {
	if s.wasMisread() {
		return batched("sysctls", s.path()).onlyToday()
	}
	return batched("sysctls", s.path())
}

func (s sysctl) questions() []question {
	if s.wasMisread() {
		return []question{s.setting(), batched("sysctls", s.name).onlyReleased()}
	}
	return []question{s.setting()}
}

// read takes a row of "is LINE" for each line of the value.
func (s sysctl) read(a *answers) (state, value string) {
	for _, row := range a.to(s.setting()).all(strconv.Itoa(a.places[s.setting()].position)) {
		var line string
		state, line, _ = strings.Cut(row, " ")
		value += " " + line
	}
	return state, strings.Join(strings.Fields(value), " ")
}

func (s sysctl) judge(a *answers) finding {
	result := look(fault.OnTarget("cat %s", "/proc/sys/"+s.path()))
	r := a.to(s.setting())
	state, value := s.read(a)
	switch {
	case state == "missing":
		return result.is(missing, "there is no such setting")
	case state == "unreadable":
		result.next = fault.OnTarget("ls -ld %s", "/proc/sys/"+s.path())
		return result.couldNotLook("this account may not read it, or it is a folder of settings")
	case state != "is":
		return result.couldNotLook(cmp.Or(r.problem, "the target left it out"))
	}
	result = result.is(present, "it is %q", shown(value))
	result.expect(s.wanted == "" || s.wanted == value, "it is %q; expected %q", shown(value), s.wanted)
	return result
}
