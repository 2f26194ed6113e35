package sshconfig

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// write lays out a configuration, and returns the main file's path. A line
// "-- name" starts another file, and DIR stands for the folder.
func write(t testing.TB, text string) (string, Local) {
	t.Helper()
	dir := t.TempDir()
	for _, file := range strings.Split("config\n"+strings.ReplaceAll(text, "DIR", dir), "\n-- ") {
		name, body, _ := strings.Cut(file, "\n")
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(body), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	env := func(name string) (string, bool) { return "/keys", name == "KEYS" }
	return filepath.Join(dir, "config"), Local{User: me.Username, UID: "7", Home: dir, Hostname: "desk.example", LookupEnv: env}
}

func load(t testing.TB, text string) *Config {
	t.Helper()
	path, local := write(t, text)
	config, err := Load(local, path)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// agreeWithSSH compares every field that both sides give, for a few aliases.
func agreeWithSSH(t *testing.T, text string, aliases ...string) {
	t.Helper()
	ssh := testenv.Need(t, "ssh", "openssh-client")
	path, local := write(t, text)
	config, err := Load(local, path)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	for _, alias := range aliases {
		out, err := exec.Command(ssh, "-G", "-T", "-F", path, alias).CombinedOutput()
		if err != nil {
			t.Fatalf("ssh -G: %v: %s\n%s", err, out, text)
		}
		var want Host
		for line := range strings.Lines(string(out)) {
			switch keyword, value, _ := strings.Cut(strings.TrimSpace(line), " "); keyword {
			case "hostname":
				want.HostName = value
			case "user":
				want.User = value
			case "port":
				want.Port, _ = parsePort(value)
			case "hostkeyalias":
				want.HostKeyAlias = value
			case "proxyjump":
				want.Jumps, _ = ParseJumps(value)
			case "proxycommand":
				want.Proxy = &Proxy{Argv: strings.Fields(value)}
			case "certificatefile":
				want.CertificateFiles = append(want.CertificateFiles, value)
			case "revokedhostkeys":
				want.RevokedHostKeys = []string{value}
			case "userknownhostsfile":
				me, _ := user.Current()
				want.KnownHostsFiles = append(strings.Fields(strings.ReplaceAll(value, me.HomeDir+"/.ssh", "~/.ssh")), want.KnownHostsFiles...)
			case "globalknownhostsfile":
				want.KnownHostsFiles = append(want.KnownHostsFiles, strings.Fields(value)...)
			case "identityagent":
				want.IdentityAgent = value
			case "identitiesonly":
				want.IdentitiesOnly = value == "yes"
			case "identityfile":
				if !strings.HasPrefix(value, "~/.ssh/id_") && value != "none" {
					want.IdentityFiles = append(want.IdentityFiles, value)
				}
			}
		}
		got := config.Resolve(Destination{Host: alias}, textfile.Place{})
		if got.Proxy != nil {
			got.Proxy.Place = textfile.Place{}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-ssh +ours):\n%s\n%s", alias, diff, text)
		}
	}
}

var awkward = map[string]string{
	"equals signs":        "Host=web\nHostName=a.example\nPort = 2200\nUser\t=\tann",
	"line endings":        "Host web\r\n  Port 2200\r\n\r\n  User ann \f\r\n",
	"letter case":         "HOST web\n hostNAME A.Example\n USER Ann\nHost DB\n Port 1\n",
	"first value wins":    "Port 1\nHost web\n Port 2\n User a\n User b\nHost *\n User c\n",
	"negation":            "Host * !web\n User a\nHost !db\n Port 1\nHost !w* *\n Port 2\n",
	"question mark":       "Host web?\n User a\nHost ?b\n User b\nHost w?*b\n Port 2\n",
	"quotes":              "Host \"web\"\t'db'\n User 'ann'\n IdentityFile \"/a b/c\"\n IdentityFile /d\\ e\n IdentityFile /f\"g h\"'i'\n \"Port\" 5\n",
	"backslashes":         "Host web\n User CORP\\ann\nHost db\n User \"CORP\\\\bob\"\n",
	"comments":            "# Host web\nHost db # web\n User a#b # c\n Port 2 #3\n",
	"commas on Host":      "Host web,db\n User a\n",
	"token in HostName":   "Host *\n HostName %h.Example\n",
	"IPv6":                "Host web\n HostName 2001:db8::1\n ProxyJump a@[2001:db8::2]:2200\n",
	"identities add up":   "Host web\n IdentityFile /a\nHost *\n IdentityFile /b\n IdentityFile /a\nHost db\n IdentityFile none\n",
	"key alias":           "Host web\n HostKeyAlias Shared\n",
	"named port":          "Host web\n Port ssh\nHost *\n Port 2\n",
	"Match host":          "Host web\n HostName a.example\nMatch host web\n User wrong\nMatch host *.EXAMPLE,db\n Port 2\n",
	"Match originalhost":  "Host web\n HostName a.example\nMatch originalhost WEB\n Port 2\n",
	"Match user":          "Host web\n User ann\nMatch user ann,bob\n Port 2\nMatch !user ann\n Port 3\n",
	"Match localuser":     "Match localuser * host db\n Port 2\nMatch localuser nobody-here\n User a\n",
	"Match negated list":  "Match host *,!web\n Port 2\nMatch !host *,!web\n Port 3\n",
	"Match all":           "Host web\n User a\nMatch all\n Port 2\n",
	"Match final":         "Match final host a.example\n Port 2\nHost web\n HostName a.example\nMatch final all\n User z\n HostName b.example\n",
	"second pass of Host": "Host a.example\n User second\nHost web\n HostName a.example\nMatch final all\n",
	"no second pass":      "Host a.example\n User second\nHost web\n HostName a.example\nMatch canonical all\n Port 2\n",
	"Match with equals":   "Match host=web\n Port 2\n",
	"jump chain":          "Host web\n ProxyJump a,b@c:2200,ssh://d@e:2201 # why\n",
	"jump none":           "Host web\n ProxyJump none\nHost *\n ProxyJump a\n",
	"command beats jump":  "Host web\n ProxyCommand true -W %h:%p\nHost *\n ProxyJump a\n",
	"jump beats command":  "Host web\n ProxyJump a\nHost *\n ProxyCommand true\n",
	"keys and agents": "Host web\n CertificateFile /a\n IdentityAgent /s\n IdentitiesOnly yes\n RevokedHostKeys /r\n" +
		"Host *\n CertificateFile /b\n IdentityAgent /t\n RevokedHostKeys /q\n IdentityFile2 /k\n",
	"a port by name":       "Host web\n Port https\n",
	"an ignored word":      "IgnoreUnknown x-*\nHost web\n X-Colour red\n Port 2\n",
	"command none":         "Host web\n ProxyCommand none\nHost *\n ProxyJump a\n",
	"IgnoreUnknown":        "IgnoreUnknown UseKeychain,Pord\nUseKeychain yes\nPord 1\nPort 2\n",
	"Include glob":         "Include DIR/d/* DIR/missing\nPort 9\n-- d/b\nHost *\n Port 2\n-- d/a\nHost web\n Port 1\n-- d/.swp\nUser hidden",
	"Include quoted":       "Include \"DIR/a b\"\n-- a b\nUser ann",
	"Include a folder":     "Include DIR/d\nPort 2\n-- d/a\nUser ann",
	"Include inside Host":  "Host web\n Include DIR/a\n Port 2\n-- a\nUser ann\nHost db\n Port 3\n User bob",
	"Include restores":     "Host web\n Include DIR/a\n User after\n-- a\nHost other\n Port 3",
	"Include keeps order":  "Host web\n Include DIR/a\n User late\n Port 5\n-- a\nInclude DIR/b\nPort 4\n-- b\nMatch all\nUser early",
	"Include twice":        "Host web\n Include DIR/a\nHost db\n Include DIR/a\n-- a\nPort 4",
	"Include inside Match": "Match host db\n Include DIR/a\n-- a\nMatch final all\n Port 4",
}

func TestAwkwardFilesResolveAsSSHDoes(t *testing.T) {
	for name, text := range awkward {
		t.Run(name, func(t *testing.T) { agreeWithSSH(t, text, "web", "db", "DB") })
	}
}

func TestRandomFilesResolveAsSSHDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	pattern := func() string {
		return pick("", "", "", "!") + pick("web", "db", "*", "w*", "?b", "a.example", "*.example")
	}
	body := func(includes ...string) string {
		var lines []string
		for range 4 + random.IntN(10) {
			lines = append(lines, pick(append(includes,
				"Host "+pattern(), "Host "+pattern()+" "+pattern(),
				"Match "+pick("", "final ", "canonical ")+pick("all", "host "+pattern()+","+pattern(), "!originalhost "+pattern(), "user u1"),
				"HostName "+pick("a.example", "%h.example", "db"), "User "+pick("u1", "u2"), "Port "+pick("1", "2", "3"),
				"IdentityFile "+pick("/a", "/b"), pick("ProxyJump j1", "ProxyJump u@j2:5,j3", "ProxyCommand true", "ProxyCommand none"),
			)...))
		}
		return strings.Join(lines, "\n")
	}
	for range 100 {
		agreeWithSSH(t, body("Include DIR/a", "Include DIR/b")+"\n-- a\n"+body("Include DIR/b")+"\n-- b\n"+body(), "web", "db")
	}
}

