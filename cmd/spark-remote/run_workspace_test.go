//go:build linux

package main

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

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunChangesLandOnlyWithApplyAndSuccess(t *testing.T) { changesLand(newProject(t)) }

func changesLand(p project) {
	p.put("old.txt", "old\n")
	const script = "echo after >data.txt; rm old.txt; mkdir new; echo new >new/file; ln -s data.txt link\n"
	want := []report.Change{{Path: "data.txt", Kind: "modified"}, {Path: "link", Kind: "added"}, {Path: "new/file", Kind: "added"}, {Path: "old.txt", Kind: "deleted"}}
	for _, reply := range []clitest.Reply{p.script(script).Exits(0), p.script(script+"exit 3", "--apply").Exits(3)} {
		if run := reply.Result().Run; run.Applied || !slices.Equal(run.Changes, want) {
			p.t.Errorf("%+v", run)
		}
		p.holds(map[string]string{"data.txt": "before\n", "old.txt": "old\n"})
	}
	p.Run(p.scripted(script, "--apply")...).Exits(0).Says("modified  data.txt", "4 changes applied")
	p.holds(map[string]string{"data.txt": "after\n", "new/file": "new\n", "link": "-> data.txt"})
	p.leftNothing()
}

func TestRunLeavesOutSecretFilesAndOurHome(t *testing.T) {
	p := newProject(t)
	p.must(os.Rename(p.Home, p.dir+"/ours"))
	p.Home = p.dir + "/ours"
	p.Env = append(p.Env, "SPARK_REMOTE_HOME="+p.Home)
	for _, name := range []string{".env", "deploy/server.key", ".ssh/config", "../outside"} {
		p.put(name, "canary\n")
	}
	p.must(os.Symlink(".env", p.dir+"/alias"))
	p.must(os.Symlink(p.UserHome+"/outside", p.dir+"/way-out"))
	run := p.script("find . -type f | sort; cat alias way-out; rm -rf deploy", "--apply").Exits(0).Omits("canary").Result().Run
	if run.Stdout != "./data.txt\n./job.sh\n" || !slices.Equal(run.LeftOut, []string{".env", ".ssh", "deploy/server.key", "ours"}) || p.files(p.dir)["deploy/server.key"] != "canary\n" {
		t.Errorf("%+v", run)
	}
	p.script("mkdir ours; echo version = 1 >ours/policy.toml", "--apply").Fails(126, report.PolicyDenied)
	p.script(`mkdir "$OUT/ours"; echo version = 1 >"$OUT/ours/policy.toml"`, "--out", "work").Fails(126, report.PolicyDenied)
	if p.Read("policy.toml") != "" {
		t.Error("a run wrote the policy")
	}
}

func TestRunLeavesOutGitSettingsThatHoldAToken(t *testing.T) {
	git := testenv.Need(t, "git", "git")
	p := newProject(t)
	const canary = "Y2FuYXJ5OmNhbmFyeTEyMzQ1Ng"
	for repository, setting := range map[string][2]string{
		".":     {"http.https://git.test/.extraheader", "AUTHORIZATION: basic " + canary},
		"url":   {"remote.origin.url", "https://ci:" + canary + "@git.test/a.git"},
		"plain": {"remote.origin.url", "git@git.test:team/a.git"},
	} {
		dir := filepath.Join(p.dir, repository)
		p.must(exec.Command(git, "init", dir).Run())
		p.must(exec.Command(git, "-C", dir, "config", setting[0], setting[1]).Run())
	}
	run := p.script("grep -rl Y2FuYXJ5 --exclude=job.sh .; git status -s data.txt", "--apply").Exits(0).Result().Run
	if run.Stdout != "?? data.txt\n" || !slices.Equal(run.LeftOut, []string{".git/config", "url/.git/config"}) || len(run.Changes) > 0 {
		t.Errorf("%+v", run)
	}
}

func TestRunRefusesProtectedFolders(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{".ssh/config", ".git/hooks/none", ".claude/worktrees/topic/file"} {
		p.put(name, "")
	}
	p.must(os.Symlink(".git/hooks", p.dir+"/innocent"))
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
	p := newProject(t)
	p.runPolicy("max_apply_size", "1KiB")
	for why, script := range map[string]string{
		"protected path":       "mkdir -p .git/hooks; echo x >.git/hooks/pre-commit",
		".env":                 "echo x >.env",
		"out of the workspace": "ln -s /etc/passwd link",
		"socket or pipe":       "mkfifo pipe",
		"max_apply_size":       "head -c 2000 /dev/zero >big",
	} {
		reply := p.script("echo after >data.txt; "+script, "--apply").Says(why)
		if reply.Fails(126, report.PolicyDenied); reply.Result().Run.Applied || reply.Result().Run.ExitCode != 0 {
			t.Error(reply)
		}
		p.untouched()
	}
	p.leftNothing()
}

