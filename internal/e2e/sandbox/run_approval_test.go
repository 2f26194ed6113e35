//go:build linux

package sandbox

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

// asked names a host that the policy does not list, and connects to nothing.
var asked = []string{"run", "box", "--json", "--allow-host", "unlisted.test", "--", "echo", "it ran"}

const approvalPrompt = "Type yes to allow it once: "

type approvals struct {
	rig.Project
	lab *sshtest.Lab
	key sshtest.Key
}

func newApprovals(t *testing.T, passphrase string, policy ...any) approvals {
	a := approvals{Project: rig.NewProject(t, "manifest.network=allowlist"), lab: sshtest.New(t)}
	a.key = a.lab.NewKey("ed25519", passphrase)
	a.RunPolicy(append(policy, "approvers", []string{a.key.Public()})...)
	return a
}

// refused returns the request that a run left.
func (a approvals) refused(args ...string) string {
	a.T.Helper()
	reply := a.Run(args...)
	next, run := reply.Fails(126, report.ApprovalRequired).Next.Command, reply.Result().Run
	if next != "spark-remote approve "+run.Request || !run.Denied || run.Stdout != "" {
		a.T.Fatal(reply)
	}
	return run.Request
}

func (a approvals) sign(request string) clitest.Reply {
	a.T.Helper()
	return a.AtTerminal("approve", request, "-i", string(a.key)).Answer(approvalPrompt, "yes\n").Reply().Exits(0)
}

func TestRunAsksAtATerminal(t *testing.T) {
	a := newApprovals(t, "")
	for _, answer := range []string{"\n", "no\n", "\x04"} {
		a.AtTerminal(asked...).Answer(approvalPrompt, answer).Reply().Exits(126).Says(`"stdout": ""`)
	}
	a.AtTerminal(asked...).Answer(approvalPrompt, "\x03").Reply().Exits(130)
	a.AtTerminal(asked...).Answer(approvalPrompt, "yes\n").Reply().Exits(0).Says("needs      network_write: unlisted.test", `"stdout": "it ran\n"`)
	if records := a.Audited("run"); !strings.Contains(records[len(records)-1].Params, "approver=terminal") {
		t.Errorf("%+v", records[len(records)-1])
	}
	// A yes is not remembered, and can't be piped in.
	a.Stdin = "yes\n"
	a.refused(asked...)
	a.RunPolicy("signed_only", true)
	a.AtTerminal(asked...).Reply().Exits(126).Says("approval_required").Omits(approvalPrompt)
}

func TestApprovalIsForThatActionAndWorksOnce(t *testing.T) {
	a := newApprovals(t, "")
	request := a.refused(asked...)
	if again := a.refused(asked...); again != request {
		t.Errorf("a second request, %s, for the same action", again)
	}
	a.sign(request).Says("echo 'it ran'", "network_write", a.key.Fingerprint())

	a.Run("add", "twin", "--backend", "local", "--set", "manifest.network=allowlist").Exits(0)
	a.refused(slices.Replace(slices.Clone(asked), 1, 2, "twin")...)
	a.refused(append(slices.Clone(asked), "more")...)
	for _, flag := range []string{"--allow-host=more.test", "--workspace=work", "--out=out", "--timeout=1m"} {
		a.refused(slices.Insert(slices.Clone(asked), 2, flag)...)
	}
	target := a.Read("targets/box.toml")
	for _, setting := range []string{"manifest.secrets=named-env", "memory=1GiB"} {
		a.Run("set", "box", setting).Exits(0)
		a.refused(asked...)
		a.Write("targets/box.toml", target)
	}
	a.Run(slices.Insert(slices.Clone(asked), 2, "--dry-run")...).Exits(0)

	var statuses []int
	for _, racer := range []*clitest.Running{a.Start(asked...), a.Start(asked...), a.Start(asked...)} {
		statuses = append(statuses, racer.Reply().Status)
	}
	if slices.Sort(statuses); !slices.Equal(statuses, []int{0, 126, 126}) {
		t.Errorf("statuses %v", statuses)
	}
	a.refused(asked...)
	a.Run("audit").Says("request=" + request + " approver=").Says(a.key.Fingerprint())
	a.AtTerminal("approve", request, "-i", string(a.key)).Reply().Exits(2)
}

func TestApprovalOfAnEditedRequestDoesNotCount(t *testing.T) {
	a := newApprovals(t, "")
	request := a.refused(asked...)
	file := "state/approvals/" + request + ".json"
	a.Write(file, strings.Replace(a.Read(file), "it ran", "it is harmless", 1))
	a.sign(request).Says("it is harmless")
	a.Write(file, strings.Replace(a.Read(file), "it is harmless", "it ran", 1))
	a.Run(asked...).Says("signature does not fit").Fails(126, report.ApprovalRequired)
}

