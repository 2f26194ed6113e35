package targets

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

const minimal = "version = 1\nhost = \"web.example.com\"\nuser = \"deploy\"\n"

func TestDefaults(t *testing.T) {
	got, err := Parse("web.toml", []byte(minimal))
	want := Target{
		Name: "web", Version: 1, Backend: SSH, Host: "web.example.com", Port: 22, User: "deploy", ConnectTimeout: units.Duration(5 * time.Second),
		Manifest: capability.Manifest{Backend: "ssh", Filesystem: "host", Network: "on", Secrets: "none", Persistence: "named-target",
			Privilege: "non-root", Inbound: "authenticated", Cost: "free-local"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for backend, rest := range map[string][2]string{Local: {"non-root", "free-local"}, Docker: {"non-root", "free-local"}, Modal: {"root", "bounded-cloud"}} {
		_, got, err := Edit("box.toml", nil, Setting{"backend", backend})
		want := capability.Manifest{Backend: backend, Filesystem: "workspace", Network: "off", Secrets: "none", Persistence: "ephemeral",
			Privilege: capability.Privilege(rest[0]), Inbound: "none", Cost: capability.Cost(rest[1])}
		if err != nil || got.Manifest != want {
			t.Errorf("%s: got %+v, %v", backend, got.Manifest, err)
		}
	}
}

func TestABrokenFileNamesItsLineAndCause(t *testing.T) {
	for addition, want := range map[string]string{
		`prot = 22`:      `:4: unknown key "prot"; the nearest known key is "port"`,
		`HOST = "other"`: `:4: unknown key "HOST"; the nearest known key is "host"`,
		"[manifest]\nnetwork='off'\nNETWORK='on'":     `:6: unknown key "manifest.NETWORK"`,
		"[manifest]\ntags = []":                       `:5: unknown key "manifest.tags"; the nearest known key is "tags"`,
		`"manifest.privilege" = "root"`:               `:4: unknown key`,
		`manifest = { privilege = "admin" }`:          `:4: manifest.privilege is "admin", but must be one of`,
		`host = "again"`:                              `:4: `,
		`port = "22"`:                                 `:4: port must be a whole number`,
		`port = 0`:                                    `:4: port is 0`,
		`tags = "prod"`:                               `:4: tags must be a list`,
		`jump = bastion`:                              `need quotes`,
		`jump = “bastion”`:                            `:4: this line has curly quotes`,
		"jump =\u00a0\"bastion\"":                     `:4: this line has a non-breaking`,
		"jump = \"caf\xe9\"":                          `:4: this line is not UTF-8`,
		`jump = "web"`:                                `cycle`,
		`image = "alpine"`:                            `:4: image does not apply to the ssh backend`,
		`identity_file = "key"`:                       `:4: identity_file must be`,
		"[expect]\nmin_memory = \"2\"":                `:5: expect.min_memory: "2" is not a size`,
		"[expect]\nmin_memory = 2":                    `:5: expect.min_memory`,
		"connect_timeout = 5":                         `:4: connect_timeout`,
		"[expect]\nignore = [\"privilege\"]":          `:5: expect.ignore holds "privilege"`,
		"[expect]\nignore = [\"identity\"]":           `:5: expect.ignore holds "identity"`,
		"[expect]\ncommands = [\"git; reboot\"]":      `:5: expect.commands holds`,
		"<<<<<<< HEAD\nport = 1\n=======\nport = 2\n": `:4: not valid TOML`,
	} {
		_, err := Parse("/t/web.toml", []byte(minimal+addition))
		if !fault.Is(err, report.ConfigInvalid) || !strings.HasPrefix(err.Error(), "/t/web.toml") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", addition, err, want)
		}
	}
}

func TestANewerFileIsNeitherReadNorEdited(t *testing.T) {
	newer := []byte("version = 2\nfrom_the_future = true\n")
	_, parseErr := Parse("web.toml", newer)
	_, _, editErr := Edit("web.toml", newer, Setting{"version", "1"})
	if !errors.Is(parseErr, fault.ErrNewer) || !errors.Is(editErr, fault.ErrNewer) {
		t.Errorf("got %v and %v", parseErr, editErr)
	}
}

func TestValuesThatCouldBecomeSyntaxAreRefused(t *testing.T) {
	for key, values := range map[string][]string{
		"host":      {"-oProxyCommand=x", "a b", "a;b", "$(x)", "a\nb", "a,b", "*", "a..b", "127.1", "0x7f000001", "2130706433", "fe80::1%eth0", "héllo"},
		"user":      {"-l", "a b", "a'b", "$x", "a;b", "root", "root:x"},
		"port":      {"-1", "65536", "22x", "2 2"},
		"workspace": {"app", "~other/app", "/a;b", "/a$b", "/a'b", "/a*", "/a\tb"},
		"tags":      {"Prod", "a b", "-a"},
		"jump":      {"../x", "a/b"},
	} {
		for _, value := range values {
			if _, _, err := Edit("web.toml", []byte(minimal), Setting{key, value}); !fault.Is(err, report.Usage) {
				t.Errorf("%s=%q: got %v", key, value, err)
			}
		}
	}
	for _, name := range []string{"", "Web", "-a", ".a", "a/b", "..", "a b", "é", strings.Repeat("a", 64)} {
		if CheckName(name) == nil {
			t.Errorf("the name %q was taken", name)
		}
	}
}

func TestHostsHaveOneSpelling(t *testing.T) {
	for typed, want := range map[string]string{"Web.Example.COM": "web.example.com", "[2001:DB8:0::1]": "2001:db8::1", "::ffff:10.0.0.1": "10.0.0.1"} {
		if _, got, err := Edit("web.toml", []byte(minimal), Setting{"host", typed}); got.Host != want {
			t.Errorf("%s: got %q, %v", typed, got.Host, err)
		}
	}
}

var layouts = []string{
	"# top\n" + minimal + "port = 2222 # beside\n\n# above\n[manifest]\nnetwork = 'off'\n[expect]\nports = [\n  22, # inside\n]",
	"\uFEFF# top\r\n" + strings.ReplaceAll(minimal, "\n", "\r\n") + "\tport=2222\t# beside\r\n# above\r\nmanifest.network = 'off'\r\n",
	"# top\n" + minimal + "'port' = 2222 # beside\n# above\nmanifest = { network = 'off' }\nexpect = {}",
}

func TestEditingGivesTheSameTargetInAnyLayoutAndKeepsComments(t *testing.T) {
	choices := []Setting{
		{"port", "1"}, {"port", ""}, {"tags", "a, b"}, {"tags", ""}, {"workspace", "~/my app"}, {"user", `CORP\me`},
		{"manifest.network", ""}, {"manifest.network", "allowlist"}, {"manifest.privilege", "root"}, {"manifest.privilege", ""},
		{"expect.ports", "22,443"}, {"expect.ports", ""}, {"expect.gpus", "0"}, {"expect.gpus", ""}, {"expect.min_memory", "2GiB"},
	}
	testenv.Property(t, func(t *rapid.T) {
		settings := append(rapid.SliceOf(rapid.SampledFrom(choices)).Draw(t, "settings"), Setting{"expect.ports", "80"})
		_, want, _ := Edit("web.toml", []byte(minimal), append([]Setting{{"port", "2222"}, {"manifest.network", "off"}}, settings...)...)
		for _, layout := range layouts {
			edited, _, err := Edit("web.toml", []byte(layout), settings...)
			if got, _ := Parse("web.toml", edited); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%v\n%s\ngot  %+v\nwant %+v", err, edited, got, want)
			}
			for _, comment := range []string{"# top", "# beside", "# above"} {
				if !strings.Contains(string(edited), comment) {
					t.Fatalf("%q is gone from\n%s", comment, edited)
				}
			}
		}
	})
}

