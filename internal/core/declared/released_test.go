package declared

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
)

// The digest is that in the authorize line which the release printed for these checks.
func TestTheReleasedScriptIsStillAskedTheReleasedQuestions(t *testing.T) {
	const want = "2ff08a8ca705fe893b020ec4f1c2e187d4b89981ff2459bf87c797a53976e9ac"
	file, err := tomlfile.Decode("box.toml", []byte("version = 1\n"+everyReleasedKey), 1, &struct {
		Version int             `toml:"version"`
		Check   tomlfile.Unread `toml:"check"`
	}{})
	if err != nil {
		t.Fatal(err)
	}
	checks, err := ReadChecks(file, "")
	if err != nil {
		t.Fatal(err)
	}
	if input := AskReleased(checks).Input; fmt.Sprintf("%x", sha256.Sum256([]byte(input))) != want {
		t.Errorf("an old authorize line would refuse these questions:\n%s", input)
	}
}

const everyReleasedKey = `check = [
	{file = "/etc/passwd", mode = "0644", owner = "root:root", max_age = "9d", contains = ["root"], lacks = ["a b"], matches = ["^r"]},
	{file = "~/link", type = "link", link_to = "/tmp"},
	{file = "/gone", absent = true},
	{port = 22}, {port = 53, protocol = "udp", loopback_only = true},
	{process = "sshd", owner = "root"}, {process = "a-name-of-over-15-bytes", absent = true},
	{service = "nginx", enabled = true}, {service = "bot", scope = "user"},
	{package = "libc6:amd64", version = ">=2"}, {package = "telnetd", absent = true},
	{user = "deploy", uid = 1000, groups = ["adm"], shell = "/bin/sh"}, {group = "adm"},
	{mount = "/var/my data", type = "ext4", options = ["rw"], min_free = "1GiB"}, {mount = "/"},
	{sysctl = "net.ipv4.ip_forward", value = "0"},
	{http = "http://127.0.0.1:8080/healthz?a=b", status = 200, contains = ["ok"], timeout = "9s"}, {http = "https://example.com/"},
	{tls = "example.com:443", min_valid = "14d"}, {tls = "127.0.0.1:443", server_name = "example.com"}, {tls = "/etc/cert.pem"},
	{connect = "127.0.0.1:5432"}, {dns = "example.com"}, {ssh_offers = "password", absent = true},
]`
