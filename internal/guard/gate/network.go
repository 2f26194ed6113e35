package gate

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

func (r *review) connection(c programs.Connection) {
	rule := hostRule(c, r.policy.Gate.Network.Hosts)
	if r.sandboxed && rule != rules.MetadataAddress {
		return
	}
	r.does(capability.NetworkRead)
	if c.Sends {
		r.does(capability.NetworkWrite)
	}
	isListed := rule == rules.ListedHost
	if isListed && !c.Sends {
		rule = rules.ReadListedHost
	}
	if r.scope.everyday != nil && r.everydayConnection(c, rule) {
		return
	}
	if !isListed || r.tier != capability.Autonomous {
		r.add(finding{rule: rule, settings: r.hostSettings(c)})
	}
}

// hostSettings proposes to list a host, and to stop asking about listed hosts.
func (r *review) hostSettings(c programs.Connection) (settings []Setting) {
	name, kind := classifyHost(c.Host)
	host, err := allowlist.ParseHost(net.JoinHostPort(name, c.Port))
	if err != nil || kind == netguard.Metadata {
		return nil
	}
	if hostRule(c, r.policy.Gate.Network.Hosts) != rules.ListedHost {
		settings = append(settings, Setting{keyHosts, host.String()})
	}
	switch {
	case r.tier == capability.Autonomous:
	case c.Sends:
		settings = append(settings, allowRule(rules.ListedHost))
	default:
		settings = append(settings, allowRule(rules.ReadListedHost))
	}
	return settings
}

// hostRule judges a host by its spelling alone. It asks no resolver, as that would itself be traffic.
func hostRule(c programs.Connection, listed allowlist.List) *rules.Rule {
	name, kind := classifyHost(c.Host)
	host, err := allowlist.ParseHost(net.JoinHostPort(name, c.Port))
	valid := err == nil && !strings.Contains(name, "*")
	switch {
	case valid && slices.Contains(listed, host), valid && kind == netguard.Public && listed.Covers(host):
		return rules.ListedHost
	case kind == netguard.Metadata:
		return rules.MetadataAddress
	case kind != netguard.Public:
		return rules.SpecialAddress
	case c.Sends:
		return rules.Exfiltration
	}
	return rules.NetworkOff
}

// classifyHost returns the usual spelling of a host, and its kind.
func classifyHost(host string) (string, netguard.Kind) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if address, ok := parseAddress(host); ok {
		return address.String(), netguard.Classify(address)
	}
	last := host[strings.LastIndex(host, ".")+1:]
	switch {
	case slices.Contains(metadataHosts, host):
		return host, netguard.Metadata
	case last == "localhost":
		return host, netguard.Loopback
	case last == host, slices.Contains([]string{"local", "localdomain", "internal", "lan", "arpa"}, last):
		return host, netguard.Private
	}
	return host, netguard.Public
}

// parseAddress also reads what inet_aton does: 127.1, 0x7f000001, 0177.0.0.1.
func parseAddress(text string) (netip.Addr, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.WithZone("").Unmap(), true
	}
	parts := strings.Split(text, ".")
	if len(parts) > 4 || strings.ContainsAny(text, "_o") {
		return netip.Addr{}, false
	}
	var whole uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i // the last part fills what is left
		}
		n, err := strconv.ParseUint(part, 0, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		whole = whole<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(whole >> 24), byte(whole >> 16), byte(whole >> 8), byte(whole)}), true
}

// metadataHosts are the names of the clouds' metadata services.
var metadataHosts = []string{
	"metadata", "metadata.google.internal", "metadata.goog", "instance-data", "instance-data.ec2.internal",
}