func TestOnlyHostsThatDependOnTheUnknownAreFlagged(t *testing.T) {
	config := load(t, `
Match exec "touch DIR/ran"
  ForwardAgent yes
Host settled
  Port 1
Match originalhost settled,open exec "touch DIR/ran"
  Port 2
Match originalhost included !exec "touch DIR/ran"
  Include DIR/more
Match originalhost roaming localnetwork 192.0.2.0/24
  ProxyJump a
Host short dotted.twice.example
  CanonicalizeHostname yes
  CanonicalDomains example
Host varying
  Include DIR/%h
Host unset
  IdentityFile ${NOPE}/key
Host proxied
  ProxyCommand touch DIR/ran
-- more
User ann`)
	for alias, want := range map[string]string{
		"other": "", "settled": "", "dotted.twice.example": "", "proxied": "", "open": "Match exec (", "included": "config:8",
		"roaming": "Match localnetwork", "short": "CanonicalizeHostname", "varying": "Include", "unset": "NOPE",
	} {
		if got := config.Resolve(Destination{Host: alias}, textfile.Place{}).Unknown; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: Unknown = %q, want %q", alias, got, want)
		}
	}
	if _, err := os.Stat(filepath.Join(config.local.Home, "ran")); err == nil {
		t.Fatal("a command from the file was run")
	}
}

