//go:build linux

package main

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/report"
)

// keep starts a keyring with the secrets, given as names and values.
func (p *project) keep(secrets map[string]string) {
	p.Env = append(p.Env, secrettest.Start(p.t).Env()...)
	for name, value := range secrets {
		p.Stdin = value
		p.Run("secret", "set", name).Exits(0)
	}
	p.Stdin = ""
}

func TestRunSecretIsPassedAndMaskedAndInNoArgvOrFile(t *testing.T) {
	p := newProject(t, "manifest.secrets=named-env")
	value := "plain words " + strings.ToLower(rand.Text())
	p.keep(map[string]string{"WANTED": value, "OTHER": "never given"})
	run := p.startPaused(`echo "${#WANTED} $WANTED [$OTHER]"; echo "$WANTED" >&2; : >"$WANTED"; : >"$OUT/$WANTED	tab"`+pause, "--secret", "WANTED", "--out", "out")
	if anyCommandLineHas(value) {
		t.Error("the secret is in a process's arguments")
	}
	reply := run.resume().Omits(value).Says("not a plain name")
	if got := reply.Result().Run; got.Stdout != "38 [REDACTED] []\n" || got.Stderr != "[REDACTED]\n" || got.Changes[0].Path != "[REDACTED]" {
		t.Errorf("%+v", got)
	}
	for name, text := range p.files(p.Home) {
		if strings.Contains(name+text, value) {
			t.Errorf("the secret is in %s", name)
		}
	}
}

func TestRunSecretIsRefused(t *testing.T) {
	p := newProject(t, "manifest.secrets=named-env", "manifest.network=allowlist")
	p.keep(map[string]string{"WANTED": "long enough", "PIN": "1234", "MODAL_TOKEN_SECRET": "long enough"})
	host, _ := greeter(t)
	p.runPolicy("tool_hosts", []string{host})
	p.script("", "--secret", "WANTED").Exits(0)
	p.script("", "--allow-host", host).Exits(0)
	p.script("", "--secret", "WANTED", "--allow-host", host).Says("rule toxic-flow", "carry the secret out").Fails(126, report.PolicyDenied)
	p.script("", "--secret", "MODAL_TOKEN_SECRET").Says("never enters a sandbox").Fails(126, report.PolicyDenied)
	p.script("", "--secret", "ABSENT").Fails(125, report.CredentialsMissing)
	p.script("", "--secret", "PIN").Says("too short").Fails(126, report.PolicyDenied)
	p.Run("set", "box", "manifest.secrets=none").Exits(0)
	p.script("", "--secret", "WANTED").Says("secrets = none").Fails(126, report.PolicyDenied)
}
