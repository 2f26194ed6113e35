package declared

import "testing"

func TestADottedNameTakesASlashForADot(t *testing.T) {
	for _, name := range []string{"net.ipv4.conf.eth0/7.forwarding", "net/ipv4/conf/eth0.7/forwarding"} {
		if got := (sysctl{name: name}).path(); got != "net/ipv4/conf/eth0.7/forwarding" {
			t.Errorf("%s is at %s", name, got)
		}
	}
}

func TestSysctl(t *testing.T) {
	judgeRows(t, []row{
		{`sysctl = "a.b"; value = "1  2"`, said{"sysctls": "1 is 1\t2"}, "pass"},
		{`sysctl = "a.b"; value = "1"`, said{"sysctls": "1 is 1\n1 is 2"}, `fail: it is "1 2"`},
		{`sysctl = "a.b"; value = 0`, said{"sysctls": "1 is 1"}, `fail: it is "1"; expected "0"`},
		{`sysctl = "a.b"; absent = true`, said{"sysctls": "1 missing"}, "pass"},
		{`sysctl = "a.b"; absent = true`, said{"sysctls": "1 unreadable"}, "fail: could not look"},
	})
}
