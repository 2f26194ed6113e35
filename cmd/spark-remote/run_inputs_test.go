//go:build linux

package main

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/report"
)

func TestRunTakesVariablesStdinAndADoctor(t *testing.T) {
	p := newProject(t)
	p.Stdin = "piped\n"
	if check := p.script("cat").Exits(0).Omits("piped").Check("stdin"); !strings.Contains(check.Summary, "--stdin") {
		t.Errorf("%+v", check)
	}
	p.script(`cat; echo "$MODE"`, "--stdin", "--env", "MODE=a b=c").Exits(0).Says(`piped\na b=c\n`)
	p.Stdin = ""
	p.script("", "--doctor").Exits(0).Omits(`"backend",`, `"stdin"`)
	p.Run("set", "box", "processes=500").Exits(0)
	p.script("").Fails(126, report.DoctorStale)
	p.script("", "--doctor").Exits(0).Check("backend")
	p.script("").Exits(0)

	for _, variable := range []string{"API_TOKEN=plum-river-7731", "DB=postgres://app:plum-river-7731@db/app"} {
		next := p.script("", "--env", variable).Omits("river").Fails(125, report.Usage).Next.Command
		if name, _, _ := strings.Cut(variable, "="); !strings.Contains(next, "--secret-env "+name) {
			t.Error(next)
		}
	}
	p.script("", "--env", "HOME=/").Says("sets that itself").Exits(125)
	p.script("", "--env", "MODE").Says("NAME=VALUE").Exits(125)
}

func TestRunSecretFromTheEnvironmentIsMaskedAndTraced(t *testing.T) {
	p := newProject(t, "manifest.secrets=named-env")
	p.script("", "--secret-env", "MY_TOKEN").Fails(125, report.CredentialsMissing)
	p.Env = append(p.Env, "MY_TOKEN=plum+river-7731", "MODAL_TOKEN_SECRET=plum+river-7731")
	p.script("", "--secret-env", "MODAL_TOKEN_SECRET").Fails(126, report.PolicyDenied)
	reply := p.script(`echo "${#MY_TOKEN}"; echo "$MY_TOKEN" | sed s/+/%2B/ | tee url.txt; : >"$OUT/log-$MY_TOKEN"; echo "$MY_TOKEN" >"$OUT/dump"`,
		"--secret-env", "MY_TOKEN", "--apply", "--out", "out")
	reply.Exits(0).Omits("river").Says(`15\n[REDACTED]`, "landed in ~/work: url.txt", "landed in ~/out: dump.", "log-[REDACTED]")
	for name, text := range p.files(p.Home) {
		if strings.Contains(name+text, "river") {
			t.Errorf("the secret is in %s", name)
		}
	}
}

func TestRunIncludesOnlyTheNamedSecretFiles(t *testing.T) {
	p := newProject(t, "manifest.network=allowlist")
	for _, name := range []string{"tests/tls.pem", "tests/own.key", ".env", ".env~", ".secrets/a", ".secrets/b", ".secrets/b.md", ".ssh/x.pem", "listed.pem"} {
		p.put(name, "canary")
	}
	p.Write("policy.toml", "version = 1\n[gate.files]\nsecret = ['listed.pem']\n")
	const list = "grep -rl 'can[a]ry' . | sort"
	p.script(list, "--include", "**/*.pem").Says("secret_access").Fails(126, report.PolicyDenied)
	p.Run("set", "box", "manifest.secrets=named-env").Exits(0)
	reply := p.script(list, "--doctor", "--include", "**/*.pem", "--include", ".secrets/a", "--include", "absent").Exits(0).Says("matches no file")
	if got := reply.Result().Run.Stdout; got != "./.secrets/a\n./tests/tls.pem\n" {
		t.Errorf("it saw %q", got)
	}
	p.script(list, "--include", "**").Exits(0).Says("./.env").Omits("./.ssh", "./.secrets")
	p.script("", "--include", ".env", "--allow-host", "index.test").Says("toxic").Fails(126, report.PolicyDenied)
	p.script("", "--include", "../other").Fails(125, report.Usage)
	for _, pattern := range []string{"../keys", "a/./b", "!keep", "*.{pem,key}", `deploy\keys`, "$HOME/keys"} {
		p.Write("policy.toml", "version = 1\n[gate.files]\nsecret = ['"+pattern+"']\n")
		p.script("").Says("can match nothing").Fails(125, report.ConfigInvalid)
	}
}

