//go:build linux

package sandbox

import (
	"crypto/rand"
	"encoding/xml"
	"maps"
	"slices"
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

func TestACacheIsEmptiedOnceItsSecretsChange(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env", "manifest.persistence=named-target")
	const visit = `gzip -dc ~/kept; { echo warm "$K"; cat .env; } | gzip >~/kept`
	flags := []string{"--cache", "--secret-env", "K", "--include", ".env"}
	p.Put(".env", "first-file")
	p.Env = append(p.Env, "K=plum-river-7731")
	p.Script(visit, flags...).Exits(0).Omits("emptied")
	p.Put("data.txt", "an ordinary edit")
	p.Script(visit, flags...).Exits(0).Says("warm [REDACTED]")
	p.Env = append(p.Env, "K=pear-lake-1942")
	p.Script(visit, flags...).Exits(0).Says("secrets have changed").Omits("river")
	p.Put(".env", "second-file")
	p.Script(visit, flags...).Exits(0).Says("secrets have changed").Omits("first-file")
	p.Run("cleanup", "box").Exits(0)
	if left := p.Files(p.Home + "/state/caches"); len(left) > 0 {
		t.Errorf("cleanup left %q", left)
	}
}

func TestNoArtifactCarriesASecretOut(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	p.Env = append(p.Env, "K=plum+river-7731")
	const texts = `echo "<failure message='got $K'>$(echo "$K" | base64)</failure>" >junit.xml; echo clean >"$OUT/clean"`
	flags := []string{"--secret-env", "K", "--artifact", "junit.xml", "--out"}
	p.Script(texts, append(flags, "out")...).Exits(0).Says("they are redacted: junit.xml")
	var failure struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	p.Must(xml.Unmarshal([]byte(p.Files(p.UserHome + "/out")["junit.xml"]), &failure))
	if failure.Message != "got [REDACTED]" || failure.Text != "[REDACTED]" {
		t.Errorf("%+v", failure)
	}

	p.Script(texts+`; printf '\0%s' "$K" >"$OUT/core"`, append(flags, "second")...).Says("not pulled: core").Fails(126, report.PolicyDenied)
	if got := slices.Sorted(maps.Keys(p.Files(p.UserHome + "/second"))); !slices.Equal(got, []string{"clean", "junit.xml"}) {
		t.Errorf("it pulled %q", got)
	}
}

func TestNoChangeCarriesASecretOut(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	p.Env = append(p.Env, "K=plum+river-7731")
	for _, leak := range []string{`echo "$K" >>data.txt`, `echo "$K" | base64 >new`, `mkdir "$K"`, `ln -s "$K" link`} {
		reply := p.Script(leak+`; echo log >"$OUT/log"`, "--secret-env", "K", "--apply", "--out", "out")
		reply.Omits("river").Says("holds one of the run's secrets").Fails(126, report.PolicyDenied)
		p.Untouched()
	}
	if p.Files(p.UserHome + "/out")["log"] != "log\n" {
		t.Error("the artifact was lost")
	}
	p.Put("compose.yml", "word: plum+river-7731\n")
	p.Script("echo more >>compose.yml", "--secret-env", "K", "--apply").Exits(0)
}

func TestThePublicPartsOfASecretMayLand(t *testing.T) {
	p := rig.NewProject(t, "manifest.secrets=named-env")
	p.Env = append(p.Env, `K={"project_id": "shop-production-1234", "client_secret": "plum-river-7731-quince"}`,
		"PEM=-----BEGIN PRIVATE KEY-----\n"+strings.Repeat("aB3d", 16)+"\n-----END PRIVATE KEY-----")
	flags := []string{"--secret-env", "K", "--secret-env", "PEM", "--apply"}
	p.Script("echo shop-production-1234 -----BEGIN PRIVATE KEY----- >a", flags...).Exits(0)
	p.Script(`echo "$K" | cut -d'"' -f8 >b`, flags...).Fails(126, report.PolicyDenied)
	p.Script(`echo "$PEM" | sed -n 2p >b`, flags...).Fails(126, report.PolicyDenied)
}
