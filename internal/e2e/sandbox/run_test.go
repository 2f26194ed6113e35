//go:build linux

package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunPassesOnOutputAndStatus(t *testing.T) {
	p := rig.NewProject(t)
	result := p.Script("echo out; echo err >&2; exit 7").Exits(7).Result()
	if run := result.Run; run.ExitCode != 7 || run.Stdout != "out\n" || run.Stderr != "err\n" || run.Denied || run.TimedOut ||
		result.Error.Code != report.CommandFailed || result.Cleanup != report.Confirmed {
		t.Errorf("%+v\n%+v", result, run)
	}
	text := p.Run(p.Scripted("printf unended; printf complaint >&2")...).Exits(0).Says("risk:", "\nunended\nDONE")
	if !strings.HasPrefix(text.Stdout, "mutating") || text.Stderr != "complaint" {
		t.Error(text)
	}
	p.Run("run", "box", "--", "no-such-program").Exits(127)
	// Its own 124 is no timeout of ours.
	if run := p.Script("exit 124").Exits(124).Says(`"changes": []`).Result().Run; run.TimedOut {
		t.Errorf("%+v", run)
	}
	records := p.Audited("run")
	if first, second := records[0], records[1]; first.Outcome != "started" || second.Code != report.CommandFailed || first.Run != result.Run.ID ||
		!strings.HasSuffix(first.Params, "-- sh job.sh") || first.Decision != capability.Allow {
		t.Errorf("%+v\n%+v", first, second)
	}
	p.LeftNothing()
}

func TestRunGivesArgumentsAsTheyAreAndNothingElse(t *testing.T) {
	p := rig.NewProject(t)
	words := []string{"two words", "", "$HOME", "*", "it's", "--json", "a\\b", "é"}
	if got := p.Run(append([]string{"run", "box", "--json", "--", "printf", "[%s]"}, words...)...).Exits(0).Result().Run.Stdout; got != "["+strings.Join(words, "][")+"]" {
		t.Errorf("got %s", got)
	}
	// Neither the working directory nor stdin goes along.
	p.Stdin = "from stdin"
	p.Must(os.WriteFile(p.UserHome+"/nearby", nil, 0o644))
	if got := p.Run("run", "box", "--json", "--shell", "--", "cat; ls -A").Exits(0).Result().Run.Stdout; got != "" {
		t.Errorf("got %q", got)
	}
}

func TestRunRefusesBeforeAnythingStarts(t *testing.T) {
	p := rig.NewProject(t)
	p.Must(os.Symlink("/etc", p.Dir+"/elsewhere"))
	for _, argv := range [][]string{
		{"sudo", "true"}, {"sh", "-c", "true"}, {"python3", "-c", "pass"}, {"echo", "a", "|", "wc"}, {"cat", "../other"}, {"ls", "elsewhere/"},
	} {
		reply := p.Run(append([]string{"run", "box", "--json", "--dry-run", "--workspace", "work", "--"}, argv...)...)
		reply.Fails(126, report.PolicyDenied)
		if run := reply.Result().Run; !run.Denied || run.ExitCode != report.ExitDenied || !strings.Contains(run.Reason, "rule ") {
			t.Errorf("%q: %+v", argv, run)
		}
	}
	refusal := p.Run("run", "box", "--json", "--", "echo", "a b", "|", "wc", "-w").Fails(126, report.PolicyDenied)
	for _, record := range p.Audited("run") {
		if record.Decision != capability.Deny || record.Outcome != "refused" {
			t.Errorf("%+v", record)
		}
	}
	p.Follow(refusal.Next.Command).Exits(0).Says("\n2\n")
	p.Follow(p.Run("run", "box", "--json", "--", "echo a b c | wc -w").Fails(126, report.PolicyDenied).Next.Command).Exits(0).Says("\n3\n")

	p.Run("run", "box", "--json", "--timeout", "2h", "--dry-run", "--", "true").Fails(126, report.PolicyDenied)
	p.Run("set", "box", "manifest.filesystem=temp").Exits(0)
	p.Script("").Fails(126, report.PolicyDenied)
	p.Run("run", "box", "--json", "--", "true").Fails(126, report.DoctorStale)
}

