package allowlist

import "testing"

func list(t *testing.T, texts ...string) List {
	t.Helper()
	hosts := make(List, len(texts))
	for i, text := range texts {
		if err := hosts[i].UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return hosts
}

func TestParseHost(t *testing.T) {
	for text, want := range map[string]string{
		" PyPI.org. ": "pypi.org", "pypi.org:443": "pypi.org", "*.a.test:8443": "*.a.test:8443", "[::1]": "::1", "[::1]:80": "[::1]:80",
		"::ffff:127.0.0.1": "127.0.0.1", "[0:0::1]:443": "::1",
		"": "", "*": "", "*.com": "", "a*.b.test": "", "a..test": "", "https://a.test": "", "a.test@b.test": "", "10.0.0.0/8": "", "a.test:0": "",
		"a.test:99999": "", "a.test:": "", "127.1": "", "2130706433": "", "0x7f000001": "", "0177.0.0.1": "", "fe80::1%eth0": "",
		"\u212aey.test": "", "a b.test": "", "a.test\n.b.test": "", "-a.test": "", "a.test,b.test": "",
	} {
		if host, err := ParseHost(text); (err != nil) != (want == "") || (err == nil && host.String() != want) {
			t.Errorf("%q: got %v, %v; want %q", text, host, err, want)
		}
	}
}

func TestCovers(t *testing.T) {
	hosts := list(t, "a.test", "*.b.test:8443")
	for text, want := range map[string]bool{
		"A.test.": true, "x.y.b.test:8443": true, "*.y.b.test:8443": true, "*.b.test:8443": true,
		"a.test:80": false, "x.a.test": false, "*.a.test": false, "xa.test": false, "b.test:8443": false, "xb.test:8443": false, "x.b.test": false,
	} {
		if got := hosts.Covers(list(t, text)[0]); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
	if !list(t, "api.b.test").Overlaps(hosts[1]) || !hosts.Overlaps(list(t, "api.b.test")[0]) || hosts.Overlaps(list(t, "c.test")[0]) {
		t.Error("overlap must hold both ways, on any port, and only then")
	}
}
