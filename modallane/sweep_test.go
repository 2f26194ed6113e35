//go:build unix

package modallane

import (
	"context"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

// sweepAll removes what a new connection finds, and returns that.
func (r *rig) sweepAll() []lane.Leftover {
	r.t.Helper()
	c := r.open()
	found, err := c.Leftovers(r.budget())
	if err != nil {
		r.t.Fatalf("Leftovers: %v", err)
	}
	for _, leftover := range found {
		if err := c.Sweep(r.budget(), leftover); err != nil {
			r.t.Errorf("Sweep: %v", err)
		}
	}
	return found
}

// beside is another user of the same Modal workspace, with a home of their own.
func (r *rig) beside() *rig {
	return &rig{modalLane: newLane(lanetest.Env(), r.getenv, r.patience), t: r.t, service: r.service, target: r.target}
}

func TestSweepTakesOnlyThisHomesAndThisTargets(t *testing.T) {
	for name, habits := range map[string]modaltest.Habits{"filtered by Modal": {}, "filter ignored": {IgnoresTags: true}} {
		t.Run(name, func(t *testing.T) {
			r := sandboxRig(t)
			r.service.Adopt(habits)
			stranger, sibling := r.beside(), r.beside()
			sibling.env, sibling.target.Name = r.env, "other"
			strangers := stranger.started()
			sibling.started()
			ours := map[string]string{}
			for range 5 { // three pages
				c := r.started()
				ours[c.sandbox.SandboxID] = c.runID
			}

			found := r.sweepAll()
			for _, leftover := range found {
				if age := time.Since(leftover.Created); ours[leftover.ID] != leftover.RunID || age < 0 || age > time.Hour {
					t.Errorf("found %+v", leftover)
				}
			}
			if len(found) != len(ours) {
				t.Errorf("found %d of %d", len(found), len(ours))
			}
			err := r.open().Sweep(r.budget(), lane.Leftover{ID: strangers.sandbox.SandboxID, RunID: strangers.runID})
			r.wantFault(err, report.CleanupUnconfirmed, "left alone")
			r.wantRunning(2)
		})
	}
}

func TestSweepingWhatHasJustEndedIsNoError(t *testing.T) {
	r := sandboxRig(t)
	c := r.started()
	r.service.Sandboxes()[0].End(pb.GenericResult_GENERIC_STATUS_TIMEOUT)
	if err := r.open().Sweep(r.budget(), lane.Leftover{ID: c.sandbox.SandboxID, RunID: c.runID}); err != nil {
		t.Error(err)
	}
}

func TestAnEndIsConfirmedByIDAndNotByAbsenceFromAList(t *testing.T) {
	for name, habits := range map[string]modaltest.Habits{
		"still running":     {IgnoresStop: true, ListsNothing: true},
		"a result of zeros": {IgnoresStop: true, ListsNothing: true, EmptyResults: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := sandboxRig(t)
			c := r.started()
			r.service.Adopt(habits)
			r.wantFault(r.open().Sweep(r.budget(), lane.Leftover{ID: c.sandbox.SandboxID, RunID: c.runID}), report.CleanupUnconfirmed)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for range 2 {
				r.wantFault(c.Close(ctx), report.CleanupUnconfirmed, "billed", "lifetime, 5m")
			}
			r.wantRunning(1)
		})
	}
}

func TestASlowStopIsWaitedFor(t *testing.T) {
	r := sandboxRig(t)
	c := r.started()
	r.service.Adopt(modaltest.Habits{IgnoresStop: true})
	r.service.Inject("SandboxTerminateV2", modaltest.Fault{Hook: func() {
		time.AfterFunc(time.Second, func() { r.service.Sandboxes()[0].End(pb.GenericResult_GENERIC_STATUS_TERMINATED) })
	}})
	r.closeClean(c)
}

func TestALostCreateIsFoundByItsRunTagAlone(t *testing.T) {
	r := sandboxRig(t)
	live := r.started()
	r.service.Inject("SandboxCreateV2", modaltest.Fault{Acts: true, Code: codes.Unavailable})
	c := r.open()
	r.wantFault(r.smoke(r.budget(), c), report.BackendUnavailable, "create the sandbox")
	r.wantFault(r.smoke(r.budget(), c), report.BackendUnavailable, "already asked")
	r.wantRunning(2)
	if err := c.Close(r.budget()); err != nil {
		t.Error(err)
	}
	if running := r.service.Running(); len(running) != 1 || running[0].ID != live.sandbox.SandboxID {
		t.Errorf("running: %v", running)
	}
}

func TestACreateWithoutAnAnswerIsNeverCalledClean(t *testing.T) {
	r := sandboxRig(t)
	r.service.Adopt(modaltest.Habits{ListsNothing: true})
	r.service.Inject("SandboxCreateV2", modaltest.Fault{Acts: true, Code: codes.Unavailable})
	c := r.open()
	r.wantFault(r.smoke(r.budget(), c), report.BackendUnavailable)
	r.wantFault(c.Close(r.budget()), report.CleanupUnconfirmed, "no clear answer")
	r.service.Adopt(modaltest.Habits{})
	r.sweepAll()
	r.wantRunning(0)
}

// A later release must find what this one left.
func TestTheAppAndTagsKeepTheirNames(t *testing.T) {
	r := sandboxRig(t)
	c := r.started()
	sandbox := r.service.Sandboxes()[0]
	owner, _ := r.env.Owner()
	got := [...]string{sandbox.Request.GetAppId(), sandbox.Tag("spark-remote-owner"), sandbox.Tag("spark-remote-target"), sandbox.Tag("spark-remote-run")}
	if want := [...]string{"ap-main-spark-remote", owner, "cloud", c.runID}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