func TestRunNeverGoesOverSSH(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Doctor(w.Lab.Anyone(), server).Exits(0)
	logins := server.Logged("Accepted")
	if reply := w.Run("run", "box", "--json", "--", "true"); reply.Fails(126, report.PolicyDenied) == nil || !reply.Result().Run.Denied || server.Logged("Accepted") != logins {
		t.Error(reply)
	}
}

func TestRunBadInputIsOurFailure(t *testing.T) {
	p := rig.NewProject(t)
	for want, args := range map[string][]string{
		"then --":           {"box", "true"},
		"no command":        {"box", "--"},
		"unknown flag":      {"box", "--privileged", "--", "true"},
		"needs --workspace": {"box", "--apply", "--", "true"},
		"need a folder":     {"box", "--workspace", "", "--", "true"},
		"no such file":      {"box", "--workspace", "absent", "--", "true"},
		"not a directory":   {"box", "--out", "work/data.txt", "--", "true"},
		"above zero":        {"box", "--timeout", "0s", "--", "true"},
		"is a URL":          {"box", "--allow-host", "https://index.test/", "--", "true"},
		"never its value":   {"box", "--secret", "NAME=hunter22", "--", "true"},
		"be a variable":     {"box", "--secret", "passphrase.web", "--", "true"},
	} {
		p.Run(append([]string{"run", "--json"}, args...)...).Says(want).Omits("hunter22").Fails(125, report.Usage)
	}
	p.Run("run", "bax", "--json", "--", "true").Says("did you mean box").Fails(125, report.TargetUnknown)
	for want, setting := range map[string][]any{
		"run.approvers":        {"aprovers", []string{}},
		"one line of a .pub":   {"approvers", []string{"someone"}},
		"at most 24h":          {"approval_lifetime", "48h"},
		"overlaps":             {"tool_hosts", []string{"*.lab.test"}, "model_hosts", []string{"llm.lab.test"}},
		"run.max_artifacts is": {"max_artifacts", -1},
	} {
		p.RunPolicy(setting...)
		p.Run("run", "box", "--json", "--", "true").Says(want, "policy.toml:3").Fails(125, report.ConfigInvalid)
	}
	p.LeftNothing()
}

func TestRunDryRunStartsNothing(t *testing.T) {
	p := rig.NewProject(t)
	p.Env = append(p.Env, "PATH=/nonexistent") // so there is no bubblewrap to start
	if reply := p.Run(p.Scripted("echo after >data.txt", "--dry-run", "--apply", "--out", "out")...).Exits(0).Says("Allowed"); !strings.HasPrefix(reply.Stdout, "dry-run") {
		t.Error(reply)
	}
	if _, err := os.Stat(p.UserHome + "/out"); err == nil {
		t.Error("the artifacts' folder was made")
	}
	p.Script("echo after >data.txt", "--apply").Fails(125, report.BackendUnavailable)
	p.Untouched()
	p.LeftNothing()
}

func TestRunOutputIsLiveRedactedAndBounded(t *testing.T) {
	p := rig.NewProject(t)
	token := "ghp_" + strings.Repeat("a1B2c3", 6)
	command := p.Command(p.Scripted(fmt.Sprintf(`printf '\033]0;title\007%s'; sleep 0.1; echo %s %s yes | head -c 3000000`, token[:9], token[9:], pause))...)
	stdout, _ := command.StdoutPipe()
	p.Must(command.Start())
	lines := bufio.NewReader(stdout)
	lines.ReadString('\n')
	lines.ReadString('\n')
	if line, _ := lines.ReadString('\n'); line != "[REDACTED]\n" {
		t.Errorf("while it runs: %q", line)
	}
	testenv.Eventually(t, "the script has paused", func() bool { return os.Remove(p.RunFolders()[0]+"/workspace/paused") == nil })
	rest, _ := io.ReadAll(lines)
	p.Must(command.Wait())
	if len(rest) > 1<<20+200 || !strings.Contains(string(rest), "\n[output truncated]\ny\n") {
		t.Errorf("%d bytes, ending %q", len(rest), rest[max(0, len(rest)-100):])
	}
	if run := p.Script("yes | head -c 3000000 >&2; echo whole").Exits(0).Result().Run; !run.Truncated || len(run.Stderr) > 1<<20+200 || run.Stdout != "whole\n" {
		t.Errorf("truncated %t, with %d bytes", run.Truncated, len(run.Stderr))
	}
}

