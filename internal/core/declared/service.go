package declared

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

type service struct {
	name    string
	enabled *bool
	ofUser  bool
}

func readService(value string, keys *reader) assertion {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.@\\-"
	// systemctl would take anything else for a pattern, a path or an option.
	isName := strings.Trim(value, allowed) == "" && !strings.ContainsAny(value[:1], "-@.") && len(value) <= 200
	keys.require(isName, "service", "is %q, which is not the name of one unit or service", value)
	isTemplate := strings.HasSuffix(value, "@") || strings.Contains(value, "@.")
	keys.require(!isTemplate, "service", "is a template; name an instance, as in getty@tty1")
	return service{name: value, enabled: keys.flag("enabled"), ofUser: keys.oneOf("scope", "system", "user") == "user"}
}

func (s service) value() string { return s.name }

func (s service) qualifiers() []string {
	if s.ofUser {
		return []string{"user"}
	}
	return nil
}

func (s service) state() question {
	if s.ofUser {
		return batched("user_services", s.name)
	}
	return batched("services", s.name)
}

func (s service) questions() []question { return []question{s.state()} }

// A serviceState is in systemd's words, which the script also uses for OpenRC.
type serviceState struct{ load, active, detail, boot string }

func (s service) judge(a *answers) finding {
	r := a.to(s.state())
	result := look(fault.OnTarget("systemctl status %s", s.name))
	if s.ofUser {
		result = look(fault.OnTarget("systemctl --user status %s", s.name))
	} else if r.has("openrc") {
		result = look(fault.OnTarget("rc-service %s status", s.name))
	}
	fields := strings.Split(r.first(strconv.Itoa(a.places[s.state()].position)), ",")
	if r.problem != "" || len(fields) != 4 {
		return result.couldNotLook(cmp.Or(r.problem, "the service manager did not describe it"))
	}
	state := serviceState{fields[0], fields[1], fields[2], fields[3]}
	described := shown(state.active + " (" + state.detail + ")")
	switch {
	case state.active == "active", state.active == "reloading":
		result = result.is(present, "%s", described)
	case state.active == "inactive" && state.load == "not-found":
		result = result.is(missing, "there is no such service")
	case state.active == "inactive", state.active == "failed":
		result = result.is(missing, "it is %s", described)
	default:
		result = result.is(between, "it is %s", described)
	}
	if s.enabled != nil {
		s.judgeEnabled(&result, state.boot)
	}
	return result
}

// judgeEnabled counts what `systemctl is-enabled` does, except for the states that a reboot ends.
func (s service) judgeEnabled(result *finding, boot string) {
	found := shown(cmp.Or(boot, "not enabled"))
	if *s.enabled {
		lasts := slices.Contains([]string{"enabled", "static", "alias", "indirect", "generated"}, boot)
		result.expect(lasts, "at boot it is %s; expected enabled", found)
		return
	}
	isOff := slices.Contains([]string{"", "disabled", "masked", "static", "linked"}, boot)
	result.expect(isOff, "at boot it is %s; expected disabled", found)
}