func TestApprovalLapses(t *testing.T) {
	a := newApprovals(t, "")
	a.sign(a.refused(asked...))
	a.RunPolicy()
	a.Run(asked...).Says("not among the approvers").Fails(126, report.ApprovalRequired)

	a.RunPolicy("approvers", []string{a.key.Public()}, "approval_lifetime", "2s")
	a.sign(a.refused(asked...))
	time.Sleep(2 * time.Second)
	a.Run(asked...).Says("has expired").Fails(126, report.ApprovalRequired)
}

func TestApproveNeedsAPersonWithAnApproversKey(t *testing.T) {
	a := newApprovals(t, "open sesame")
	a.Keep(map[string]string{"passphrase.id_ed25519": "open sesame"})
	private, err := os.ReadFile(string(a.key))
	a.Must(err)
	a.Put("../.ssh/id_ed25519", string(private))
	a.Must(os.Chmod(a.UserHome+"/.ssh/id_ed25519", 0o600))
	request := a.refused(asked...)

	a.Stdin = "yes\n"
	a.Run("approve", request, "--json").Says("it ran").Fails(3, report.ApprovalRequired)
	a.Run("approve", "../../../policy", "--json").Fails(2, report.Usage)
	a.AtTerminal("approve", request, "-i", string(a.lab.Key)).Reply().Exits(1).Says("not an approver's")
	a.AtTerminal("approve", request).Answer(approvalPrompt, "no\n").Reply().Exits(3)
	a.AtTerminal("approve", request).Answer(approvalPrompt, "yes\n").Answer("Passphrase", "wrong\n").Reply().Exits(1).Omits("keyring")
	a.refused(asked...)

	a.AtTerminal("approve", request).Answer(approvalPrompt, "yes\n").Answer("Passphrase", "open sesame\n").Reply().Exits(0)
	a.Run(asked...).Exits(0)
}

func TestARequestNeverHoldsASecret(t *testing.T) {
	a := newApprovals(t, "")
	token := "ghp_" + strings.Repeat("x7Yq2Z", 6)
	a.Run(append(slices.Clone(asked), token)...).Omits(token).Fails(126, report.PolicyDenied)
	for name, text := range a.Files(a.Home) {
		if strings.Contains(text, token) {
			t.Errorf("the token is in %s", name)
		}
	}
}

func TestApprovalCoversTheWorkspacesContents(t *testing.T) {
	a := newApprovals(t, "")
	args := a.Scripted("echo signed", "--json", "--allow-host", "unlisted.test")
	request := a.refused(args...)
	a.sign(request).Says("contents   sha256:")
	a.Put("job.sh", "echo edited")
	if a.refused(args...) == request {
		t.Error("the edited script has the same request")
	}
	a.Put("job.sh", "echo signed")
	a.Run(args...).Exits(0).Says("signed")
}

func TestApprovalCoversStdin(t *testing.T) {
	a := newApprovals(t, "")
	args := a.Scripted("cat", "--json", "--stdin", "--allow-host", "unlisted.test")
	a.Stdin = "signed"
	a.sign(a.refused(args...))
	a.Stdin = "swapped"
	a.refused(args...)
	a.Stdin = strings.Repeat("x", 64<<20+1)
	a.Run(args...).Says("is over 64 MiB").Fails(126, report.PolicyDenied)
	a.Stdin = "signed"
	a.Run(args...).Exits(0).Says(`"stdout": "signed"`)
}

func TestApprovalCoversTheCache(t *testing.T) {
	a := newApprovals(t, "")
	a.Run("set", "box", "manifest.persistence=named-target").Exits(0)
	cached := func(words ...string) []string {
		return append([]string{"run", "box", "--json", "--doctor", "--workspace", "work", "--cache"}, words...)
	}
	args := cached("--allow-host", "unlisted.test", "--", "true")
	a.sign(a.refused(args...))
	a.Run(args...).Exits(0)
	a.sign(a.refused(args...))
	a.Run(cached("--", "touch", "/cache/planted")...).Exits(0)
	a.refused(args...)

	asking := a.AtTerminal(args...).Answer("needs ", "")
	a.Run(cached("--", "touch", "/cache/later")...).Exits(0)
	asking.Answer(approvalPrompt, "yes\n").Reply().Exits(126).Says("cache has changed")
}

func TestAYesDoesNotOutliveAChange(t *testing.T) {
	a := newApprovals(t, "")
	for _, c := range []struct {
		says   string
		change func()
	}{
		{"workspace has changed", func() { a.Put("job.sh", "echo it ran too") }},
		{"policy.toml changed", func() { a.RunPolicy("max_artifacts", 1) }},
		{"manifest changed", func() { a.Run("set", "box", "manifest.network=off").Exits(0) }},
	} {
		asking := a.AtTerminal(a.Scripted("echo it ran", "--allow-host", "unlisted.test")...).Answer("needs ", "")
		c.change()
		asking.Answer(approvalPrompt, "yes\n").Reply().Exits(126).Says(c.says).Omits("it ran")
	}
}
