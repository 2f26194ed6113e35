//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/keytest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunChangesLandOnlyWithApplyAndSuccess(t *testing.T) { changesLand(rig.NewProject(t)) }

func changesLand(p rig.Project) {
	p.Put("old.txt", "old\n")
	const script = "echo after >data.txt; rm old.txt; mkdir new; echo new >new/file; ln -s data.txt link\n"
	want := []report.Change{{Path: "data.txt", Kind: "modified"}, {Path: "link", Kind: "added"}, {Path: "new/file", Kind: "added"}, {Path: "old.txt", Kind: "deleted"}}
	for _, reply := range []clitest.Reply{p.Script(script).Exits(0), p.Script(script+"exit 3", "--apply").Exits(3)} {
		if run := reply.Result().Run; run.Applied || !slices.Equal(run.Changes, want) {
			p.T.Errorf("%+v", run)
		}
		p.Holds(map[string]string{"data.txt": "before\n", "old.txt": "old\n"})
	}
	p.Run(p.Scripted(script, "--apply")...).Exits(0).Says("modified  data.txt", "4 changes applied")
	p.Holds(map[string]string{"data.txt": "after\n", "new/file": "new\n", "link": "-> data.txt"})
	p.LeftNothing()
}

func TestRunLeavesOutSecretFilesAndOurHome(t *testing.T) {
	p := rig.NewProject(t)
	p.Must(os.Rename(p.Home, p.Dir+"/ours"))
	p.Home = p.Dir + "/ours"
	p.Env = append(p.Env, "SPARK_REMOTE_HOME="+p.Home)
	for _, name := range []string{".env", "deploy/server.key", ".ssh/config", "../outside"} {
		p.Put(name, "canary\n")
	}
	p.Must(os.Symlink(".env", p.Dir+"/alias"))
	p.Must(os.Symlink(p.UserHome+"/outside", p.Dir+"/way-out"))
	run := p.Script("find . -type f | sort; cat alias way-out; rm -rf deploy", "--apply").Exits(0).Omits("canary").Result().Run
	if run.Stdout != "./data.txt\n./job.sh\n" || !slices.Equal(run.LeftOut, []string{".env", ".ssh", "deploy/server.key", "ours"}) || p.Files(p.Dir)["deploy/server.key"] != "canary\n" {
		t.Errorf("%+v", run)
	}
	p.Script("mkdir ours; echo version = 1 >ours/policy.toml", "--apply").Fails(126, report.PolicyDenied)
	p.Script(`mkdir "$OUT/ours"; echo version = 1 >"$OUT/ours/policy.toml"`, "--out", "work").Fails(126, report.PolicyDenied)
	if p.Read("policy.toml") != "" {
		t.Error("a run wrote the policy")
	}
}

func TestRunLeavesOutPrivateKeysUnderAnyName(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	secret, public := keytest.Files(t)
	for _, files := range []map[string]string{secret, public} {
		for name, text := range files {
			p.Put("files/"+name, text)
		}
	}
	run := p.Script("ls files", "--apply").Exits(0).Result().Run
	if run.Stdout != "parser.js\nroots.pem\n" || len(run.LeftOut) != len(secret) || len(run.Changes) > 0 {
		t.Errorf("%+v", run)
	}
	run = p.Script("ls files", "--include", "files/exported").Exits(0).Result().Run
	if run.Stdout != "exported\nparser.js\nroots.pem\n" {
		t.Errorf("%+v", run)
	}
	p.Script("echo new >files/exported", "--apply").Fails(126, report.PolicyDenied)
	if p.Files(p.Dir)["files/exported"] != secret["exported"] {
		t.Error("a key that the command never saw was replaced")
	}
}

