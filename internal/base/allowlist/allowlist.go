// Package allowlist reads and compares the hosts that a run may be granted.
package allowlist

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/names"
)

const defaultPort = 443

// A Host is a name, an address or a *.domain, with one port.
type Host struct {
	name string // lower case; an address is in canonical form
	port uint16
}

// ParseHost reads HOST or HOST:PORT. The port is 443 unless it is given.
func ParseHost(text string) (Host, error) {
	name, port := strings.TrimSpace(text), uint64(defaultPort)
	if strings.ContainsAny(name, "/@") {
		return Host{}, fmt.Errorf("%q is a URL or a range; give only a host, such as pypi.org or pypi.org:8443", text)
	}
	if before, after, err := net.SplitHostPort(name); err == nil {
		name = before
		if port, err = strconv.ParseUint(after, 10, 16); err != nil || port == 0 {
			return Host{}, fmt.Errorf("the port of %q is not from 1 to 65535", text)
		}
	} else if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		name = name[1 : len(name)-1]
	}
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
		return Host{address.Unmap().String(), uint16(port)}, nil
	}
	name = strings.TrimSuffix(name, ".")
	domain, wild := strings.CutPrefix(name, "*.")
	if !isDomain(domain) || (wild && !strings.Contains(domain, ".")) {
		return Host{}, fmt.Errorf("%q is not a host name in ASCII, a *.example.com, or an address in its usual form",
			text)
	}
	return Host{strings.ToLower(name), uint16(port)}, nil
}

// isDomain is false if the last label starts with a digit, since resolvers read
// such a name as an address: 127.1, 0x7f000001.
func isDomain(name string) bool {
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || label[0] == '-' || strings.ContainsFunc(label, func(r rune) bool {
			return !names.IsAlnum(r) && r != '-' && r != '_'
		}) {
			return false
		}
	}
	return len(name) <= 253 && labels[len(labels)-1][0] > '9'
}

// UnmarshalText is ParseHost.
func (h *Host) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHost(string(text))
	return err
}

// String leaves out port 443.
func (h Host) String() string {
	if h.port == defaultPort {
		return h.name
	}
	return net.JoinHostPort(h.name, strconv.Itoa(int(h.port)))
}

// Name is a name, an address or a *.domain.
func (h Host) Name() string { return h.name }

// Port is never 0.
func (h Host) Port() uint16 { return h.port }

// At returns the same port at one address.
func (h Host) At(address netip.Addr) Host { return Host{address.String(), h.port} }

// Address is the address that the host is, without asking any resolver.
func (h Host) Address() (address netip.Addr, ok bool) {
	if h.name == "localhost" || strings.HasSuffix(h.name, ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	address, err := netip.ParseAddr(h.name)
	return address, err == nil
}

func (h Host) coversName(other Host) bool {
	suffix, wild := strings.CutPrefix(h.name, "*")
	return h.name == other.name || (wild && strings.HasSuffix(other.name, suffix))
}

// A List is a set of hosts.
type List []Host

// Covers reports whether one entry has all that the host stands for, port included.
func (l List) Covers(host Host) bool {
	return slices.ContainsFunc(l, func(entry Host) bool { return entry.port == host.port && entry.coversName(host) })
}

// Overlaps reports whether some name, on any port, is both in the list and in the host.
func (l List) Overlaps(host Host) bool {
	return slices.ContainsFunc(l, func(entry Host) bool { return entry.coversName(host) || host.coversName(entry) })
}

// Strings gives each host as it is written.
func (l List) Strings() []string {
	var texts []string
	for _, host := range l {
		texts = append(texts, host.String())
	}
	return texts
}