func TestRunRefusalNamesItsCause(t *testing.T) {
	p := newProject(t)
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
func toolsAndCacheWork(p project) {
	tools := filepath.Join(p.UserHome, "tools")
	p.must(os.MkdirAll(tools+"/bin", 0o777))
	p.must(os.Chmod(tools, 0o777))
	p.must(os.WriteFile(tools+"/bin/greet", []byte("#!/bin/sh\necho hello\n"), 0o755))
	p.Env = append(slices.Clone(p.Env), "PATH="+tools+"/bin:"+os.Getenv("PATH"))
	p.Run("set", "box", "mounts=~/tools", "manifest.persistence=named-target").Exits(0)
	p.script("greet; ! touch "+tools+"/new", "--doctor").Exits(0).Says(`"hello\n"`)
	p.Run("run", "box", "--", "cat", tools+"/bin/greet").Exits(0).Says("echo hello")

	p.put("env/pyvenv.cfg", "")
	p.put("env/tool", "#!"+p.dir+"/env/sh\necho in the virtualenv\n")
	p.must(os.Chmod(p.dir+"/env/tool", 0o755))
	p.must(os.Symlink("/bin/sh", p.dir+"/env/sh"))
	p.Run("run", "box", "--workspace", "work", "--", "env/tool").Exits(0).Says("in the virtualenv")
	p.Run("run", "box", "--workspace", "work", "--", "env/sh", "env/tool").Exits(0).Says("in the virtualenv")

	const visit = `cat ~/seen 2>/dev/null; echo warm >~/seen`
	p.script(visit, "--cache").Exits(0).Omits(`warm`)
	p.script(visit, "--cache").Exits(0).Says(`"warm\n"`)
	p.script(visit).Exits(0).Omits(`warm`)
}

func TestRunSeesMountsAndKeepsACache(t *testing.T) {
	p := newProject(t, "manifest.secrets=named-env")
	p.script("", "--cache").Says("persistence = ephemeral").Fails(126, report.PolicyDenied)
	toolsAndCacheWork(p)
	isCold := func(workspace string, flags ...string) {
		t.Helper()
		p.Run(slices.Concat([]string{"run", "box", "--cache", "--workspace", workspace}, flags, []string{"--shell", "--", "test ! -e /cache/seen"})...).Exits(0)
	}
	isCold("work/env")
	isCold("work", "--include", "*.pem")
	p.Run("cleanup", "box", "--dry-run").Exits(0).Says("would remove what --cache kept")
	p.script("cat ~/seen", "--cache").Exits(0)
	p.Run("cleanup", "box").Exits(0).Says("removed what --cache kept")
	isCold("work")
	p.runPolicy("max_cache_size", "1MiB")
	p.script("head -c 2000000 /dev/zero >~/seen", "--cache").Exits(0).Says("the cache was emptied")
	isCold("work")
}

func TestMountsNeverShowCredentialsOrSockets(t *testing.T) {
	p := newProject(t)
	at := func(name string) string { return filepath.Join(p.UserHome, name) }
	for _, name := range []string{".ssh", ".config/gh", "data/keys", "tools", "daemon/deep"} {
		p.must(os.MkdirAll(at(name), 0o755))
	}
	p.must(os.Symlink(".ssh", at("innocent")))
	p.must(os.Symlink("data/keys", at(".aws")))
	listen := func(path string) {
		listener, err := net.Listen("unix", path)
		p.must(err)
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
	p.script("", "--doctor").Says("overlaps the workspace").Exits(126)

	// What a mount leads to is checked again at each run.
	p.Run("set", "box", "mounts=~/tools").Exits(0)
	p.script("", "--doctor").Exits(0)
	listen(at("tools/s"))
	p.script("").Says("holds the socket").Exits(125)
	p.Run("doctor", "box").Says("holds the socket").Exits(1)
}

func TestRunKeepsHolesAndCapsTheCopy(t *testing.T) {
	p := newProject(t)
	p.put("disk.img", "x")
	p.must(os.Truncate(p.dir+"/disk.img", 64<<20))
	p.script(`test "$(du -k disk.img | cut -f1)" -lt 1000 && test "$(wc -c <disk.img)" = 67108864`).Exits(0).Says(`"changes": []`)
	p.runPolicy("max_workspace_size", "10MiB")
	p.script("").Says("disk.img", "max_workspace_size").Fails(126, report.PolicyDenied)
}

func TestRunOfAVirtualenvNamesThePythonThatItLacks(t *testing.T) {
	p := newProject(t)
	p.put("../pyenv/3/bin/python3", "#!/bin/sh\necho it ran\n")
	p.put(".venv/pyvenv.cfg", "")
	p.must(os.Chmod(p.UserHome+"/pyenv/3/bin/python3", 0o755))
	p.must(os.Mkdir(p.dir+"/.venv/bin", 0o755))
	p.must(os.Symlink(p.UserHome+"/pyenv/3/bin/python3", p.dir+"/.venv/bin/python"))
	run := []string{"run", "box", "--json", "--doctor", "--workspace", "work", "--", ".venv/bin/python"}
	p.follow(p.Run(run...).Fails(127, report.CommandFailed).Next.Command).Exits(0)
	p.Run(run...).Exits(0).Says("it ran")
}