func TestRunNeverOverwritesTheUsersEdit(t *testing.T) {
	p := newProject(t)
	run := p.startPaused("echo after >data.txt; echo new >another"+pause, "--apply")
	p.put("data.txt", "mine\n")
	run.resume().Says("data.txt").Fails(125, report.WorkspaceConflict)
	p.holds(map[string]string{"data.txt": "mine\n"})
	p.leftNothing()
}

func TestRunAppliesAfterGitHasLookedAround(t *testing.T) {
	git := testenv.Need(t, "git", "git")
	p := newProject(t)
	p.must(exec.Command(git, "init", p.dir).Run())
	p.must(exec.Command(git, "-C", p.dir, "add", "data.txt").Run())
	const script = `was=$(ls -i .git/index); git status -s; [ "$was" != "$(ls -i .git/index)" ] && echo new >new`
	if run := p.script(script, "--apply").Exits(0).Result().Run; !slices.Equal(run.Changes, []report.Change{{Path: "new", Kind: "added"}}) {
		t.Errorf("%+v", run)
	}
}

func TestRunOddNamesLandAndStayText(t *testing.T) {
	p := newProject(t)
	want := map[string]string{"data.txt": "before\n"}
	for _, name := range []string{"line\nDONE", "esc\x1b[2J", "not\xffutf8", " space ", "-rf", "quote'\"$(x)", strings.Repeat("n", 250)} {
		p.put(name, "")
		want[name], want[name+"2"] = "", ""
	}
	reply := p.Run(p.scripted(`for f in ./*; do [ -s "$f" ] || : >"$f"2; done`, "--apply")...).Exits(0)
	reply.Says(`"line\nDONE2"`, `"esc\x1b[2J2"`, `"not\xffutf82"`, "7 changes applied").Omits("\x1b", "\nDONE2")
	p.holds(want)
}

func TestRunOnAFullDiskLandsNothing(t *testing.T) {
	testenv.NeedRoot(t, "to mount a small disk in a namespace")
	p := newProject(t)
	p.put("job.sh", "echo after >data.txt; yes | head -c 900000 >big")
	for _, small := range []string{"work", "home/state/runs"} {
		p.put("filler", strings.Repeat("x", map[string]int{"work": 1, "home/state/runs": 400_000}[small]))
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
	p := newProject(t)
	script, mark := straggler()
	dead := p.startPaused(script+pause, "--apply")
	p.Run("cleanup", "box").Exits(0).Says("nothing was left")
	testenv.Eventually(t, "the child runs", func() bool { return anyCommandLineHas(mark) })
	dead.Process.Kill()
	dead.Wait()
	testenv.Eventually(t, "the sandbox has ended", func() bool { return !anyCommandLineHas(mark) })

	p.Run("doctor", "box").Exits(0).Says("warn", dead.id)
	p.Run("cleanup", "box", "--dry-run").Exits(0).Says(dead.id)
	if len(p.runFolders()) != 1 {
		t.Fatalf("before the cleanup: %q", p.runFolders())
	}
	p.Run("cleanup", "box").Exits(0).Says("removed", dead.id)
	p.untouched()
	p.leftNothing()
}

// killHalfWay leaves the workspace with some of many files deleted, and returns how it was before.
func killHalfWay(p project) map[string]string {
	for range 10 {
		for i := range 2000 {
			p.put(fmt.Sprintf("many/%04d", i), "")
		}
		args := p.scripted("rm many/*", "--apply")
		before := p.files(p.dir)
		run := p.Start(args...)
		// The last name goes first.
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(200 * time.Microsecond) {
			if _, err := os.Lstat(p.dir + "/many/1999"); err != nil {
				break
			}
		}
		run.Process.Kill()
		run.Wait()
		if left, _ := os.ReadDir(p.dir + "/many"); len(left) > 0 && len(left) < 2000 {
			delete(before, "job.sh")
			return before
		}
		p.Run("cleanup", "box").Exits(0)
	}
	p.t.Fatal("no kill came half-way")
	return nil
}

func TestAHalfDoneApplyIsRolledBack(t *testing.T) {
	p := newProject(t)
	before := killHalfWay(p)
	p.Run("doctor", "box").Exits(0).Says("apply in ~/work")
	p.script("ls many | wc -l").Exits(0).Says(`"2000\n"`, "rolled back")
	p.holds(before)

	before = killHalfWay(p)
	p.Run("cleanup", "box").Exits(0).Says("rolled back")
	p.holds(before)
	p.leftNothing()

	before = killHalfWay(p)
	p.Env = append(p.Env, "PATH=/nonexistent")
	p.Run("cleanup", "box", "--json").Says("rolled back").Fails(1, report.BackendUnavailable)
	p.holds(before)
	if stages, _ := filepath.Glob(p.dir + "/.spark-remote-*"); len(stages) > 0 {
		t.Errorf("left in the workspace: %q", stages)
	}
}
