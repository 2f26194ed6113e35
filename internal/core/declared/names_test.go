package declared

import (
	"strings"
	"testing"
)

func TestANameThatNothingCouldHaveIsRefused(t *testing.T) {
	for keys, advice := range map[string]string{
		`process = "ssh*"`: "in args", `process = "sshd "`: `write "sshd"`, `process = "^sshd$"`: `write "sshd"`,
		`process = "bin/serve"`: "is a path", `process = "[kthreadd]"`: "program's name", `process = "1"`: "is a number",
		`user = "root\u00a0"`: `write "root"`, `user = "ro\u200bot"`: "can't be seen", `user = "root:root"`: "one name",
		`group = "%sudo"`: "one name", `group = "adm,sudo"`: "one name",
		`package = "telnet*"`: "each package", `package = "a=1.2"`: "in version", `package = "a.rpm"`: "one package",
		`mount = "/mnt/*"`: "each mount point", `mount = "/data "`: `write "/data"`,
		`service = "php*"`: "each unit", `sysctl = "kernel.ostype."`: "such as",
		"process = 'a'\nowner = 'root '": `write "root"`, "port = 1\naddress = 'localhost'": "one IP address",
	} {
		if _, _, err := read("[[check]]\nabsent = true\n" + keys); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s gives %v; want %q", keys, err, advice)
		}
	}
}