func TestTokensAndRelativeIncludes(t *testing.T) {
	config := load(t, "Include more\n-- .ssh/more\nHost web\n HostName a.example\n User ann\n Tag t\n ProxyJump %r@gate-%n\n"+
		" IdentityFile ${KEYS}/%h_%p_%r_%n_%k_%i_%L_%l_%%\nMatch tagged t\n Port 2")
	got := config.Resolve(Destination{Host: "web"}, textfile.Place{})
	if !slices.Equal(got.IdentityFiles, []string{"/keys/a.example_2_ann_web_web_7_desk_desk.example_%"}) ||
		!reflect.DeepEqual(got.Jumps, []Destination{{User: "ann", Host: "gate-web"}}) {
		t.Fatalf("got %+v", got)
	}
}

func TestBadFilesAreRefusedWithTheirLine(t *testing.T) {
	deep, wide := "Include DIR/0", "Include DIR/0"
	for i := range 120 {
		deep += fmt.Sprintf("\n-- %d\nInclude DIR/%d", i, i+1)
	}
	for i := range 40 {
		wide += fmt.Sprintf("\n-- %d\nInclude DIR/%d DIR/%[2]d", i, i+1)
	}
	for text, want := range map[string]string{
		"Host a\n Port 70000":  "config:2: Port must be a number",
		"Host a\n Hostnme b":   `config:2: unknown keyword "hostnme"`,
		"Host a\n HostName: b": "config:2: the line does not start",
		"Host\u00a0a":          "config:1: the line does not start",
		"Host a\u00a0b":        "config:1: Host holds a typographic",
		"\nHost \"a":           "config:2: Host has a quote",
		"Host a\n User":        "config:2: User has no value",
		"IdentityFile /a b":    "config:1: IdentityFile takes one value",
		"Match hots a":         "config:1: Match has the unknown condition",
		"Match host":           "config:1: Match host has no value",
		"Host a\n\x00":         "line 2 holds a NUL",
		"Include DIR/a\n-- a\n\nInclude DIR/conf*": "a:2: Include makes a loop",
		deep: "nested deeper",
		wide: "more than the limit",
	} {
		path, local := write(t, text)
		if _, err := Load(local, path); !fault.Is(err, report.ConfigInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzResolve(f *testing.F) {
	for _, text := range awkward {
		f.Add(text)
	}
	path, local := write(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "include") {
			t.Skip("an Include could read any file on this machine")
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := Load(local, path)
		if err != nil {
			if !fault.Is(err, report.ConfigInvalid) {
				t.Fatalf("not a config_invalid error: %v", err)
			}
			return
		}
		for _, alias := range config.Aliases {
			if host := config.Resolve(Destination{Host: alias.Name}, textfile.Place{}); host.Unknown == "" && (host.Port < 1 || host.Port > 65535) {
				t.Fatalf("%q resolved to %+v", alias.Name, host)
			}
		}
	})
}
