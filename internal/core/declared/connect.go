package declared

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

type connect struct {
	to       endpoint
	protocol string // empty if any connection will do
	seconds  int
}

func readConnect(value string, keys *reader) assertion {
	return connect{
		to:       keys.endpoint("connect", value),
		protocol: keys.oneOf("speaks", "postgres", "mysql", "redis", "smtp", "ssh"),
		seconds:  keys.timeout(),
	}
}

func (c connect) value() string        { return c.to.String() }
func (c connect) qualifiers() []string { return []string{c.protocol} }

// questions has no bare connection beside a conversation, since a server may count it as a bad one.
func (c connect) questions() []question {
	q := alone("connect", c.seconds, c.to.host, c.to.port)
	if c.protocol != "" {
		q = alone("speaks", c.seconds, c.to.host, c.to.port, c.protocol).onlyToday()
	}
	return []question{q.needs(capability.NetworkRead)}
}

func (c connect) judge(a *answers) finding {
	r := a.to(c.questions()[0])
	if c.protocol != "" {
		return c.judgeConversation(r)
	}
	result := look(c.to.dialWith(r.first("tool")))
	if r.problem == "" && r.has("connected") {
		return result.is(present, "the target can connect")
	}
	return result.notReached(r)
}

func (c connect) judgeConversation(r *reply) finding {
	// This shows the listener, its queue and its clients, and makes no connection that the server could count.
	result := look(fault.OnTarget("(ss -tan || netstat -tan) | grep -w %s", c.to.port))
	result.expects = "a " + c.protocol + " server with room for a client"
	if r.late {
		return result.is(between, "%s", c.silence())
	}
	if r.problem != "" || !r.has("heard") {
		return result.notReached(r)
	}
	switch word, code, _ := strings.Cut(r.first("heard"), " "); word {
	case "ready":
		if c.protocol == "postgres" {
			// The server tells its reserved slots from the others only after a login.
			return result.is(present, "postgres answers, and has a free slot, which may be one kept for superusers")
		}
		return result.is(present, "%s answers, and has room for a connection", c.protocol)
	case "full":
		return result.is(between, "the server has no room for another client")
	case "starting":
		return result.is(between, "the server is starting or stopping")
	case "busy":
		return result.is(between, "the server is busy with a script")
	case "refusing":
		if code != "" {
			return result.is(between, "the server turns clients away (%s)", shown(strings.TrimPrefix(code, "-")))
		}
		return result.is(between, "the server turns clients away")
	}
	return result.is(between, "the server speaks another protocol")
}

// silence describes a conversation that ran out of time. The probe does not tell whether the connection was taken.
func (c connect) silence() string {
	said := fmt.Sprintf("the server said nothing in %ds: it may be frozen, or may not be %s", c.seconds, c.protocol)
	if address, _ := netip.ParseAddr(c.to.host); address.IsLoopback() || c.to.host == "localhost" {
		return said
	}
	return said + ", or the network may drop the connection"
}

// dialWith is the command that tries the endpoint with a tool that the target has.
func (e endpoint) dialWith(tool string) report.Next {
	switch tool {
	case "curl":
		return fault.OnTarget("curl -vI -m 5 %s", "http://"+e.String())
	case "wget":
		return fault.OnTarget("wget --spider -t 1 -T 5 %s", "http://"+e.String())
	case "openssl":
		return fault.OnTarget("openssl s_client -connect %s </dev/null", e.String())
	case "busybox", "toybox":
		return fault.OnTarget("%s nc -w 5 %s %s </dev/null", tool, e.host, e.port)
	case "nc", "ncat", "netcat":
		return fault.OnTarget("%s -vz -w 5 %s %s", tool, e.host, e.port)
	}
	return fault.OnTarget("nc -vz -w 5 %s %s || curl -vI -m 5 %s", e.host, e.port, "http://"+e.String())
}

// notReached says why a server did not answer. Only a plain refusal shows that nothing is there.
// The script sends one word for the cause, since a tool's own message may quote a response.
func (f finding) notReached(r *reply) finding {
	switch cause := r.first("failed"); {
	case r.problem != "":
		return f.couldNotLook(r.problem)
	case r.has("partial") && (cause == "refused" || cause == "unreachable"):
		return f.couldNotLook("one address of the name was " + cause + ", and the target's netcat may try no other; " +
			"write the address, or install ncat")
	case cause == "refused":
		return f.is(missing, "the connection was refused")
	case cause == "unreachable":
		return f.is(missing, "the target has no route there")
	case cause == "unresolved":
		return f.couldNotLook("the target can't resolve the name")
	case cause == "certificate":
		return f.couldNotLook("the target does not trust the server's certificate for that name")
	}
	return f.couldNotLook("the connection failed, or the server spoke another protocol")
}
