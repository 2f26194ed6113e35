//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunPullsWorkspaceFilesAndOverwritesOnlyItsOwn(t *testing.T) {
	p := rig.NewProject(t)
	out := filepath.Join(p.UserHome, "out")
	cover := func(text string, flags ...string) clitest.Reply {
		return p.Script("mkdir -p coverage/deep; ln -s /etc/hosts coverage/link; ln -s /etc coverage/etc; echo "+text+" >coverage/deep/junit.xml",
			append(flags, "--out", "out", "--artifact", "coverage/**")...)
	}
	cover("first").Exits(0).Says("passed over 2")
	next := cover("second").Fails(125, report.WorkspaceConflict).Next.Command
	p.Follow(next).Exits(0)
	if got := p.Files(out + "/coverage"); len(got) != 1 || got["deep/junit.xml"] != "second\n" {
		t.Errorf("pulled %q", got)
	}
	p.Must(os.WriteFile(out+"/mine", []byte("mine"), 0o644))
	p.Script("echo theirs >$OUT/mine", "--out", "out", "--overwrite").Says("that is none").Fails(125, report.WorkspaceConflict)
	if p.Files(out)["mine"] != "mine" {
		t.Error("the user's own file was replaced")
	}
	p.Must(os.WriteFile(out+"/coverage/deep/junit.xml", []byte("edited"), 0o644))
	cover("third", "--overwrite").Fails(125, report.WorkspaceConflict)
	p.Script("", "--out", "work", "--artifact", "data.txt").Exits(0)
	p.Script("echo after >data.txt", "--out", "out", "--artifact", "nothing").Exits(0).Says("matches no file")
	p.Untouched()
	p.Script("echo theirs >data.txt", "--out", "work", "--artifact", "data.txt", "--overwrite").Fails(125, report.WorkspaceConflict)
	p.Script("echo >app; chmod +x app", "--apply", "--out", "work", "--artifact", "app").Exits(0)
}

func TestRunArtifactsInTheWorkspaceAreNoConflict(t *testing.T) {
	p := rig.NewProject(t)
	for _, text := range []string{"1", "2"} {
		p.Script("rm -rf build; mkdir build; echo "+text+" | tee build/app >$OUT/log", "--apply", "--out", "work/build", "--overwrite").Exits(0)
		p.Holds(map[string]string{"data.txt": "before\n", "build/app": text + "\n", "build/log": text + "\n"})
	}
}

func TestRunKeepsTheEndOfLongOutput(t *testing.T) {
	p := rig.NewProject(t)
	out := p.Script("echo first; seq 500000; echo password=hunter2hunter2; echo FAILED").Exits(0).Result().Run.Stdout
	if !strings.HasPrefix(out, "first\n") || !strings.HasSuffix(out, "500000\npassword=[REDACTED]\nFAILED\n") || len(out) > 1<<20 {
		t.Errorf("%d bytes, ending %q", len(out), out[len(out)-60:])
	}
	if run := p.Script("seq 160000").Exits(0).Result().Run; run.Truncated || strings.Count(run.Stdout, "\n") != 160000 {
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
	p := rig.NewProject(t)
	out := filepath.Join(p.UserHome, "out")
	killWhen(p.Start(p.Scripted("for i in $(seq 1000 1899); do echo $i >$OUT/a$i; done", "--out", "out")...), func() bool {
		_, err := os.Stat(out + "/a1000")
		return err == nil
	})
	p.Run("cleanup", "box").Exits(0)
	if landed := len(p.Files(out)); landed != 0 && landed != 900 {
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
	p := rig.LocalProject(b, "manifest.persistence=named-target", "mounts="+strings.TrimSpace(string(goRoot)))
	p.Put("go.mod", "module small\n\ngo 1.22\n")
	p.Put("small_test.go", "package small\n\nimport \"testing\"\n\nfunc TestSmall(t *testing.T) { t.Log(1) }\n")
	native := func() {
		command := exec.Command("go", "test", "-count=1", ".")
		command.Dir = p.Dir
		p.Must(command.Run())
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

func TestAFailedRunBringsBackNoOldReport(t *testing.T) {
	p := rig.NewProject(t)
	p.Put("junit.xml", "green")
	out := filepath.Join(p.UserHome, "out")
	p.Script("echo why >log; exit 1", "--out", "out", "--artifact", "junit.xml", "--artifact", "log").Exits(1).Says("without changing junit.xml")
	if got := p.Files(out); len(got) != 1 || got["log"] != "why\n" {
		t.Errorf("pulled %q", got)
	}
}
