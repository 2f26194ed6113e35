package judge

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// In these cases a tool gives an odd answer or none, which must not be misread.

func TestAGPUWhoseMemoryIsUnknownIsHealthy(t *testing.T) {
	facts := hostFacts{"gpu-exit": "0", "gpus": "NVIDIA A100-SXM4-80GB, [Insufficient Permissions], 535.161.08|"}
	judgeRows(t, "gpu", []row{{"a MIG slice", scene{toml: "expect.gpus = 1", facts: facts}, report.Pass, "1 × NVIDIA A100-SXM4-80GB, driver"}})
}

func TestNetstatOfOtherSystems(t *testing.T) {
	const only22 = "expect.ports = [22]"
	hidden := hostFacts{"listeners": "", "others-seen": "0"}
	judgeRows(t, "listeners", []row{
		{"macOS cuts an address", scene{toml: "expect.ports = [49153]", facts: hostFacts{"listeners": "fe80::aede:48ff:.49153|"}}, report.Pass, "TCP 49153"},
		{"a cut address is beyond loopback", scene{toml: only22, facts: hostFacts{"listeners": "2001:db8:1234:56.80|"}}, report.Fail, ":80"},
		{"link-local on loopback", scene{toml: only22, facts: hostFacts{"listeners": "fe80::1%lo0.631|*.22|"}}, report.Pass, "TCP 22"},
		{"link-local on a card", scene{toml: only22, facts: hostFacts{"listeners": "fe80::1%en0.631|"}}, report.Fail, ":631"},
		{"FreeBSD hides sockets", scene{toml: only22, facts: hidden}, report.Fail, "see_other_uids"},
		{"nothing was expected", scene{facts: hidden}, report.Skip, "can't tell"},
	})
}

func TestSudoRsAndDoasAnswers(t *testing.T) {
	judgeRows(t, "privilege", []row{
		{"sudo-rs wants a password", scene{facts: hostFacts{"sudo": "1", "sudo-said": "sudo-rs; Interaction is required|", "groups": "27(sudo)|"}},
			report.Warn, "likely open with a password"},
		{"doas.d can't be listed", scene{facts: hostFacts{"doas": "unreadable|"}}, report.Warn, "can't tell what doas allows"},
	})
}

func TestLoginNoiseNamesItsCause(t *testing.T) {
	noise := func(text string) scene { return scene{noise: evidence.Noise{Lines: 1, Text: text}} }
	judgeRows(t, "shell", []row{
		{"no home", noise("Could not chdir to home directory /home/agent: No such file or directory"), report.Warn, "mkhomedir_helper agent"},
		{"no locale", noise("bash: warning: setlocale: LC_ALL: cannot change locale (de_DE.UTF-8)"), report.Warn, "locale -a"},
	})
}

func TestAProcessLimitIsNamedAsSuch(t *testing.T) {
	judgeRows(t, "disk", []row{
		{"a low limit", scene{stuck: "disk", facts: hostFacts{"process-limit": "8"}}, report.Warn, "process limit is only 8"},
		{"an ordinary limit", scene{stuck: "disk", facts: hostFacts{"process-limit": "4096"}}, report.Warn, "did not answer in time"},
	})
}
