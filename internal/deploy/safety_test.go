//go:build linux

package deploy

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/report"
)

func TestADeployGoesOnlyToThePlannedHostAndAccount(t *testing.T) {
	for name, change := range map[string]func(*report.Identity){
		"another host":     func(seen *report.Identity) { seen.Host = "127.0.0.2" },
		"another port":     func(seen *report.Identity) { seen.Port = 2222 },
		"another host key": func(seen *report.Identity) { seen.HostKey = "SHA256:another" },
		"another account":  func(seen *report.Identity) { seen.User = "admin" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.afterPlan = func() { change(&w.identity) }
			w.want(w.deploy(w.build("one"), nil), report.OutcomeRefused, report.PolicyDenied)
			if written, _ := os.ReadDir(w.hostHome); len(written) > 0 {
				t.Errorf("the host now has %v", written)
			}
			// The next plan is made for the new identity.
			w.want(w.deploy(w.build("one"), nil), report.OutcomeDeployed, "")
		})
	}
}

func TestAnOutcomeIsNotBelievedFromAHostThatWasNeverAskedToSwitch(t *testing.T) {
	for _, claim := range []string{"deployed", "rolled_back"} {
		t.Run(claim, func(t *testing.T) {
			w := newWorld(t)
			w.forged = []string{"BEGIN no", "outcome " + claim, "END finished"}
			result := w.deploy(w.build("one"), nil)
			w.want(result, report.OutcomeUnknown, report.DeployUnknown)
			if result.Deploy.Live != "" {
				t.Errorf("%s is reported as live", result.Deploy.Live)
			}
		})
	}
}

// No two real archives are known whose hashes differ in one digit, so this test makes its own plans.
func TestThePlansHashCoversTheWholeHashOfTheArchive(t *testing.T) {
	hashOfPlan := func(archiveHash string) string {
		return hostPlan{plan: &plan{archive: &archive{sha256: archiveHash}}}.hash()
	}
	zeros := strings.Repeat("0", 64)
	for at := range len(zeros) {
		if hashOfPlan(zeros[:at]+"1"+zeros[at+1:]) == hashOfPlan(zeros) {
			t.Fatalf("the plan's hash ignores digit %d of the archive's hash", at+1)
		}
	}
}

func TestAStandingApprovalDoesNotCoverANewPublicPort(t *testing.T) {
	w := newWorld(t)
	agree := func(context.Context, []string) (bool, error) { return true, nil }
	w.want(w.deploy(w.build("one"), nil, 8080), report.OutcomeRefused, report.ApprovalRequired)
	w.want(w.deploy(w.build("one"), agree, 8080), report.OutcomeDeployed, "")
	// The port is no longer new.
	w.want(w.deploy(w.build("two"), nil, 8080), report.OutcomeDeployed, "")
	w.want(w.deploy(w.build("three"), nil, 8080, 9090), report.OutcomeRefused, report.ApprovalRequired)
	w.want(w.deploy(w.build("three"), nil, 9090), report.OutcomeRefused, report.ApprovalRequired)
	if w.live() != "two" {
		t.Errorf("%q is live", w.live())
	}
}

func TestALinkCannotLeaveTheFolderThroughAnotherLink(t *testing.T) {
	// As written, each of these stays inside. But static/top is the folder itself, so its parent is outside.
	for name, destination := range map[string]string{
		"to the parent":     "static/top/..",
		"to a missing file": "static/top/../missing",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			from := w.build("one")
			if err := errors.Join(
				os.Symlink("..", filepath.Join(from, "static/top")),
				os.Symlink("static/top/static", filepath.Join(from, "inside")),
			); err != nil {
				t.Fatal(err)
			}
			w.want(w.deploy(from, nil), report.OutcomeDeployed, "")

			if err := os.Symlink(destination, filepath.Join(from, "escape")); err != nil {
				t.Fatal(err)
			}
			result := w.deploy(from, nil)
			w.want(result, report.OutcomeRefused, report.PolicyDenied)
			if !strings.Contains(result.Error.Message, "escape") {
				t.Errorf("the error does not name the link: %s", result.Error.Message)
			}
		})
	}
}
