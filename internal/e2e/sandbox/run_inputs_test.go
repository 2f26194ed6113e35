//go:build linux

package sandbox

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunTakesVariablesStdinAndADoctor(t *testing.T) {
	p := rig.NewProject(t)
	p.Stdin = "piped\n"
	if check := p.Script("cat").Exits(0).Omits("piped").Check("stdin"); !strings.Contains(check.Summary, "--stdin") {
		t.Errorf("%+v", check)
	}
	p.Script(`cat; echo "$MODE"`, "--stdin", "--env", "MODE=a b=c").Exits(0).Says(`piped\na b=c\n`)
	p.Stdin = ""
	p.Script("", "--doctor").Exits(0).Omits(`"backend",`, `"stdin"`)
	p.Run("set", "box", "processes=500").Exits(0)
	p.Script("").Fails(126, report.DoctorStale)
	p.Script("", "--doctor").Exits(0).Check("backend")
	p.Script("").Exits(0)

	for _, variable := range []string{"API_TOKEN=plum-river-7731", "DB=postgres://app:plum-river-7731@db/app"} {
		next := p.Script("", "--env", variable).Omits("river").Fails(125, report.Usage).Next.Command
		if name, _, _ := strings.Cut(variable, "="); !strings.Contains(next, "--secret-env "+name) {
			t.Error(next)
		}
	}
	p.Script("", "--env", "HOME=/").Says("sets that itself").Exits(125)
	p.Script("", "--env", "MODE").Says("NAME=VALUE").Exits(125)
}

func TestRunSecretFromTheEnvironmentIsMasked(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	p.Script("", "--secret-env", "MY_TOKEN").Fails(125, report.CredentialsMissing)
	p.Env = append(p.Env, "MY_TOKEN=plum+river-7731", "MODAL_TOKEN_SECRET=plum+river-7731")
	p.Script("", "--secret-env", "MODAL_TOKEN_SECRET").Fails(126, report.PolicyDenied)
	reply := p.Script(`echo "${#MY_TOKEN}"; echo "$MY_TOKEN" | sed s/+/%2B/ | tee url.txt; : >"$OUT/log-$MY_TOKEN"; echo "$MY_TOKEN" >"$OUT/dump"`,
		"--secret-env", "MY_TOKEN", "--out", "out")
	reply.Exits(0).Omits("river").Says(`15\n[REDACTED]`, "log-[REDACTED]")
	for name, text := range p.Files(p.Home) {
		if strings.Contains(name+text, "river") {
			t.Errorf("the secret is in %s", name)
		}
	}
}

func TestRunIncludesOnlyTheNamedSecretFiles(t *testing.T) {
	p := rig.NewProject(t, "manifest.network=allowlist")
	for _, name := range []string{"tests/tls.pem", "tests/own.key", ".env", ".env~", ".secrets/a", ".secrets/b", ".secrets/b.md", ".ssh/x.pem", "listed.pem"} {
		p.Put(name, "canary")
	}
	p.Write("policy.toml", "version = 1\n[gate.files]\nsecret = ['listed.pem']\n")
	const list = "grep -rl 'can[a]ry' . | sort"
	p.Script(list, "--include", "**/*.pem").Says("secret_access").Fails(126, report.PolicyDenied)
	p.Run("set", "box", "manifest.secrets=named-env").Exits(0)
	reply := p.Script(list, "--doctor", "--include", "**/*.pem", "--include", ".secrets/a", "--include", "absent").Exits(0).Says("matches no file")
	if got := reply.Result().Run.Stdout; got != "./.secrets/a\n./tests/tls.pem\n" {
		t.Errorf("it saw %q", got)
	}
	p.Script(list, "--include", "**").Exits(0).Says("./.env").Omits("./.ssh", "./.secrets")
	p.Script("", "--include", ".env", "--allow-host", "index.test").Says("toxic").Fails(126, report.PolicyDenied)
	p.Script("", "--include", "../other").Fails(125, report.Usage)
	for _, pattern := range []string{"../keys", "a/./b", "!keep", "*.{pem,key}", `deploy\keys`, "$HOME/keys"} {
		p.Write("policy.toml", "version = 1\n[gate.files]\nsecret = ['"+pattern+"']\n")
		p.Script("").Says("can match nothing").Fails(125, report.ConfigInvalid)
	}
}

