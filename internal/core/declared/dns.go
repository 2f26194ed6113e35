package declared

import (
	"net/netip"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
)

type dns struct {
	name    string
	seconds int
}

func readDNS(value string, keys *reader) assertion {
	d := dns{keys.host("dns", strings.TrimSpace(value)), keys.timeout()}
	_, notAddress := netip.ParseAddr(d.name)
	keys.require(notAddress != nil, "dns", "is an address, which needs no resolving; write a name")
	return d
}

func (d dns) value() string { return d.name }

func (d dns) questions() []question {
	return []question{alone("dns", d.seconds, d.name).needs(capability.NetworkRead)}
}

func (d dns) judge(a *answers) finding {
	result := look(fault.OnTarget("getent hosts %s; cat /etc/resolv.conf", d.name))
	switch r := a.to(d.questions()[0]); {
	case r.problem != "":
		return result.couldNotLook(r.problem)
	case r.first("resolved") != "":
		return result.is(present, "it resolves to %s", shown(r.first("resolved")))
	case r.has("resolved"):
		return result.is(present, "it resolves")
	case r.has("nonexistent"):
		return result.is(missing, "there is no such name")
	}
	return result.couldNotLook("it does not resolve, and the resolver may be at fault")
}
