//go:build linux

package sandbox

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunSecretIsPassedAndMaskedAndInNoArgvOrFile(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	value := "plain words " + strings.ToLower(rand.Text())
	p.Keep(map[string]string{"WANTED": value, "OTHER": "never given"})
	run := p.StartPaused(`echo "${#WANTED} $WANTED [$OTHER]"; echo "$WANTED" >&2; : >"$WANTED"; : >"$OUT/$WANTED	tab"`+pause, "--secret", "WANTED", "--out", "out")
	if anyCommandLineHas(value) {
		t.Error("the secret is in a process's arguments")
	}
	reply := run.Resume().Omits(value).Says("not a plain name")
	if got := reply.Result().Run; got.Stdout != "38 [REDACTED] []\n" || got.Stderr != "[REDACTED]\n" || got.Changes[0].Path != "[REDACTED]" {
		t.Errorf("%+v", got)
	}
	for name, text := range p.Files(p.Home) {
		if strings.Contains(name+text, value) {
			t.Errorf("the secret is in %s", name)
		}
	}
}

func TestRunSecretIsRefused(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env", "manifest.network=allowlist")
	p.Keep(map[string]string{"WANTED": "long enough", "PIN": "1234", "MODAL_TOKEN_SECRET": "long enough"})
	host, _ := greeter(t)
	p.RunPolicy("tool_hosts", []string{host})
	p.Script("", "--secret", "WANTED").Exits(0)
	p.Script("", "--allow-host", host).Exits(0)
	p.Script("", "--secret", "WANTED", "--allow-host", host).Says("rule toxic-flow", "carry the secret out").Fails(126, report.PolicyDenied)
	p.Script("", "--secret", "MODAL_TOKEN_SECRET").Says("never enters a sandbox").Fails(126, report.PolicyDenied)
	p.Script("", "--secret", "ABSENT").Fails(125, report.CredentialsMissing)
	p.Script("", "--secret", "PIN").Says("too short").Fails(126, report.PolicyDenied)
	p.Run("set", "box", "manifest.secrets=none").Exits(0)
	p.Script("", "--secret", "WANTED").Says("secrets = none").Fails(126, report.PolicyDenied)
}