func TestRunLeavesOutGitSettingsThatHoldAToken(t *testing.T) {
	git := testenv.Need(t, "git", "git")
	p := rig.NewProject(t)
	const canary = "Y2FuYXJ5OmNhbmFyeTEyMzQ1Ng"
	for repository, setting := range map[string][2]string{
		".":     {"http.https://git.test/.extraheader", "AUTHORIZATION: basic " + canary},
		"url":   {"remote.origin.url", "https://ci:" + canary + "@git.test/a.git"},
		"plain": {"remote.origin.url", "git@git.test:team/a.git"},
	} {
		dir := filepath.Join(p.Dir, repository)
		p.Must(exec.Command(git, "init", dir).Run())
		p.Must(exec.Command(git, "-C", dir, "config", setting[0], setting[1]).Run())
	}
	run := p.Script("grep -rl Y2FuYXJ5 --exclude=job.sh .; git status -s data.txt", "--apply").Exits(0).Result().Run
	if run.Stdout != "?? data.txt\n" || !slices.Equal(run.LeftOut, []string{".git/config", "url/.git/config"}) || len(run.Changes) > 0 {
		t.Errorf("%+v", run)
	}
}

func TestRunRefusesProtectedFolders(t *testing.T) {
	p := rig.NewProject(t)
	for _, name := range []string{".ssh/config", ".git/hooks/none", ".claude/worktrees/topic/file"} {
		p.Put(name, "")
	}
	p.Must(os.Symlink(".git/hooks", p.Dir+"/innocent"))
	for _, flags := range []string{
		"--workspace work/.ssh", "--workspace home", "--workspace home/state", "--workspace work/.git --apply", "--workspace work/innocent --apply",
		"--out work/innocent/new", "--out home/targets", "--out work/.claude", "--workspace /", "--workspace /etc", "--out /etc/cron.d", "--out .config/autostart",
		"--workspace .", "--out .",
	} {
		p.Run(strings.Fields("run box --json --dry-run "+flags+" -- true")...).Fails(126, report.PolicyDenied)
	}
	p.Run("run", "box", "--workspace", "work/.claude/worktrees/topic", "--apply", "--", "touch", "new").Exits(0)
}

func TestRunAppliesAllOrNothing(t *testing.T) {
	p := rig.NewProject(t)
	p.RunPolicy("max_apply_size", "1KiB")
	for why, script := range map[string]string{
		"protected path":       "mkdir -p .git/hooks; echo x >.git/hooks/pre-commit",
		".env":                 "echo x >.env",
		"out of the workspace": "ln -s /etc/passwd link",
		"socket or pipe":       "mkfifo pipe",
		"max_apply_size":       "head -c 2000 /dev/zero >big",
	} {
		reply := p.Script("echo after >data.txt; "+script, "--apply").Says(why)
		if reply.Fails(126, report.PolicyDenied); reply.Result().Run.Applied || reply.Result().Run.ExitCode != 0 {
			t.Error(reply)
		}
		p.Untouched()
	}
	p.LeftNothing()
}

func TestRunNeverOverwritesTheUsersEdit(t *testing.T) {
	p := rig.NewProject(t)
	run := p.StartPaused("echo after >data.txt; echo new >another"+pause, "--apply")
	p.Put("data.txt", "mine\n")
	run.Resume().Says("data.txt").Fails(125, report.WorkspaceConflict)
	p.Holds(map[string]string{"data.txt": "mine\n"})
	p.LeftNothing()
}

func TestRunAppliesAfterGitHasLookedAround(t *testing.T) {
	git := testenv.Need(t, "git", "git")
	p := rig.NewProject(t)
	p.Must(exec.Command(git, "init", p.Dir).Run())
	p.Must(exec.Command(git, "-C", p.Dir, "add", "data.txt").Run())
	const script = `was=$(ls -i .git/index); git status -s; [ "$was" != "$(ls -i .git/index)" ] && echo new >new`
	if run := p.Script(script, "--apply").Exits(0).Result().Run; !slices.Equal(run.Changes, []report.Change{{Path: "new", Kind: "added"}}) {
		t.Errorf("%+v", run)
	}
}

func TestRunOddNamesLandAndStayText(t *testing.T) {
	p := rig.NewProject(t)
	want := map[string]string{"data.txt": "before\n"}
	for _, name := range []string{"line\nDONE", "esc\x1b[2J", "not\xffutf8", " space ", "-rf", "quote'\"$(x)", strings.Repeat("n", 250)} {
		p.Put(name, "")
		want[name], want[name+"2"] = "", ""
	}
	reply := p.Run(p.Scripted(`for f in ./*; do [ -s "$f" ] || : >"$f"2; done`, "--apply")...).Exits(0)
	reply.Says(`"line\nDONE2"`, `"esc\x1b[2J2"`, `"not\xffutf82"`, "7 changes applied").Omits("\x1b", "\nDONE2")
	p.Holds(want)
}

