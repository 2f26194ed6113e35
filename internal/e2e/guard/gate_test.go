//go:build linux

package guard

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func hookEvent(cwd, session, command string) string {
	return fmt.Sprintf(`{"hook_event_name": "PreToolUse", "session_id": %q, "cwd": %q, "tool_name": "Bash", "tool_input": {"command": %q}}`, session, cwd, command)
}

func TestGateCheckAnswersEachLineAtOnce(t *testing.T) {
	command := clitest.New(t).Command("gate", "check")
	in, _ := command.StdinPipe()
	out, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	answers := json.NewDecoder(bufio.NewReader(out))
	for _, step := range [][2]string{
		{"{\n", "unreadable-request"}, {rig.ShellCall(strings.Repeat("x", 3<<20), ""), "unreadable-request"}, {"\n", "unreadable-request"},
		{strings.Replace(rig.ShellCall("ls", ""), "\n", "\r\n", 1), "ordinary"},
	} {
		io.WriteString(in, step[0])
		var verdict gate.Verdict
		if err := answers.Decode(&verdict); err != nil || verdict.Rule != step[1] {
			t.Errorf("%.20q: %+v, %v", step[0], verdict, err)
		}
	}
	command.Process.Signal(syscall.SIGINT)
	if command.Wait(); command.ProcessState.ExitCode() != 130 {
		t.Errorf("an interrupt gave %v", command.ProcessState)
	}
}

func TestGateCapsHoldAcrossProcesses(t *testing.T) {
	user := clitest.New(t)
	user.Stdin = strings.Repeat(rig.ShellCall("ls", "r"), 40)
	var running []*clitest.Running
	for range 6 {
		running = append(running, user.Start("gate", "check"))
	}
	allowed := 0
	for _, process := range running {
		allowed += strings.Count(process.Reply().Stdout, `"allow"`)
	}
	if allowed != 200 {
		t.Errorf("%d calls were allowed", allowed)
	}
	user.Run("gate", "status", "r").Exits(0).Says("200 of 200")
	user.Run("audit", "verify").Exits(0).Says("40 records")
}

func TestOnlyAPersonClearsAKilledRun(t *testing.T) {
	user := clitest.New(t)
	user.Run("gate", "status", "r", "--json").Fails(2, report.Usage)
	user.Run("gate", "kill", "r").Exits(0)
	user.Run("gate", "status", "r").Exits(0).Says("killed by gate kill", "gate clear r")
	user.Stdin = "yes\n"
	user.Run("gate", "clear", "r", "--json").Fails(3, report.ApprovalRequired)
	user.AtTerminal("gate", "clear", "r").Answer("Type yes", "no\n").Reply().Exits(3)
	user.Stdin = rig.ShellCall("ls", "r")
	user.Run("gate", "check").Exits(3).Says("run-killed")
	user.AtTerminal("gate", "clear", "r").Answer("Type yes", "yes\n").Reply().Exits(0)
	user.Run("gate", "check").Exits(0)
}

func TestTheHookIsSilentOnAllowAndBlocksOnItsOwnErrors(t *testing.T) {
	user := clitest.New(t)
	work := user.UserHome // where the hook starts
	hook := func(event string, flags ...string) clitest.Reply {
		user.Stdin = event
		return user.Run(append([]string{"gate", "hook"}, flags...)...)
	}
	if reply := hook(hookEvent(work, "s", "make")).Exits(0); reply.Stdout+reply.Stderr != "" {
		t.Error(reply)
	}
	hook(hookEvent(work, "s", "git push")).Exits(0).Says(`"permissionDecision":"ask"`)
	hook(hookEvent(work, "s", "sudo ls")).Exits(0).Says(`"permissionDecision":"deny"`)
	hook(hookEvent(work, "s", "sudo ls"), "--shadow").Exits(0).Omits("permissionDecision")
	hook("").Exits(2)
	hook(hookEvent(work, "s", "ls"), "--workspace", work+"/gone").Exits(2)
	hook(hookEvent(work, "s", "ls"), "--tier", "root").Exits(2)
	user.Write("policy.toml", "[gate]\ntire = 'student'\n")
	hook(hookEvent(work, "s", "ls")).Exits(2).Says("policy.toml")
	user.Stdin = rig.ShellCall("ls", "")
	user.Run("gate", "check").Exits(3).Says(`"deny"`, "policy.toml")
	user.Run("gate", "kill", "s").Exits(0)
}

func TestTheGateLetsADeployAskOnlyAfterAFreshDoctor(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add("web", w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}))
	w.Write("policy.toml", `gate.deploy.targets = ["web"]`)
	w.Stdin = rig.ShellCall("terraform apply", "")
	w.Run("gate", "check").Exits(3).Says("deploy-stale-doctor", "spark-remote doctor web")
	w.Run("doctor", "web").Exits(0)
	w.Run("gate", "check").Exits(3).Says(`"ask"`)
}

// BenchmarkHook is the median of a whole process, beside one that only starts. The old home has 10,000 audit records
// and a session 5,000 calls long.
func BenchmarkHook(b *testing.B) {
	fresh, old, work := clitest.New(b), clitest.New(b), b.TempDir()
	old.Write("policy.toml", `gate.caps = {calls = 1000000, time = "24h"}`)
	old.Stdin = strings.Repeat(rig.ShellCall("cat /etc/hosts", ""), 10_000) + strings.Repeat(rig.ShellCall("ls", "s"), 5000)
	old.Run("gate", "check", "--workspace", work).Exits(3)
	times := map[string][]time.Duration{}
	measure := func(name string, user *clitest.User, command string, args ...string) {
		process := user.Command(args...)
		process.Dir = work
		process.Stdin = strings.NewReader(hookEvent(work, "s", command))
		started := time.Now()
		if err := process.Run(); err != nil {
			b.Fatal(err)
		}
		times[name] = append(times[name], time.Since(started))
	}
	for b.Loop() {
		measure("start-ms", fresh, "", "completion", "--help")
		for name, user := range map[string]*clitest.User{"new": fresh, "old": old} {
			measure("allow-"+name+"-ms", user, "go test ./... | tail", "gate", "hook")
			measure("deny-"+name+"-ms", user, "cat /etc/hosts", "gate", "hook")
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, samples := range times {
		slices.Sort(samples)
		b.ReportMetric(samples[len(samples)/2].Seconds()*1e3, unit)
	}
}