func TestRunRefusalNamesItsCause(t *testing.T) {
	p := rig.NewProject(t)
	for word, argv := range map[string][]string{
		`/srv/notes`: {"--", "cat", "/srv/notes"},
		`\">\"`:      {"--", "ls", ">", "list"},
		`sudo make`:  {"--shell", "--", "cd a && ls; sudo make"},
	} {
		reply := p.Run(append([]string{"run", "box", "--json", "--workspace", "work"}, argv...)...)
		if message := reply.Fails(126, report.PolicyDenied).Message; !strings.Contains(message, strings.ReplaceAll(word, `\`, "")) {
			t.Error(message)
		}
	}
}

// toolsAndCacheWork is the same on every lane that has local folders.
func toolsAndCacheWork(p rig.Project) {
	tools := filepath.Join(p.UserHome, "tools")
	p.Must(os.MkdirAll(tools+"/bin", 0o777))
	p.Must(os.Chmod(tools, 0o777))
	p.Must(os.WriteFile(tools+"/bin/greet", []byte("#!/bin/sh\necho hello\n"), 0o755))
	p.Env = append(slices.Clone(p.Env), "PATH="+tools+"/bin:"+os.Getenv("PATH"))
	p.Run("set", "box", "mounts=~/tools", "manifest.persistence=named-target").Exits(0)
	p.Script("greet; ! touch "+tools+"/new", "--doctor").Exits(0).Says(`"hello\n"`)
	p.Run("run", "box", "--", "cat", tools+"/bin/greet").Exits(0).Says("echo hello")

	mountedSecretsAreEmpty(p)

	p.Put("env/pyvenv.cfg", "")
	p.Put("env/tool", "#!"+p.Dir+"/env/sh\necho in the virtualenv\n")
	p.Must(os.Chmod(p.Dir+"/env/tool", 0o755))
	p.Must(os.Symlink("/bin/sh", p.Dir+"/env/sh"))
	p.Run("run", "box", "--workspace", "work", "--", "env/tool").Exits(0).Says("in the virtualenv")
	p.Run("run", "box", "--workspace", "work", "--", "env/sh", "env/tool").Exits(0).Says("in the virtualenv")

	const visit = `cat ~/seen 2>/dev/null; echo warm >~/seen`
	p.Script(visit, "--cache").Exits(0).Omits(`warm`)
	p.Script(visit, "--cache").Exits(0).Says(`"warm\n"`)
	p.Script(visit).Exits(0).Omits(`warm`)
}

func mountedSecretsAreEmpty(p rig.Project) {
	secret := []string{".env", "api/conf/server.key", ".secrets/a", "shut/.env", ".git/config"}
	public := []string{"go/go.env", "go/VERSION", "mod/m@v1.0.0/test.key", "node_modules/m/.npmrc", ".env.example"}
	for _, name := range secret {
		p.Put("../tools/"+name, "password = plum-river-7731\n")
	}
	for _, name := range public {
		p.Put("../tools/"+name, "public\n")
	}
	p.Must(os.Chmod(p.UserHome+"/tools/shut", 0o700))
	p.Must(os.Symlink("tools", p.UserHome+"/alias"))
	p.Run("set", "box", "mounts=~/alias").Exits(0)
	for _, folder := range []string{"/tools", "/alias"} {
		script := "cd " + p.UserHome + folder + "; cat " + strings.Join(slices.Concat(secret, public), " ") + "; cat .env"
		reply := p.Script(script, "--doctor").Exits(0).Says("sees them empty", "tools/.env")
		if got := reply.Result().Run.Stdout; got != strings.Repeat("public\n", len(public)) {
			p.T.Errorf("in %s it read %q", folder, got)
		}
	}
}

func TestRunSeesMountsAndKeepsACache(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	p.Script("", "--cache").Says("persistence = ephemeral").Fails(126, report.PolicyDenied)
	toolsAndCacheWork(p)
	isCold := func(workspace string, flags ...string) {
		t.Helper()
		p.Run(slices.Concat([]string{"run", "box", "--cache", "--workspace", workspace}, flags, []string{"--shell", "--", "test ! -e /cache/seen"})...).Exits(0)
	}
	isCold("work/env")
	isCold("work", "--include", "*.pem")
	p.Run("cleanup", "box", "--dry-run").Exits(0).Says("would remove what --cache kept")
	p.Script("cat ~/seen", "--cache").Exits(0)
	p.Run("cleanup", "box").Exits(0).Says("removed what --cache kept")
	isCold("work")
	p.RunPolicy("max_cache_size", "1MiB")
	p.Script("head -c 2000000 /dev/zero >~/seen", "--cache").Exits(0).Says("the cache was emptied")
	isCold("work")
}

func TestMountsNeverShowCredentialsOrSockets(t *testing.T) {
	p := rig.NewProject(t)
	at := func(name string) string { return filepath.Join(p.UserHome, name) }
	for _, name := range []string{".ssh", ".config/gh", "data/keys", "tools", "daemon/deep"} {
		p.Must(os.MkdirAll(at(name), 0o755))
	}
	p.Must(os.Symlink(".ssh", at("innocent")))
	p.Must(os.Symlink("data/keys", at(".aws")))
	listen := func(path string) {
		listener, err := net.Listen("unix", path)
		p.Must(err)
		t.Cleanup(func() { listener.Close() })
	}
	listen(at("daemon/deep/s"))
	for mount, why := range map[string]string{
		"~": "home folder", "/": "home folder", "~/.ssh": "credentials", "~/.config": "credentials", "~/innocent": "leads to", "~/data": "credentials",
		p.Home: "own home", "~/daemon": "socket", "~/daemon/deep/s": "not a folder", "/etc": "system", "~/absent": "no such file", "tools": "full path",
	} {
		p.Run("set", "box", "mounts="+mount).Exits(2).Says(why)
	}
	p.Run("set", "box", "mounts=~/work").Exits(0)
	p.Script("", "--doctor").Says("overlaps the workspace").Exits(126)

	// What a mount leads to is checked again at each run.
	p.Run("set", "box", "mounts=~/tools").Exits(0)
	p.Script("", "--doctor").Exits(0)
	listen(at("tools/s"))
	p.Script("").Says("holds the socket").Exits(125)
	p.Run("doctor", "box").Says("holds the socket").Exits(1)
}

func TestRunKeepsHolesAndCapsTheCopy(t *testing.T) {
	p := rig.NewProject(t)
	p.Put("disk.img", "x")
	p.Must(os.Truncate(p.Dir+"/disk.img", 64<<20))
	p.Script(`test "$(du -k disk.img | cut -f1)" -lt 1000 && test "$(wc -c <disk.img)" = 67108864`).Exits(0).Says(`"changes": []`)
	p.RunPolicy("max_workspace_size", "10MiB")
	p.Script("").Says("disk.img", "max_workspace_size").Fails(126, report.PolicyDenied)
}

func TestRunOfAVirtualenvNamesThePythonThatItLacks(t *testing.T) {
	p := rig.NewProject(t)
	p.Put("../pyenv/3/bin/python3", "#!/bin/sh\necho it ran\n")
	p.Put(".venv/pyvenv.cfg", "")
	p.Must(os.Chmod(p.UserHome+"/pyenv/3/bin/python3", 0o755))
	p.Must(os.Mkdir(p.Dir+"/.venv/bin", 0o755))
	p.Must(os.Symlink(p.UserHome+"/pyenv/3/bin/python3", p.Dir+"/.venv/bin/python"))
	run := []string{"run", "box", "--json", "--doctor", "--workspace", "work", "--", ".venv/bin/python"}
	p.Follow(p.Run(run...).Fails(127, report.CommandFailed).Next.Command).Exits(0)
	p.Run(run...).Exits(0).Says("it ran")
}

func TestATargetKeepsVariablesThatAreNoSecret(t *testing.T) {
	p := rig.NewProject(t)
	p.Run("set", "box", "env.API_TOKEN=abcdefgh").Exits(2).Says("seems to be a secret")
	p.Run("set", "box", "env.CI=true", "env.COLOUR=no").Exits(0)
	p.Script("echo $CI-$COLOUR", "--doctor", "--env", "COLOUR=yes").Exits(0).Says("true-yes")
}

func TestADoctorStandsBeforeTheCommandsOutput(t *testing.T) {
	p := rig.NewProject(t)
	p.Run("set", "box", "env.CI=true").Exits(0)
	text := p.Run("run", "box", "--doctor", "--", "expr", "6000", "*", "7").Exits(0).Stdout
	before, after, _ := strings.Cut(text, "42000\n")
	if !strings.Contains(before, "  ok  ") || strings.Contains(after, "  ok  ") {
		t.Error(text)
	}
}

func TestAGoRunWithoutItsModulesIsToldHowToSeeThem(t *testing.T) {
	p := rig.NewProject(t)
	modules := t.TempDir()
	p.Env = append(p.Env, "GOMODCACHE="+modules)
	p.Follow(p.Script("echo 'go: downloading example.com/m v1.0.0' >&2; exit 1").Exits(1).Result().Error.Next.Command).Exits(0)
	p.Script(`test -d "$GOMODCACHE" && echo "$GOMODCACHE"`, "--doctor").Exits(0).Says(modules)
}

func TestATimeoutPastTheLifetimeGetsACommandThatWorks(t *testing.T) {
	p := rig.NewProject(t)
	p.Run("set", "box", "lifetime=5m").Exits(0)
	p.Follow(p.Script("true", "--doctor", "--timeout", "1h").Exits(126).Result().Error.Next.Command).Exits(0)
}

func TestRunLeavesOutAHardLinkToASecretFile(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	for original, link := range map[string]string{
		"api/.env": "notes.txt", "../.aws/credentials": "cloud.txt", "lib.txt": "twin.txt", "node_modules/m/.npmrc": "sample.txt",
	} {
		p.Put(original, "text")
		p.Must(os.Link(filepath.Join(p.Dir, original), filepath.Join(p.Dir, link)))
	}
	run := p.Script("echo *.txt").Exits(0).Result().Run
	if run.Stdout != "data.txt lib.txt sample.txt twin.txt\n" || !slices.Contains(run.LeftOut, "notes.txt") {
		t.Errorf("it saw %q, and we left out %q", run.Stdout, run.LeftOut)
	}
	p.Script("cat notes.txt", "--include", "notes.txt").Exits(0)
}
