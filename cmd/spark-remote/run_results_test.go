//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunPullsWorkspaceFilesAndOverwritesOnlyItsOwn(t *testing.T) {
	p := newProject(t)
	out := filepath.Join(p.UserHome, "out")
	cover := func(text string, flags ...string) clitest.Reply {
		return p.script("mkdir -p coverage/deep; ln -s /etc/hosts coverage/link; ln -s /etc coverage/etc; echo "+text+" >coverage/deep/junit.xml",
			append(flags, "--out", "out", "--artifact", "coverage/**")...)
	}
	cover("first").Exits(0).Says("passed over 2")
	next := cover("second").Fails(125, report.WorkspaceConflict).Next.Command
	p.follow(next).Exits(0)
	if got := p.files(out + "/coverage"); len(got) != 1 || got["deep/junit.xml"] != "second\n" {
		t.Errorf("pulled %q", got)
	}
	p.must(os.WriteFile(out+"/mine", []byte("mine"), 0o644))
	p.script("echo theirs >$OUT/mine", "--out", "out", "--overwrite").Says("that is none").Fails(125, report.WorkspaceConflict)
	if p.files(out)["mine"] != "mine" {
		t.Error("the user's own file was replaced")
	}
	p.must(os.WriteFile(out+"/coverage/deep/junit.xml", []byte("edited"), 0o644))
	cover("third", "--overwrite").Fails(125, report.WorkspaceConflict)
	p.script("", "--out", "work", "--artifact", "data.txt").Exits(0)
	p.script("echo after >data.txt", "--out", "out", "--artifact", "nothing").Exits(0).Says("matches no file")
	p.untouched()
	p.script("echo theirs >data.txt", "--out", "work", "--artifact", "data.txt", "--overwrite").Fails(125, report.WorkspaceConflict)
	p.script("echo >app; chmod +x app", "--apply", "--out", "work", "--artifact", "app").Exits(0)
}

func TestRunArtifactsInTheWorkspaceAreNoConflict(t *testing.T) {
	p := newProject(t)
	for _, text := range []string{"1", "2"} {
		p.script("rm -rf build; mkdir build; echo "+text+" | tee build/app >$OUT/log", "--apply", "--out", "work/build", "--overwrite").Exits(0)
		p.holds(map[string]string{"data.txt": "before\n", "build/app": text + "\n", "build/log": text + "\n"})
	}
}

func TestRunKeepsTheEndOfLongOutput(t *testing.T) {
	p := newProject(t)
	out := p.script("echo first; seq 500000; echo password=hunter2hunter2; echo FAILED").Exits(0).Result().Run.Stdout
	if !strings.HasPrefix(out, "first\n") || !strings.HasSuffix(out, "500000\npassword=[REDACTED]\nFAILED\n") || len(out) > 1<<20 {
		t.Errorf("%d bytes, ending %q", len(out), out[len(out)-60:])
	}
	if run := p.script("seq 160000").Exits(0).Result().Run; run.Truncated || strings.Count(run.Stdout, "\n") != 160000 {
		t.Errorf("%d bytes of just under 1 MiB", len(run.Stdout))
	}
}

// killWhen kills a command as soon as a condition holds.
func killWhen(running *clitest.Running, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds() && time.Now().Before(deadline); {
	}
	running.Process.Kill()
	running.Wait()
}

func TestKilledArtifactsComeAllOrNone(t *testing.T) {
	p := newProject(t)
	out := filepath.Join(p.UserHome, "out")
	killWhen(p.Start(p.scripted("for i in $(seq 1000 1899); do echo $i >$OUT/a$i; done", "--out", "out")...), func() bool {
		_, err := os.Stat(out + "/a1000")
		return err == nil
	})
	p.Run("cleanup", "box").Exits(0)
	if landed := len(p.files(out)); landed != 0 && landed != 900 {
		t.Errorf("%d of 900 stay", landed)
	}
}

func TestAKilledSetIsFinishedByTheNextCommand(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	set := []string{"set"}
	for i := range 200 {
		set = append(set, fmt.Sprintf("t%03d", i))
		u.Write(fmt.Sprintf("targets/t%03d.toml", i), "version = 1\nbackend = \"local\"\n")
	}
	killWhen(u.Start(append(set, "tags=new")...), func() bool { return strings.Contains(u.Read("targets/t000.toml"), "tags") })
	if changed := len(u.Run("list", "--json", "--tag", "new").Exits(0).Report().Results); changed != 200 {
		t.Errorf("%d of 200 have changed", changed)
	}
}

func TestTheHomesNameReachesTheTerminalAsText(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	for _, args := range [][]string{{"list"}, {"add", "one", "deploy@127.0.0.1"}, {"show", "one"}, {"audit"}, {"audit", "verify"}, {"profile", "list"}, {"status"}, {"gate", "explain"}} {
		u.Run(append([]string{"--home", u.UserHome + "/a\x1b[31mb"}, args...)...).Omits("\x1b")
	}
}

func TestAKnownHostsOfBlankLinesTakesLittleMemory(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	u.Run("add", "one", "deploy@127.0.0.1").Exits(0)
	u.Write("known_hosts", strings.Repeat("\n", 15<<20))
	running := u.Start("list")
	if peak := running.PeakMemory(); peak > 200<<20 {
		t.Errorf("it took %d MB", peak>>20)
	}
	running.Reply().Exits(0)
}

// BenchmarkRunGoTest runs a small package's tests natively and in the sandbox, in turns.
func BenchmarkRunGoTest(b *testing.B) {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	p := localProject(b, "manifest.persistence=named-target", "mounts="+strings.TrimSpace(string(goRoot)))
	p.put("go.mod", "module small\n\ngo 1.22\n")
	p.put("small_test.go", "package small\n\nimport \"testing\"\n\nfunc TestSmall(t *testing.T) { t.Log(1) }\n")
	native := func() {
		command := exec.Command("go", "test", "-count=1", ".")
		command.Dir = p.dir
		p.must(command.Run())
	}
	guarded := func() {
		p.Run("run", "box", "--workspace", "work", "--cache", "--", "go", "test", "-count=1", ".").Exits(0)
	}
	native()
	guarded()
	var took [2]time.Duration
	for b.Loop() {
		for i, run := range []func(){native, guarded} {
			began := time.Now()
			run()
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(took[0].Seconds()/float64(b.N), "native-s")
	b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "x-native")
}
