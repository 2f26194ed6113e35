package profile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const minimal = "version = 1\nhost = 'web.example.com'\nuser = 'deploy'\n"

func merged(target string, profiles map[string]string) (targets.Target, error) {
	parsed, err := targets.Parse("web.toml", []byte(target))
	if err != nil {
		return parsed, err
	}
	return Merge(parsed, func(name string) (Profile, error) {
		return Parse(name, name+".toml", []byte("version = 1\n"+profiles[name]))
	})
}

func TestLaterDeclarationsReplaceEarlierOnes(t *testing.T) {
	target, err := merged(minimal+"\nuse = ['web', 'db']\nexpect.commands = []\ncheck = [{port = 1, level = 'warn'}]", map[string]string{
		"base": "expect = {commands = ['git'], gpus = 1, ports = [22]}\ncheck = [{port = 1}, {port = 2}, {port = 3}]",
		"web":  "use = ['base']\nexpect.gpus = 2\ncheck = [{port = 2, absent = true}]",
		"db":   "use = ['base']\nexpect.ports = []\ncheck = [{port = 4}]\nwaive = [{check = 'port:9', until = 2027-01-01, reason = 'x'}]",
	})
	var origins []string
	for _, check := range target.Checks {
		origins = append(origins, check.ID+" "+check.Origin.Profile)
	}
	if want := []string{"port:1 ", "port:2 web", "port:3 base", "port:4 db"}; err != nil || !slices.Equal(origins, want) {
		t.Fatalf("got %q, %v", origins, err)
	}
	if e := target.Expect; len(e.Commands) > 0 || *e.GPUs != 2 || e.Ports == nil || len(e.Ports) > 0 || target.Waivers[0].Idle == "" {
		t.Errorf("expects %+v, and waives %v", e, target.Waivers)
	}
}

func TestProfilesThatCannotApplyAreRefused(t *testing.T) {
	const sandbox = "version = 1\nbackend = 'local'\n"
	profiles := map[string]string{"a": "use = ['b']", "b": "use = ['a']", "ports": "check = [{port = 1}]", "expects": "expect.gpus = 1", "hosts": "host = 'a'"}
	for depth := range 20 {
		profiles[fmt.Sprint("deep", depth)] = fmt.Sprintf("use = ['deep%d']", depth+1)
	}
	for target, want := range map[string]string{
		minimal + "\nuse = ['a']": "a → b → a", minimal + "\nuse = ['deep0']": "limit of 16", minimal + "\nuse = ['hosts']": "hosts.toml:2: unknown key",
		minimal + "\nuse = ['../a']": "a profile's name", sandbox + "use = ['ports']": "profiles/ports.toml:2", sandbox + "use = ['expects']": "[expect]",
		sandbox + "check = [{dns = 'a'}]": "web.toml:3: the check",
		minimal + "\nuse = ['ports']\nwaive = [{check = 'port:2', until = 2027-01-01, reason = 'x'}]": `the nearest is "port:1"`,
		// A sandbox's own check of that name is a promise of isolation.
		sandbox + "waive = [{check = 'secrets', until = 2027-01-01, reason = 'x'}]": "no check",
	} {
		if _, err := merged(target, profiles); !fault.Is(err, report.ConfigInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", target, err, want)
		}
	}
}

func TestChecksOfDifferentThingsNeverShareAnID(t *testing.T) {
	profiles := map[string]string{
		"blog":  "check = [{tls = 'localhost:443', server_name = 'blog.test'}]",
		"shop":  "check = [{tls = 'localhost:443', server_name = 'shop.test'}]",
		"shop2": "check = [{tls = 'localhost:443', server_name = 'shop.test', min_valid = '9d'}]",
		"named": "check = [{file = '/', name = 'tls:localhost:443'}]",
		"dns":   "check = [{port = 53}, {port = 53, protocol = 'udp'}]",
	}
	for _, test := range []struct{ use, want string }{
		{"'shop'", "tls:localhost:443"},
		{"'shop', 'shop2'", "tls:localhost:443"},
		{"'shop', 'named'", "tls:localhost:443"},
		{"'blog', 'shop', 'shop2'", "tls:localhost:443/blog.test tls:localhost:443/shop.test"},
		{"'dns'", "port:53 port:53/udp"},
	} {
		target, err := merged(minimal+"use = ["+test.use+"]", profiles)
		var ids []string
		for _, check := range target.Checks {
			ids = append(ids, check.ID)
		}
		if got := strings.Join(ids, " "); got != test.want {
			t.Errorf("%s gives %q (%v); want %q", test.use, got, err, test.want)
		}
	}
}
