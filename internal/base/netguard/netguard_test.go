package netguard

import (
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestClassify(t *testing.T) {
	for want, addresses := range map[Kind][]string{
		Public:      {"8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "64:ff9b::808:808", "2002:808:808::1"},
		Loopback:    {"127.0.0.1", "127.255.0.9", "::1", "::ffff:127.0.0.1"},
		Private:     {"10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "fd12::1", "fec0::1"},
		LinkLocal:   {"169.254.0.1", "fe80::1", "fe80::1%eth0"},
		Metadata:    {"169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "64:ff9b::a9fe:a9fe"},
		Multicast:   {"224.0.0.1", "239.255.255.250", "ff02::1"},
		Unspecified: {"0.0.0.0", "::", "255.255.255.255"},
		Special:     {"0.1.2.3", "203.0.113.7", "198.18.0.1", "240.0.0.1", "2001:db8::1", "100::1"},
	} {
		for _, address := range addresses {
			if got := Classify(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s is %s, want %s", address, got, want)
			}
		}
	}
}

func TestWhichKindsCanBeTargets(t *testing.T) {
	for kind, want := range map[Kind]bool{
		Public: true, Loopback: true, Private: true, Special: true,
		LinkLocal: false, Metadata: false, Multicast: false, Classify(netip.Addr{}): false, "": false,
	} {
		if kind.CanBeTarget() != want {
			t.Errorf("%q: want %v", kind, want)
		}
	}
}

func TestNoIPv6FormHidesAnIPv4Address(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		inner := [4]byte(rapid.SliceOfN(rapid.Byte(), 4, 4).Draw(t, "address"))
		copy(inner[:], rapid.SampledFrom([][]byte{{10}, {127}, {169, 254}, {169, 254, 169, 254}, {192, 168}, {224}}).Draw(t, "network"))
		for prefix, at := range map[string]int{"::ffff:0:0": 12, "::": 12, "64:ff9b::": 12, "64:ff9b:1::": 12, "::ffff:0:0:0": 12, "2002::": 2} {
			outer := netip.MustParseAddr(prefix).As16()
			copy(outer[at:], inner[:])
			if got, want := Classify(netip.AddrFrom16(outer)), Classify(netip.AddrFrom4(inner)); got != want {
				t.Fatalf("%v is %s, want %s", netip.AddrFrom16(outer), got, want)
			}
		}
	})
}