func TestASettingCanRepairABrokenFile(t *testing.T) {
	broken := []byte(minimal + "prot = 2222\n")
	if _, _, err := Edit("web.toml", broken, Setting{"tags", "a"}); !fault.Is(err, report.ConfigInvalid) {
		t.Errorf("got %v", err)
	}
	if _, got, err := Edit("web.toml", broken, Setting{"prot", ""}, Setting{"port", "2222"}); got.Port != 2222 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzEdit(f *testing.F) {
	for _, layout := range layouts {
		f.Add([]byte(layout), "manifest.privilege", "root")
		f.Add([]byte(layout), "identity_file", `/a "b"\c`)
	}
	f.Fuzz(func(t *testing.T, data []byte, key, value string) {
		edited, target, err := Edit("web.toml", data, Setting{key, value})
		if err != nil {
			if known, ok := errors.AsType[*report.Error](err); !ok || known.Next.Command == "" {
				t.Fatalf("%#v has no next command", err)
			}
			return
		}
		if reread, err := Parse("web.toml", edited); err != nil || !reflect.DeepEqual(reread, target) {
			t.Fatalf("wrote %q, which reads as %+v, %v", edited, reread, err)
		}
		if strings.ContainsAny(target.Host+target.User+target.Workspace, "'\"`$;&|<>()\n") {
			t.Fatalf("took %+v", target)
		}
	})
}
