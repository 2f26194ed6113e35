// Package listener reads a listening socket's address, as the tools of several systems print it.
package listener

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Parse reads 0.0.0.0:22, [::]:22, *:22 and 10.0.0.1%eth0:53 from ss;
// :::22 and *.22 from netstat; and x00000000:0016 from /proc/net/tcp.
func Parse(text string) (netip.AddrPort, bool) {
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
		address = parseAddress(host)
	}
	port, err := strconv.ParseUint(text[cut+1:], base, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port)), err == nil && address.IsValid()
}

func parseAddress(text string) netip.Addr {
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
		address, err := netip.ParseAddr(host + ending)
		if err == nil && (ending == "" || (len(host) == 16 && address.Is6())) {
			return address
		}
	}
	return netip.Addr{}
}
