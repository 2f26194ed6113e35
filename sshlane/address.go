package sshlane

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// checkHost refuses a forbidden address without resolving anything. It is the only guard
// behind a jump host or a proxy command, because those resolve the name themselves.
func checkHost(target targets.Target) error {
	if kind, known := netguard.ClassifyHost(target.Host); known && !kind.CanBeTarget() {
		return forbidden(target, target.Host, kind)
	}
	return nil
}

// permitted returns the addresses that may be dialled, or an error if none may.
func permitted(target targets.Target, resolved []netip.Addr) (addresses []netip.Addr, err error) {
	for _, address := range resolved {
		if kind := netguard.Classify(address); kind.CanBeTarget() {
			addresses = append(addresses, address.Unmap())
		} else {
			err = forbidden(target, address.Unmap().String(), kind)
		}
	}
	if len(addresses) > 0 {
		return addresses, nil
	}
	return nil, err
}

func forbidden(target targets.Target, address string, kind netguard.Kind) error {
	return fault.New(report.AddressForbidden, fault.Ours("show %s", target.Name),
		"%s leads to %s, a %s address, which is never dialled; set host to the machine's own address",
		target.Name, address, kind)
}

func resolve(ctx context.Context, target targets.Target) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(target.Host); err == nil {
		return permitted(target, []netip.Addr{address})
	}
	trace.Step(ctx, "resolving %s", target.Host)
	resolving, cancel := context.WithTimeout(ctx, time.Duration(target.ConnectTimeout))
	defer cancel()
	resolved, err := net.DefaultResolver.LookupNetIP(resolving, "ip", target.Host)
	if isInterrupted(ctx) {
		return nil, interrupted(target)
	}
	if len(resolved) == 0 {
		cause := "the resolver failed or did not answer"
		if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
			cause = "there is no such name. An alias of ~/.ssh/config needs `spark-remote import ssh-config`"
		}
		return nil, fault.New(report.DNSFailed, fault.OnClient("nslookup %s", target.Host),
			"can't resolve %s: %s", target.Host, cause)
	}
	return permitted(target, resolved)
}
