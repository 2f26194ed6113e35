package declared

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

type port struct {
	number          uint16
	protocol, owner string
	address         netip.Addr // not valid for any
	loopbackOnly    bool
}

func readPort(value string, keys *reader) assertion {
	isBare := !strings.ContainsAny(value, "/:")
	keys.require(isBare, "port", `is %q; write only the number, with protocol = "udp" or address if need be`, value)
	p := port{
		number:       uint16(keys.parseNumber("port", value, 1, 65535)),
		protocol:     cmp.Or(keys.oneOf("protocol", "tcp", "udp"), "tcp"),
		loopbackOnly: isTrue(keys.flag("loopback_only")),
		owner:        readAccountName(keys, "owner", keys.text("owner")),
	}
	text := keys.text("address")
	address, err := netip.ParseAddr(strings.Trim(text, "[] "))
	keys.require(err == nil, "address", `is %q, but must be one IP address, such as "127.0.0.1" or "::"`, text)
	p.address = address.Unmap().WithZone("")
	return p
}

func (p port) value() string { return strconv.Itoa(int(p.number)) }

func (p port) questions() []question {
	if isNumber(p.owner) {
		return []question{socketsQuestion}
	}
	return []question{socketsQuestion, userNamed(p.owner).question()}
}

func (p port) qualifiers() []string {
	address := ""
	if p.address.IsValid() {
		address = p.address.String()
	}
	return []string{strings.TrimPrefix(p.protocol, "tcp"), address, p.owner}
}

func (p port) next(tool string) report.Next {
	switch tool {
	case "proc":
		return fault.OnTarget("netstat -ln || cat /proc/net/%s /proc/net/%[1]s6", p.protocol)
	case "netstat":
		return fault.OnTarget("netstat -an")
	}
	return fault.OnTarget("ss -lnpe %s", "--"+p.protocol)
}

func (p port) judge(a *answers) finding {
	result := look(p.next(a.to(socketsQuestion).first("tool")))
	all, problem := a.sockets(p.protocol)
	all = socketsWhere(all, func(s socket) bool { return s.Port() == p.number })
	for _, s := range all[:min(len(all), 4)] {
		if s.uid != "" {
			result.details = append(result.details, fmt.Sprintf("%v is held by %s", s, shown(s.holder)))
		}
	}
	needsWholeList := len(all) == 0 || p.loopbackOnly || p.owner != "" || p.address.IsValid()
	switch {
	case problem != "" && needsWholeList:
		return result.couldNotLook(problem)
	case len(all) == 0:
		return result.is(missing, "nothing listens on %s port %d", strings.ToUpper(p.protocol), p.number)
	}
	reached := socketsWhere(all, func(s socket) bool { return !p.address.IsValid() || s.takes(p.address) })
	if p.address.IsValid() {
		result.expects = "a listener that is bound to " + p.address.String()
	}
	if len(reached) == 0 {
		return result.is(missing, "listening only on %s", socketList(all))
	}
	result = result.is(present, "listening on %s", socketList(reached))
	if p.address.IsValid() && !slices.ContainsFunc(reached, func(s socket) bool { return s.isBoundTo(p.address) }) {
		result.presence = between
	}
	exposed := socketsWhere(all, func(s socket) bool { return !s.Addr().IsLoopback() })
	result.expect(!p.loopbackOnly || len(exposed) == 0, "listening on %s; expected loopback only", socketList(exposed))
	if p.owner != "" {
		return p.judgeOwner(a, result, reached)
	}
	return result
}

func (p port) judgeOwner(a *answers, result finding, sockets []socket) finding {
	if a.Released {
		return result.couldNotLook(a.needsTodaysScript())
	}
	uid, problem := a.idOf(userNamed(p.owner))
	if problem != "" || slices.ContainsFunc(sockets, func(s socket) bool { return s.uid == "" }) {
		return result.couldNotLook(cmp.Or(problem, "this system does not say who holds a port"))
	}
	others := socketsWhere(sockets, func(s socket) bool { return s.uid != uid })
	switch len(others) {
	case 0:
		result.found += ", held by " + p.owner
	case len(sockets):
		result.expects = "it to be held by " + p.owner
		return result.is(missing, "%v is held by %s", others[0], shown(others[0].holder))
	default:
		result.expect(false, "%v is held by %s; expected only %s", others[0], shown(others[0].holder), p.owner)
	}
	return result
}
