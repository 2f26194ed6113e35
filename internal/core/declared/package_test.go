package declared

import "testing"

func TestPackage(t *testing.T) {
	dpkg := func(rest string) said { return said{"packages": "manager dpkg\npackage a " + rest} }
	judgeRows(t, []row{
		{`package = "a"; version = ">=1:8"`, dpkg("1:9.2p1-2 installed amd64"), "pass: version 1:9.2p1-2"},
		{`package = "a"; version = "<10"`, dpkg("1:9.2p1-2 installed amd64"), "fail: version 1:9.2p1-2 is installed; expected <10"},
		{`package = "a:i386"`, dpkg("1 installed amd64"), "fail: it is not installed"},
		{`package = "a"; absent = true`, dpkg("1 config-files amd64"), "pass"},
		{`package = "a"; absent = true`, dpkg("1 half-configured amd64"), "fail: it is only half-configured"},
		{`package = "a"; version = ">=6"`, said{"packages": "manager rpm\npackage a 6.1-1\npackage a 5.9-1"}, "fail: version 5.9-1"},
		{`package = "a"; absent = true`, said{"packages": ""}, "fail: could not look"},
	})
}
