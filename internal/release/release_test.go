//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// run wants success, and returns both streams.
func run(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

var sample = source{dir: "../..", version: "v1.2.3-rc1", commit: strings.Repeat("c0ffee", 7)[:40], date: time.Unix(1_700_000_000, 0).UTC()}

func TestPackagesRepeatAndTheDebDoesTheMainJob(t *testing.T) {
	dpkg, lab := testenv.Need(t, "dpkg", "dpkg"), sshtest.New(t)
	first, second, native := t.TempDir(), t.TempDir(), []string{"linux/" + runtime.GOARCH}
	if err := release(sample, native, first); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"CGO_ENABLED": "1", "GOAMD64": "v3", "GOFLAGS": "-tags=netgo", "SOURCE_DATE_EPOCH": "1"} {
		t.Setenv(name, value)
	}
	if err := release(sample, native, second); err != nil {
		t.Fatal(err)
	}
	if checked := run(t, second, nil, "sha256sum", "--check", first+"/SHA256SUMS"); strings.Count(checked, ": OK") != 4 {
		t.Errorf("want an archive and three packages: %s", checked)
	}

	root := t.TempDir()
	os.MkdirAll(root+"/var/lib/dpkg", 0o755)
	inRoot := []string{dpkg, "--root", root, "--log", root + "/log", "--force-not-root", "--force-bad-path", "--force-script-chrootless"}
	run(t, first, nil, append(inRoot, "--install", "spark-remote_1.2.3~rc1_"+runtime.GOARCH+".deb")...)
	if complaints := run(t, first, nil, append(inRoot, "--verify")...); complaints != "" {
		t.Errorf("dpkg --verify: %s", complaints)
	}
	program, unpacked := root+"/usr/bin/spark-remote", t.TempDir()
	run(t, first, nil, "tar", "-xzf", "spark-remote_1.2.3-rc1_linux_"+runtime.GOARCH+".tar.gz", "--strip-components=1", "-C", unpacked)
	run(t, first, nil, "cmp", program, unpacked+"/bin/spark-remote")
	binary, _ := os.ReadFile(program)
	checkout, _ := filepath.Abs(sample.dir)
	if headers, err := elf.NewFile(bytes.NewReader(binary)); err != nil || headers.Section(".interp") != nil || bytes.Contains(binary, []byte(checkout+"/internal/cli/")) {
		t.Errorf("the program is not static, or holds the checkout's path (%v)", err)
	}

	server, home := lab.OpenSSH(sshtest.Options{}), t.TempDir()
	env := []string{"HOME=" + home, "SPARK_REMOTE_HOME=", "PATH=" + root + "/usr/bin:" + os.Getenv("PATH"), "MANWIDTH=200"}
	run(t, home, env, program, "add", "webbox", fmt.Sprintf("%s@127.0.0.1:%d", lab.Anyone(), server.Port), "-i", string(lab.Key),
		"--fingerprint", server.Keys[0].Fingerprint(), "--tag", "production", "--set", "manifest.privilege=root")
	for _, test := range []struct {
		want string
		argv []string
	}{
		{sample.commit, []string{program, "version"}},
		{"READY", []string{program, "demo"}},
		{"/usr/bin/spark-remote", []string{"rpm", "--query", "--list", "--package", first + "/spark-remote_1.2.3~rc1_" + runtime.GOARCH + ".rpm"}},
		{"usr/bin/spark-remote", []string{"tar", "-tzif", first + "/spark-remote_1.2.3_rc1_" + runtime.GOARCH + ".apk"}},
		{`"cleanup": "confirmed"`, []string{program, "smoke", "--doctor", "--json"}},
		{"golang.org/x/crypto: LICENSE", []string{"cat", root + "/usr/share/doc/spark-remote/copyright"}},
		{"[[check]]", []string{"cat", root + "/usr/share/doc/spark-remote/docs/declared.md"}},
		{"webbox", []string{"fish", "-c", "source $argv; complete -C 'spark-remote doctor we'", root + "/usr/share/fish/vendor_completions.d/spark-remote.fish"}},
		{"production", []string{"fish", "-c", "source $argv; complete -C 'spark-remote mcp --tag pr'", root + "/usr/share/fish/vendor_completions.d/spark-remote.fish"}},
		{"spark-remote", []string{"bash", "-c", `. "$0" && complete -p spark-remote`, root + "/usr/share/bash-completion/completions/spark-remote"}},
		{"", []string{"zsh", "-n", root + "/usr/share/zsh/vendor-completions/_spark-remote"}},
		{"JumpHostFailed", []string{"cat", root + "/usr/share/spark-remote/alerts.yml"}},
		{"systemd-sysusers", []string{"rpm", "--query", "--scripts", "--package", first + "/spark-remote_1.2.3~rc1_" + runtime.GOARCH + ".rpm"}},
		{"make warnings fail", []string{"zcat", root + "/usr/share/man/man1/spark-remote-doctor.1.gz"}},
	} {
		if test.argv[0] == "fish" || test.argv[0] == "zsh" || test.argv[0] == "rpm" {
			testenv.Need(t, test.argv[0], test.argv[0])
		}
		if got := run(t, home, env, test.argv...); !strings.Contains(got, test.want) {
			t.Errorf("want %q from %q: %.2000s", test.want, test.argv, got)
		}
	}
	run(t, first, nil, append(inRoot, "--remove", "spark-remote")...)
	if left, _ := os.ReadDir(root + "/usr"); len(left) > 0 {
		t.Errorf("removing left %v", left)
	}
}

