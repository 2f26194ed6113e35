package egress

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
)

// Rules say where a run may connect.
type Rules struct {
	// Granted are the hosts of this run.
	Granted allowlist.List
	// Named are the hosts that the policy lists. A loopback or private address is
	// reached only if it stands there itself: a name alone could be pointed anywhere.
	Named allowlist.List
}

// A Refusal is a connection that the Rules forbid.
type Refusal struct {
	Host, Why string // Host is the sandbox's own text, cut short
}

func (r *Refusal) Error() string { return r.Host + " " + r.Why }

// CheckHost refuses a host that is plainly a forbidden address. A name can be
// judged only when it is resolved.
func (r Rules) CheckHost(host allowlist.Host) error {
	if address, ok := host.Address(); ok {
		return r.checkAddress(host, address)
	}
	return nil
}

func (r Rules) checkAddress(host allowlist.Host, address netip.Addr) error {
	kind := netguard.Classify(address)
	switch {
	case kind == netguard.Public:
		return nil
	case !kind.CanBeTarget():
		return &Refusal{host.String(), fmt.Sprintf("is a %s address, which no run may reach", kind)}
	case slices.ContainsFunc(r.Named, func(named allowlist.Host) bool {
		listed, ok := named.Address()
		return ok && listed == address && named.Port() == host.Port()
	}):
		return nil
	}
	return &Refusal{host.String(), fmt.Sprintf("is a %s address, and policy.toml does not list %s",
		kind, host.At(address))}
}

type resolver func(ctx context.Context, network, name string) ([]netip.Addr, error)

// route resolves a granted host once, and returns the addresses to dial. A host
// that is not granted is never looked up, as a query would itself carry data out.
func (r Rules) route(ctx context.Context, authority string, resolve resolver) ([]netip.AddrPort, error) {
	host, err := allowlist.ParseHost(authority)
	if err != nil || strings.HasPrefix(host.Name(), "*") {
		return nil, &Refusal{quoteShort(authority), "is not a host and port"}
	}
	if !r.Granted.Covers(host) {
		return nil, &Refusal{host.String(), "was not granted to this run"}
	}
	literal, ok := host.Address()
	addresses := []netip.Addr{literal}
	if !ok {
		if addresses, err = resolve(ctx, "ip", host.Name()); err != nil || len(addresses) == 0 {
			return nil, fmt.Errorf("%s did not resolve", host)
		}
	}
	var routes []netip.AddrPort
	for _, address := range addresses {
		if err := r.checkAddress(host, address.Unmap()); err != nil {
			return nil, err
		}
		routes = append(routes, netip.AddrPortFrom(address.Unmap(), host.Port()))
	}
	return routes, nil
}

func quoteShort(text string) string { return fmt.Sprintf("%.260q", text) }
