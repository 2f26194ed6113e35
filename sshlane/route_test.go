package sshlane

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// These guards are pure, and nothing here is dialled or resolved.
func TestMetadataAndLinkLocalAddressesAreForbidden(t *testing.T) {
	for host, allowed := range map[string]bool{
		"169.254.169.254": false, "::ffff:169.254.169.254": false, "64:ff9b::a9fe:a9fe": false, "fd00:ec2::254": false, "metadata.google.internal.": false,
		"169.254.1.1": false, "fe80::1": false, "0.0.0.0": false, "::": false, "224.0.0.1": false,
		"127.0.0.1": true, "10.0.0.5": true, "100.64.0.7": true, "web.example.com": true,
	} {
		err := checkHost(targets.Target{Name: "web", Host: host})
		if allowed != (err == nil) || (!allowed && (!fault.Is(err, report.AddressForbidden) || fault.From(err).Next.Command != "spark-remote show web")) {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestOnlyTheAllowedAnswersOfANameAreKept(t *testing.T) {
	bad, good := netip.MustParseAddr("::ffff:169.254.169.254"), netip.MustParseAddr("10.0.0.5")
	if kept, err := permitted(targets.Target{}, []netip.Addr{bad, good}); err != nil || !slices.Equal(kept, []netip.Addr{good}) {
		t.Errorf("kept %v, %v", kept, err)
	}
	if kept, err := permitted(targets.Target{}, []netip.Addr{bad}); kept != nil || !fault.Is(err, report.AddressForbidden) {
		t.Errorf("kept %v, %v", kept, err)
	}
}
