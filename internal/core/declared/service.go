package declared

import (
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

type service struct {
	name            string
	enabled         *bool
	ofUser, oneshot bool
	minAge          time.Duration
}

func readService(value string, keys *reader) assertion {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.@\\-"
	refuseImpossibleName(keys, "service", value, "write one check for each unit")
	// systemctl would take anything else for a pattern, a path or an option.
	isName := strings.Trim(value, allowed) == "" && !strings.ContainsAny(value[:1], "-@.") && len(value) <= 200
	keys.require(isName, "service", "is %q, which is not the name of one unit or service", value)
	isTemplate := strings.HasSuffix(value, "@") || strings.Contains(value, "@.")
	keys.require(!isTemplate, "service", "is a template; name an instance, as in getty@tty1")
	return service{
		name:    value,
		enabled: keys.flag("enabled"),
		ofUser:  keys.oneOf("scope", "system", "user") == "user",
		oneshot: isTrue(keys.flag("oneshot")),
		minAge:  keys.duration("min_age"),
	}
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

func (s service) status(name string, r *reply) report.Next {
	switch {
	case r.has("unmanaged"):
		return fault.OnTarget("cat /proc/1/comm")
	case r.has("openrc"):
		// A plain account's PATH lacks it.
		return fault.OnTarget("/sbin/rc-service %s status", strings.TrimSuffix(name, ".service"))
	case s.ofUser:
		return fault.OnTarget("systemctl --user status %s", name)
	}
	return fault.OnTarget("systemctl status %s", name)
}

func (s service) judge(a *answers) finding {
	r := a.to(s.state())
	switch {
	case r.problem != "":
		return look(s.status(s.name, r)).couldNotLook(r.problem)
	case a.Released:
		return s.judgeReleased(a, r)
	}
	return s.judgeUnit(a.Evidence, readManager(r), r)
}

func (s service) judgeUnit(e Evidence, m manager, r *reply) finding {
	result := look(s.status(s.name, r))
	u := m.units[s.name]
	if u == nil || u.active == "" {
		return result.couldNotLook("the service manager did not describe it")
	}
	result.details = m.evidence(u)
	result = s.judgeState(result, m, u)
	if result.presence != present && u.load != "not-found" {
		result.or = OfferLogs(e.Target, e.Logs, s.name, u.id)
	}
	isUmbrella := u.sub == "exited" || strings.HasSuffix(u.id, ".target")
	if part := m.brokenPart(u); part != nil && isUmbrella && u.isActive() {
		result.next, result.details = s.status(part.id, r), m.evidence(part)
		result.or = OfferLogs(e.Target, e.Logs, part.id)
		return result.is(between, "its part %s %s", shown(part.id), m.trouble(part))
	}
	if s.minAge > 0 {
		age, known := m.since(u.started)
		result.expect(known, "could not look at its age: the service manager gave no time")
		result.expect(!known || age >= s.minAge,
			"it has run for %s; expected at least %v", units.About(age), units.Duration(s.minAge))
	}
	if s.enabled != nil {
		s.judgeBoot(&result, m, u)
	}
	return result
}

func (s service) judgeBoot(result *finding, m manager, u *unit) {
	boot, why := m.atBoot(u)
	if boot != unread {
		result.expect(!*s.enabled || boot == starts, "at boot it %s; expected enabled", why)
		result.expect(*s.enabled || boot == staysDown, "at boot it %s; expected disabled", why)
		return
	}
	result.expect(false, "could not look at the next boot: unit files have changed since systemd read them")
	switch {
	case result.presence != present: // Its status says more.
	case s.ofUser:
		result.next = fault.OnTarget("systemctl --user daemon-reload")
	default:
		result.next = fault.OnTarget("sudo systemctl daemon-reload")
	}
}

func (s service) judgeState(result finding, m manager, u *unit) finding {
	switch trigger := m.waitingTrigger(u); {
	case s.oneshot && u.hasFinished():
		return result.is(present, "it has run, and succeeded")
	case u.isDown() && trigger != "":
		return result.is(between, "it is %s, and %s can start it", u.state(), shown(trigger))
	case u.active == "inactive" && u.load == "not-found":
		return result.is(missing, "there is no such service")
	case u.isDown():
		return result.is(missing, "it is %s", u.state())
	case m.trouble(u) != "":
		return result.is(between, "it %s", m.trouble(u))
	case m.passingAccount != "":
		result.next = fault.OnTarget("sudo loginctl enable-linger %s", m.passingAccount)
		return result.is(between, "it runs only while %s is logged in, since linger is off", shown(m.passingAccount))
	case u.hasLostItsDaemon() && !s.oneshot:
		result.expects = "it to be running, or oneshot = true if it leaves no daemon"
		return result.is(between, "it was started, but no process of it is seen")
	}
	return result.is(present, "%s", u.state())
}

// judgeReleased reads a row of "LOAD,ACTIVE,SUB,FILE-STATE". That hides a restart loop, a dead part and a socket.
// So it settles only that a service is down and that nothing can start it.
func (s service) judgeReleased(a *answers, r *reply) finding {
	result := look(s.status(s.name, r))
	fields := strings.Split(r.first(strconv.Itoa(a.places[s.state()].position)), ",")
	if len(fields) != 4 {
		return result.couldNotLook("the service manager did not describe it")
	}
	u := unit{load: fields[0], active: fields[1], sub: fields[2]}
	isMisspelt := r.has("openrc") && strings.HasSuffix(s.name, ".service")
	cannotStart := u.load == "masked" || (u.load == "not-found" && !isMisspelt)
	if !u.isDown() || !cannotStart {
		return result.couldNotLook("it is " + u.state() + ", but " + a.needsTodaysScript())
	}
	result.expect(!isTrue(s.enabled), "at boot it can't be loaded (%s); expected enabled", shown(u.load))
	return result.is(missing, "it is %s, and %s", u.state(), shown(u.load))
}
