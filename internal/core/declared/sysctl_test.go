package declared

import "testing"

func TestSysctl(t *testing.T) {
	judgeRows(t, []row{
		{`sysctl = "a.b"; value = "1  2"`, said{"sysctls": "1 is 1\t2"}, "pass"},
		{`sysctl = "a.b"; value = 0`, said{"sysctls": "1 is 1"}, `fail: it is "1"; expected "0"`},
		{`sysctl = "a.b"; absent = true`, said{"sysctls": "1 missing"}, "pass"},
		{`sysctl = "a.b"; absent = true`, said{"sysctls": "1 unreadable"}, "fail: could not look"},
	})
}
