//go:build unix

package modallane

import (
	"os"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

// These are the points at which Modal's sources allow more than one reading.

func TestSweepAsksForTagsThatTheListLeavesOut(t *testing.T) {
	r := sandboxRig(t)
	r.service.Adopt(modaltest.Habits{ListsNoTags: true, IgnoresTags: true})
	r.beside().started()
	r.started()
	r.service.Inject("SandboxTagsGetV2", modaltest.Fault{Code: codes.PermissionDenied})
	_, err := r.open().Leftovers(r.budget())
	r.wantFault(err, report.AuthRejected, "read the tags")
	r.service.Inject("SandboxTagsGetV2", modaltest.Fault{})
	r.sweepAll()
	r.wantRunning(1)
}

func TestNotFoundIsNoProofThatASandboxHasStopped(t *testing.T) {
	r := sandboxRig(t)
	r.service.Inject("SandboxTerminateV2", modaltest.Fault{Code: codes.NotFound})
	r.wantFault(r.started().Close(r.budget()), report.CleanupUnconfirmed)
	r.service.Inject("SandboxWaitV2", modaltest.Fault{Code: codes.NotFound})
	r.wantFault(r.started().Close(r.budget()), report.CleanupUnconfirmed)
	r.wantRunning(2)
}

func TestAQueueHasItsOwnTime(t *testing.T) {
	r := sandboxRig(t)
	c := r.open()
	short, cancel := lane.WithBudget(t.Context(), 3*time.Second)
	defer cancel()
	r.service.Inject("SandboxCreateV2", modaltest.Fault{Hook: func() { time.Sleep(3500 * time.Millisecond) }})
	if err := c.Start(short, sizeOf(r.target).lifetime, nil); err != nil || short.Err() != nil {
		t.Errorf("the queue was on the caller's clock: %v", err)
	}
	r.patience.queue = time.Second
	r.service.Inject("SandboxCreateV2", modaltest.Fault{Stall: true})
	r.wantFault(r.open().Start(r.budget(), sizeOf(r.target).lifetime, nil), report.BackendUnavailable, "queue")
}

func TestTheProfilesSettingsHoldForATokenFromElsewhere(t *testing.T) {
	r := newRig(t)
	write := func(text string) {
		if err := os.WriteFile(r.vars["MODAL_CONFIG_PATH"], []byte("[work]\nactive = true\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r.service.Inject("AppGetOrCreate", modaltest.Fault{Code: codes.InvalidArgument, Message: "Workspace has multiple environments", Times: 1})
	_, err := r.tryOpen(r.budget())
	r.wantFault(err, report.ConfigInvalid, "environment=main")

	write("environment = 'dev'\nimage_builder_version = '2024.10'\n")
	if got := r.open().account; got.environment != "dev" || got.builder != "2024.10" {
		t.Errorf("environment %q, builder %q", got.environment, got.builder)
	}
	r.vars["MODAL_SERVER_URL"] = r.service.URL + "," + r.service.URL
	_, err = r.tryOpen(r.budget())
	r.wantFault(err, report.ConfigInvalid, "several servers")

	write("oauth_refresh_token = 'x'\n")
	r.vars[idName], r.vars[secretName] = "", ""
	_, err = r.tryOpen(r.budget())
	r.wantFault(err, report.CredentialsMissing, "OAuth")
}
