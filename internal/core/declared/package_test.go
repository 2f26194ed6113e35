package declared

import "testing"

func TestPackage(t *testing.T) {
	dpkg := func(rest string) said { return said{"installed": "manager dpkg\ndpkg a " + rest} }
	kernels := said{"installed": "manager rpm\nrpm a 6.1-1 installed x a-6.1\nrpm a 5.9-1 installed x a-5.9"}
	judgeRows(t, []row{
		{`package = "a"; version = ">=1:8"`, dpkg("1:9.2p1-2 installed amd64"), "pass: version 1:9.2p1-2"},
		{`package = "a"; version = ">=9, <10"`, dpkg("1:9.2p1-2 installed amd64"), "pass"},
		{`package = "a"; version = ">=9.8"`, dpkg("1:9.2p1-2 installed amd64"), "fail: version 1:9.2p1-2 is installed; expected >=9.8"},
		{`package = "a:i386"`, dpkg("1 installed amd64"), "fail: it is not installed"},
		{`package = "a"; absent = true`, dpkg("1 config-files amd64"), "pass"},
		{`package = "a"; absent = true`, dpkg("1 half-configured amd64"), "fail: it is only half-configured"},
		{`package = "a"; version = ">=6"`, kernels, "pass"},
		{`package = "a"; version = "=5.9"`, kernels, "pass"},
		{`package = "a"; version = "<6"`, kernels, "fail: version 5.9-1, 6.1-1"},
		{`package = "a-5.9"; absent = true`, kernels, "fail: version 5.9-1"},
		{`package = "a"; absent = true`, said{"installed": "native rpm\nmanager dpkg"}, "fail: could not look: rpm lists no package"},
		{`package = "a"; absent = true`, said{"installed": ""}, "fail: could not look"},
	})
}