func TestRunOnAFullDiskLandsNothing(t *testing.T) {
	testenv.NeedRoot(t, "to mount a small disk in a namespace")
	p := rig.NewProject(t)
	p.Put("job.sh", "echo after >data.txt; yes | head -c 900000 >big")
	for _, small := range []string{"work", "home/state/runs"} {
		p.Put("filler", strings.Repeat("x", map[string]int{"work": 1, "home/state/runs": 400_000}[small]))
		const script = `mkdir -p "$0" && cp -a "$0" kept$$ && mount -t tmpfs -o size=256k tmpfs "$0" && cp -a kept$$/. "$0" || exit
			"$@"; echo "status $?"; cat work/data.txt; ls -A work; find home/state/runs -mindepth 2`
		command := p.Command("run", "box", "--workspace", "work", "--apply", "--", "sh", "job.sh")
		command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", script, small}, command.Args...)
		command.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
		if out, _ := command.CombinedOutput(); !strings.Contains(string(out), "no space left") || !strings.HasSuffix(string(out), "status 125\nbefore\ndata.txt\nfiller\njob.sh\n") {
			t.Errorf("with a small %s:\n%s", small, out)
		}
	}
}

func TestCleanupFindsWhatAKilledClientLeft(t *testing.T) {
	p := rig.NewProject(t)
	script, mark := straggler()
	dead := p.StartPaused(script+pause, "--apply")
	p.Run("cleanup", "box").Exits(0).Says("nothing was left")
	testenv.Eventually(t, "the child runs", func() bool { return anyCommandLineHas(mark) })
	dead.Process.Kill()
	dead.Wait()
	testenv.Eventually(t, "the sandbox has ended", func() bool { return !anyCommandLineHas(mark) })

	p.Run("doctor", "box").Exits(0).Says("warn", dead.ID)
	p.Run("cleanup", "box", "--dry-run").Exits(0).Says(dead.ID)
	if len(p.RunFolders()) != 1 {
		t.Fatalf("before the cleanup: %q", p.RunFolders())
	}
	p.Run("cleanup", "box").Exits(0).Says("removed", dead.ID)
	p.Untouched()
	p.LeftNothing()
}

// killHalfWay leaves the workspace with some of many files deleted, and returns how it was before.
func killHalfWay(p rig.Project) map[string]string {
	for range 10 {
		for i := range 2000 {
			p.Put(fmt.Sprintf("many/%04d", i), "")
		}
		args := p.Scripted("rm many/*", "--apply")
		before := p.Files(p.Dir)
		run := p.Start(args...)
		// The last name goes first.
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(200 * time.Microsecond) {
			if _, err := os.Lstat(p.Dir + "/many/1999"); err != nil {
				break
			}
		}
		run.Process.Kill()
		run.Wait()
		if left, _ := os.ReadDir(p.Dir + "/many"); len(left) > 0 && len(left) < 2000 {
			delete(before, "job.sh")
			return before
		}
		p.Run("cleanup", "box").Exits(0)
	}
	p.T.Fatal("no kill came half-way")
	return nil
}

func TestAHalfDoneApplyIsRolledBack(t *testing.T) {
	p := rig.NewProject(t)
	before := killHalfWay(p)
	p.Run("doctor", "box").Exits(0).Says("apply in ~/work")
	p.Script("ls many | wc -l").Exits(0).Says(`"2000\n"`, "rolled back")
	p.Holds(before)

	before = killHalfWay(p)
	p.Run("cleanup", "box").Exits(0).Says("rolled back")
	p.Holds(before)
	p.LeftNothing()

	before = killHalfWay(p)
	p.Env = append(p.Env, "PATH=/nonexistent")
	p.Run("cleanup", "box", "--json").Says("rolled back").Fails(1, report.BackendUnavailable)
	p.Holds(before)
	if stages, _ := filepath.Glob(p.Dir + "/.spark-remote-*"); len(stages) > 0 {
		t.Errorf("left in the workspace: %q", stages)
	}
}