func TestTheArm64BuildDoesTheMainJob(t *testing.T) {
	emulator, lab := testenv.Need(t, "qemu-aarch64", "qemu-user"), sshtest.New(t)
	built, err := sample.build("linux", "arm64")
	if err != nil {
		t.Fatal(err)
	}
	server, home := lab.OpenSSH(sshtest.Options{}), t.TempDir()
	if err := os.WriteFile(home+"/program", built.data, 0o755); err != nil {
		t.Fatal(err)
	}
	emulate := func(want string, args ...string) {
		t.Helper()
		env := []string{"HOME=" + home, "SPARK_REMOTE_HOME="}
		if got := run(t, home, env, append([]string{emulator, home + "/program"}, args...)...); !strings.Contains(got, want) {
			t.Errorf("want %q from %q: %s", want, args, got)
		}
	}
	emulate("box", "add", "box", fmt.Sprintf("%s@127.0.0.1:%d", lab.Anyone(), server.Port), "-i", string(lab.Key),
		"--fingerprint", server.Keys[0].Fingerprint(), "--set", "manifest.privilege=root")
	emulate("READY", "doctor")
	emulate(`"cleanup": "confirmed"`, "smoke", "--json")
	emulate("READY", "demo")
}

// The clone's own go.sum supplies the modules, so this needs no network once they are in the cache.
func TestGoInstallFromAGitURLGivesAWorkingDemo(t *testing.T) {
	testenv.Need(t, "git", "git")
	checkout, _ := filepath.Abs(sample.dir)
	if _, err := os.Stat(checkout + "/.git"); err != nil {
		testenv.Skip(t, "needs a git clone")
	}
	clone, programs, elsewhere := t.TempDir(), t.TempDir(), t.TempDir()
	run(t, elsewhere, nil, "git", "clone", "--quiet", "--depth=1", "file://"+checkout, clone)
	run(t, clone, []string{"GOBIN=" + programs}, "go", "install", "-trimpath", "./cmd/spark-remote")
	os.RemoveAll(clone)
	if out := run(t, elsewhere, []string{"HOME=" + elsewhere}, programs+"/spark-remote", "demo"); !strings.Contains(out, "READY") {
		t.Error(out)
	}
}

func TestTheVersionNamesTheCommit(t *testing.T) {
	testenv.Need(t, "git", "git")
	dir := t.TempDir()
	os.MkdirAll(dir+"/cmd/spark-remote", 0o755)
	git := func(args ...string) string {
		env := []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_COMMITTER_DATE=2030-01-02T03:04:05+01:00"}
		return strings.TrimSpace(run(t, dir, env, slices.Concat([]string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args)...))
	}
	expect := func(version, commitSuffix string) {
		t.Helper()
		commit := git("rev-parse", "HEAD")
		if got, err := sourceAt(dir); err != nil || got.version != strings.Replace(version, "STAMP", "20300102020405."+commit[:12], 1) || got.commit != commit+commitSuffix {
			t.Errorf("want %s, got %+v, %v", version, got, err)
		}
	}
	git("init")
	git("commit", "--allow-empty", "-m", "one")
	expect("v0.0.0+STAMP", "")
	git("tag", "-a", "-m", "release", "v1.0.0")
	expect("v1.0.0", "")
	os.WriteFile(dir+"/extra.go", nil, 0o644)
	expect("v1.0.0+STAMP.dirty", "-dirty")
	git("add", ".")
	git("commit", "-m", "two")
	expect("v1.0.0+STAMP", "")
	git("tag", "v2/odd")
	if got, err := sourceAt(dir); err == nil {
		t.Errorf("took the version %s", got.version)
	}
}

func TestAZipHoldsItsFiles(t *testing.T) {
	packed := zipped([]file{{path: "a/bin/program.exe", data: []byte("MZ"), program: true}}, sample.date)
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fs.ReadFile(archive, "a/bin/program.exe"); string(data) != "MZ" || !archive.File[0].Modified.Equal(sample.date) {
		t.Errorf("read %q of %v: %v", data, archive.File[0].Modified, err)
	}
}

func TestAnUnknownPlatformBuildsNothing(t *testing.T) {
	out := filepath.Join(t.TempDir(), "dist")
	err := release(sample, []string{"linux/amd64", "plan9/386"}, out)
	if _, missing := os.Stat(out); err == nil || !strings.Contains(err.Error(), "windows/arm64") || missing == nil {
		t.Errorf("got %v, and the folder: %v", err, missing)
	}
}
