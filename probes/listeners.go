package probes

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

func judgeListeners(x exam) report.Check {
	expected, inbound := x.Target.Expect.Ports, x.Target.Manifest.Inbound
	strict := expected != nil || inbound == capability.InboundNone
	if !x.done("listeners") {
		return x.stuck(strict, fault.OnTarget("time ss -ltn"), "ss or netstat")
	}
	next := fault.OnTarget("sudo ss -ltnp")
	if _, told := x.Facts.Get("listeners"); !told {
		return x.unknown(strict, next, "neither ss, /proc/net/tcp nor netstat lists this system's ports")
	}
	open, whole := x.listeners()
	var ports, unexpected, unguarded []string
	for _, listener := range open {
		port := int(listener.Port())
		ports = append(ports, strconv.Itoa(port))
		if !slices.Contains(expected, port) {
			unexpected = append(unexpected, listener.String())
			if service := openByDefault(port); service != "" {
				unguarded = append(unguarded, fmt.Sprintf("%v (%s)", listener, service))
			}
		}
	}
	ports = slices.Compact(ports)
	declare := "expect.ports=" + strings.Join(ports, ",")
	switch {
	case inbound == capability.InboundNone && len(open) > 0:
		check := x.fail(next, "listening beyond loopback on %s; the manifest says inbound none", few(addresses(open)))
		return orDeclare(check, x.Evidence, "manifest.inbound=authenticated")
	case expected != nil && len(unexpected) > 0:
		check := x.fail(next, "listening on %s, which expect.ports does not list", few(unexpected))
		if whole && len(ports) <= 20 {
			return orDeclare(check, x.Evidence, declare)
		}
		return check
	case len(unguarded) > 0 && inbound != capability.InboundPublic:
		check := x.warn(next, "listening on %s, where the usual service asks for no login", few(unguarded))
		return orDeclare(check, x.Evidence, "manifest.inbound=public")
	case x.socketsAreHidden():
		return x.unknown(strict, fault.OnTarget("sudo sockstat -l"),
			"can't tell: security.bsd.see_other_uids is 0, which hides other accounts' sockets")
	case !whole:
		return x.unknown(strict, next, "the list of listeners is too long, or can't be read in full")
	case len(open) == 0:
		return x.pass("nothing listens beyond loopback")
	}
	return x.pass("open beyond loopback: TCP %s", few(ports))
}

// openByDefault names the service usually found on a port, if it comes with no authentication.
func openByDefault(port int) string {
	return map[int]string{
		2375: "Docker", 2379: "etcd", 6379: "Redis", 8265: "Ray", 9200: "Elasticsearch",
		11211: "memcached", 11434: "Ollama", 27017: "MongoDB",
	}[port]
}

// listeners are those beyond loopback, by port.
func (x exam) listeners() (open []netip.AddrPort, whole bool) {
	items, whole := x.list("listeners")
	whole = whole && !x.socketsAreHidden()
	for _, item := range items {
		listener, ok := parseListener(item)
		whole = whole && ok
		if ok && !listener.Addr().IsLoopback() {
			open = append(open, listener)
		}
	}
	slices.SortFunc(open, func(a, b netip.AddrPort) int { return cmp.Or(cmp.Compare(a.Port(), b.Port()), a.Compare(b)) })
	return slices.Compact(open), whole
}

func (x exam) socketsAreHidden() bool {
	return x.text("others-seen") == "0" && x.text("uid") != "0"
}

func addresses(listeners []netip.AddrPort) []string {
	names := make([]string, len(listeners))
	for i, listener := range listeners {
		names[i] = listener.String()
	}
	return names
}

// parseListener reads 0.0.0.0:22, [::]:22, *:22 and 10.0.0.1%eth0:53 from ss;
// :::22 and *.22 from netstat; and x00000000:0016 from /proc/net/tcp.
func parseListener(text string) (netip.AddrPort, bool) {
	cut := strings.LastIndexAny(text, ":.")
	if cut < 0 {
		return netip.AddrPort{}, false
	}
	host, base := text[:cut], 10
	var address netip.Addr
	if digits, fromProc := strings.CutPrefix(host, "x"); fromProc {
		// Words of four bytes, each in the machine's order, which is taken to be little-endian.
		raw, _ := hex.DecodeString(digits)
		for word := range slices.Chunk(raw, 4) {
			slices.Reverse(word)
		}
		address, _ = netip.AddrFromSlice(raw)
		base = 16
	} else {
		address = parseListenAddress(host)
	}
	port, err := strconv.ParseUint(text[cut+1:], base, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port)), err == nil && address.IsValid()
}

func parseListenAddress(text string) netip.Addr {
	host, device, _ := strings.Cut(text, "%")
	host = strings.Trim(host, "[]")
	switch {
	case strings.TrimRight(device, "0123456789]") == "lo":
		// Whatever its address is, a socket that is bound to the loopback device is local.
		return netip.IPv6Loopback()
	case host == "*":
		return netip.IPv6Unspecified()
	}
	// macOS cuts an IPv6 address to 16 characters. Its start is enough to tell that it is not loopback.
	for _, ending := range []string{"", "0", "::", ":"} {
		if address, err := netip.ParseAddr(host + ending); err == nil && (ending == "" || (len(host) == 16 && address.Is6())) {
			return address
		}
	}
	return netip.Addr{}
}