func TestRunOutlastsAReaderThatStallsOrLeaves(t *testing.T) {
	p := rig.NewProject(t)
	command := p.Command(p.Scripted("yes | head -c 900000; echo after >data.txt", "--apply")...)
	stdout, _ := command.StdoutPipe()
	p.Must(command.Start())
	testenv.Eventually(t, "the run is over, with nothing read", func() bool { return len(p.Audited("run")) == 2 })
	stdout.Close()
	if command.Wait(); command.ProcessState.ExitCode() != 125 {
		t.Errorf("output was lost, and it ended with %v", command.ProcessState)
	}
	p.Holds(map[string]string{"data.txt": "after\n"})
	p.LeftNothing()
}

// straggler is a script that detaches a child, and a text that only that child's arguments hold.
func straggler() (script, mark string) {
	mark = fmt.Sprintf("150.%09d", rand.IntN(1e9))
	return "echo after >data.txt; setsid sleep " + mark + " &\n", mark
}

func TestRunTimeoutEndsTheWholeTree(t *testing.T) {
	p := rig.NewProject(t)
	script, mark := straggler()
	reply := p.Script(script+"sleep 150", "--apply", "--timeout", "1s")
	if next := reply.Fails(124, report.CommandTimeout).Next.Command; !strings.Contains(next, "--timeout 2s") {
		t.Error(next)
	}
	if run := reply.Result().Run; !run.TimedOut || run.ExitCode != report.ExitTimedOut || anyCommandLineHas(mark) {
		t.Errorf("%+v", run)
	}
	p.Untouched()
	p.LeftNothing()
}

func TestRunEndsWhenKilledOrInterrupted(t *testing.T) {
	p := rig.NewProject(t)
	for _, way := range []struct {
		end    func(rig.PausedRun)
		status int
		code   report.Code
	}{
		{func(run rig.PausedRun) { run.Process.Signal(syscall.SIGINT) }, 130, report.Interrupted},
		{func(run rig.PausedRun) { p.Run("gate", "kill", run.ID).Exits(0) }, 126, report.PolicyDenied},
	} {
		script, mark := straggler()
		run := p.StartPaused(script+pause, "--apply")
		testenv.Eventually(t, "the child runs", func() bool { return anyCommandLineHas(mark) })
		way.end(run)
		if run.Reply().Fails(way.status, way.code); anyCommandLineHas(mark) {
			t.Errorf("a child outlived %s", way.code)
		}
		p.Untouched()
		p.LeftNothing()
	}
}

func TestRunawaysEndWithTheCauseNamed(t *testing.T) {
	p := rig.NewProject(t, "memory=64MiB", "processes=32", "scratch=8MiB")
	for cause, script := range map[string]string{
		"memory":     `big=$(head -c 150000000 /dev/zero | tr '\0' x); sleep 60`,
		"processes":  "for i in $(seq 50); do sleep 60 & done; wait",
		"disk space": "for i in $(seq 30); do head -c 1000000 /dev/zero >big$i; done",
	} {
		reply := p.Script("echo after >data.txt; "+script, "--apply").Says("cap on " + cause)
		if failure := reply.Result().Error; reply.Status == 0 || failure.Code != report.CommandFailed || !slices.Contains(strings.Fields(failure.Next.Command), "set") {
			t.Error(reply)
		}
		p.Untouched()
	}
	p.LeftNothing()
}
