package declared

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/listener"
)

var socketsQuestion = fromTable("sockets", "all")

// A socket is one that listens.
type socket struct {
	netip.AddrPort            // loopback if it is bound to the loopback device
	bound          netip.Addr // whatever its device is
	written        string     // by the target's tool
	uid            string     // empty if unknown
	holder         string     // the account, by its name if that is known
}

var deviceSuffix = regexp.MustCompile(`%[^:\]]*`)

// sockets reads rows of "ADDRESS UID". If problem is set, the list may lack some.
func (a *answers) sockets(protocol string) (sockets []socket, problem string) {
	r := a.to(socketsQuestion)
	problem = r.problem
	names := map[string]string{}
	for _, row := range slices.Backward(r.all("holder")) {
		uid, name, _ := strings.Cut(row, " ")
		names[uid] = name
	}
	for _, row := range r.all(protocol) {
		text, uid, _ := strings.Cut(row, " ")
		address, ok := listener.Parse(text)
		if !ok {
			if !strings.HasSuffix(text, "*") { // A socket with no port yet.
				problem = "the target listed a socket as " + shown(text)
			}
			continue
		}
		bound := address
		if strings.Contains(text, "%") {
			bound, _ = listener.Parse(deviceSuffix.ReplaceAllString(text, ""))
		}
		sockets = append(sockets, socket{address, bound.Addr(), text, uid, cmp.Or(names[uid], "uid "+uid)})
	}
	slices.SortFunc(sockets, func(a, b socket) int {
		return cmp.Or(a.Compare(b.AddrPort), cmp.Compare(a.written, b.written), cmp.Compare(a.uid, b.uid))
	})
	return slices.Compact(sockets), problem
}

func (s socket) String() string { return netip.AddrPortFrom(s.bound, s.Port()).String() }

// isBoundTo knows that ss writes "*" for the wildcard of both families.
func (s socket) isBoundTo(address netip.Addr) bool {
	return s.bound == address || (address.IsUnspecified() && strings.HasPrefix(s.written, "*"))
}

// takes reports whether the socket may get what is sent to an address. ss writes "[::]" for IPv6 alone.
func (s socket) takes(address netip.Addr) bool {
	if !s.bound.IsUnspecified() {
		return s.bound == address
	}
	if s.bound.Is4() {
		return address.Is4()
	}
	return address.Is6() || !strings.HasPrefix(s.written, "[::]")
}

func socketsWhere(sockets []socket, keep func(socket) bool) []socket {
	return slices.DeleteFunc(slices.Clone(sockets), func(s socket) bool { return !keep(s) })
}

func socketList(sockets []socket) string {
	var addresses []string
	for _, s := range sockets {
		addresses = append(addresses, s.String())
	}
	return few(slices.Compact(addresses))
}
