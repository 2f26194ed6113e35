// Package netguard sorts IP addresses by what dialling them could reach. It is
// pure: callers resolve a name once, ask here, and dial that very address.
package netguard

import "net/netip"

// A Kind is a class of address, in words fit for a message.
type Kind string

// The kinds of address.
const (
	Public      Kind = "public"
	Loopback    Kind = "loopback"
	Private     Kind = "private"
	LinkLocal   Kind = "link-local"
	Metadata    Kind = "cloud-metadata"
	Multicast   Kind = "multicast"
	Unspecified Kind = "unspecified or broadcast"
	Special     Kind = "special-use"
)

// Classify sees through IPv6 forms that carry an IPv4 address.
func Classify(address netip.Addr) Kind {
	address = address.WithZone("").Unmap()
	if inner, ok := embeddedIPv4(address); ok {
		if kind := Classify(inner); kind != Public {
			return kind
		}
	}
	switch {
	case !address.IsValid(), address.IsUnspecified(), address == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		return Unspecified
	case within(address, "169.254.169.254/32", "169.254.170.2/32", "100.100.100.200/32", "192.0.0.192/32",
		"168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128", "fd00:c1::a9fe:a9fe/128", "fd00:a9fe:a9fe::1/128"):
		return Metadata
	case address.IsMulticast():
		return Multicast
	case address.IsLinkLocalUnicast():
		return LinkLocal
	case address.IsLoopback():
		return Loopback
	case address.IsPrivate(), within(address, "100.64.0.0/10", "fec0::/10"):
		return Private
	case within(address, "0.0.0.0/8", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "2001::/23", "2001:db8::/32", "3fff::/20"),
		address.Is6() && !within(address, "2000::/3", "64:ff9b::/96"):
		return Special
	}
	return Public
}

// CanBeTarget reports whether a machine that someone registered may have an
// address of this kind.
func (k Kind) CanBeTarget() bool {
	return k == Public || k == Loopback || k == Private || k == Special
}

// embeddedIPv4 undoes NAT64, 6to4 and the old IPv4-compatible form.
func embeddedIPv4(address netip.Addr) (netip.Addr, bool) {
	if !address.Is6() || address.IsLoopback() {
		return netip.Addr{}, false
	}
	raw := address.As16()
	if within(address, "2002::/16") {
		return netip.AddrFrom4([4]byte(raw[2:6])), true
	}
	embeds := within(address, "64:ff9b::/96", "64:ff9b:1::/48", "::/96", "::ffff:0:0:0/96")
	return netip.AddrFrom4([4]byte(raw[12:])), embeds
}

func within(address netip.Addr, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if netip.MustParsePrefix(prefix).Contains(address) {
			return true
		}
	}
	return false
}
