package netguard

import (
	"net/netip"
	"slices"
	"strings"
)

// CanonicalHost returns a host name in lower case, or an address in its usual form.
// It reports false for anything else.
func CanonicalHost(host string) (string, bool) {
	if inner, ok := strings.CutPrefix(host, "["); ok && strings.HasSuffix(inner, "]") && strings.Contains(inner, ":") {
		host = strings.TrimSuffix(inner, "]")
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String(), address.Zone() == ""
	}
	host = strings.ToLower(host)
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	// 127.1 and 0x7f000001 are addresses to some resolvers and names to others.
	last := labels[len(labels)-1]
	isDecimal := strings.Trim(last, "0123456789") == ""
	isHex := strings.HasPrefix(last, "0x") && strings.Trim(last[2:], "0123456789abcdef") == ""
	return host, len(host) <= 254 && !isDecimal && !isHex && !slices.ContainsFunc(labels, isBadLabel)
}

func isBadLabel(label string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	return label == "" || len(label) > 63 || label[0] == '-' || strings.Trim(label, allowed) != ""
}

// ClassifyHost classifies a canonical host without resolving it. known is false for a name that only DNS could judge.
func ClassifyHost(host string) (kind Kind, known bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		return Classify(address), true
	}
	switch strings.TrimSuffix(host, ".") {
	case "metadata.google.internal":
		return Metadata, true
	case "localhost":
		return Loopback, true
	}
	return "", false
}
