package declared

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/listener"
)

type port struct {
	number       uint16
	protocol     string
	loopbackOnly bool
}

func readPort(value string, keys *reader) assertion {
	isBare := !strings.ContainsAny(value, "/:")
	keys.require(isBare, "port", `is %q; write only the number, and protocol = "udp" if need be`, value)
	return port{
		number:       uint16(keys.parseNumber("port", value, 1, 65535)),
		protocol:     cmp.Or(keys.oneOf("protocol", "tcp", "udp"), "tcp"),
		loopbackOnly: isTrue(keys.flag("loopback_only")),
	}
}

var socketsQuestion = fromTable("sockets", "all")

func (p port) value() string         { return strconv.Itoa(int(p.number)) }
func (p port) questions() []question { return []question{socketsQuestion} }

func (p port) qualifiers() []string { return []string{strings.TrimPrefix(p.protocol, "tcp")} }

func (p port) judge(a *answers) finding {
	result := look(fault.OnTarget("sudo ss -lnp %s", "--"+p.protocol))
	sockets, problem := a.sockets(p.protocol)
	var addresses, exposed []string
	for _, socket := range sockets {
		if socket.Port() == p.number {
			addresses = append(addresses, socket.String())
			if !socket.Addr().IsLoopback() {
				exposed = append(exposed, socket.String())
			}
		}
	}
	switch {
	case problem != "" && (len(addresses) == 0 || p.loopbackOnly):
		return result.couldNotLook(problem)
	case len(addresses) == 0:
		return result.is(missing, "nothing listens on %s port %d", strings.ToUpper(p.protocol), p.number)
	}
	result = result.is(present, "listening on %s", few(addresses))
	result.expect(!p.loopbackOnly || len(exposed) == 0, "listening on %s; expected loopback only", few(exposed))
	return result
}

// sockets returns those that listen. If problem is set, the list may lack some.
func (a *answers) sockets(protocol string) (sockets []netip.AddrPort, problem string) {
	r := a.to(socketsQuestion)
	problem = r.problem
	for _, text := range r.all(protocol) {
		if socket, ok := listener.Parse(text); ok {
			sockets = append(sockets, socket)
		} else if !strings.HasSuffix(text, "*") { // A socket with no port yet.
			problem = "the target listed a socket as " + shown(text)
		}
	}
	slices.SortFunc(sockets, netip.AddrPort.Compare)
	return slices.Compact(sockets), problem
}
