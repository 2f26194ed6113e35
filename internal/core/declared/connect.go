package declared

import (
	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
)

type connect struct {
	to      endpoint
	seconds int
}

func readConnect(value string, keys *reader) assertion {
	return connect{keys.endpoint("connect", value), keys.timeout()}
}

func (c connect) value() string { return c.to.String() }

func (c connect) questions() []question {
	return []question{alone("connect", c.seconds, c.to.host, c.to.port).needs(capability.NetworkRead)}
}

func (c connect) judge(a *answers) finding {
	result := look(fault.OnTarget("nc -vz -w 5 %s %s", c.to.host, c.to.port))
	r := a.to(c.questions()[0])
	if r.problem == "" && r.has("connected") {
		return result.is(present, "the target can connect")
	}
	return result.notReached(r)
}

// notReached says why a server did not answer. Only a plain refusal shows that nothing is there.
// The script sends one word for the cause, since a tool's own message may quote a response.
func (f finding) notReached(r *reply) finding {
	switch cause := r.first("failed"); {
	case r.problem != "":
		return f.couldNotLook(r.problem)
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
