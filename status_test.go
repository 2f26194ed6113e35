//go:build unix

package sparkremote_test

import (
	"slices"
	"testing"

	sparkremote "github.com/spark-remote/spark-remote"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/sshlane"
	"github.com/spark-remote/spark-remote/targets"
)

func TestDoctorRunsDeclaredChecksAndStatusRemembersThem(t *testing.T) {
	lab := sshtest.New(t)
	server := lab.OpenSSH(sshtest.Options{})
	home := testenv.Plant(t, map[string]string{"profiles/web.toml": "version = 1\n[[check]]\nfile = '/no/such/file'\n"})
	client, err := sparkremote.Open(sparkremote.Options{Home: home, Lanes: []sparkremote.Lane{sshlane.New()}})
	if err == nil {
		_, err = client.Add(t.Context(), "web", sparkremote.AddOptions{
			Host: "127.0.0.1", Port: server.Port, User: lab.Anyone(), IdentityFile: string(lab.Key),
			Fingerprint: server.Keys[0].Fingerprint(), Settings: []targets.Setting{{Key: "use", Value: "web"}},
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Status(sparkremote.Selection{}); err == nil {
		t.Error("a target with no doctor passes")
	}
	client.Doctor(t.Context(), sparkremote.Selection{}, sparkremote.DoctorOptions{})
	status, err := client.Status(sparkremote.Selection{})
	isOurs := func(c report.Check) bool {
		return c.Declared && c.ID == "file:/no/such/file" && c.Status == report.Fail
	}
	if result := status.Results[0]; err == nil || result.LatestDoctor == nil || !slices.ContainsFunc(result.Checks, isOurs) {
		t.Errorf("%v: %+v", err, result)
	}
}
