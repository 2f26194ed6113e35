//go:build unix

package modallane

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

// The calls of a doctor and a first smoke, by what their failure means.
var (
	neededCalls = []string{
		"AuthTokenGet", "AppGetOrCreate", "EnvironmentGetOrCreate", "SandboxListV2", "ImageGetOrCreate", "ImageJoinStreaming",
		"SandboxCreateV2", "TaskExecStart", "TaskExecStdinWrite", "TaskExecStdioRead",
	}
	// A whole frame is the proof that a probe ran, so its exit status can be done without.
	optionalCalls = []string{"TokenInfoGet", "EnvironmentList", "WorkspaceBillingRates", "TaskExecWait"}
	cleanupCalls  = []string{"SandboxTerminateV2", "SandboxWaitV2"}
	allCalls      = slices.Concat(neededCalls, optionalCalls, cleanupCalls)
)

// firstUse makes the image need a build, whatever the machine's speed.
var firstUse = modaltest.Habits{Unbuilt: true}

// story is a doctor and a smoke on one connection. The conn is nil if Open failed.
func (r *rig) story(ctx context.Context) (*conn, error) {
	c, err := r.tryOpen(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.smoke(ctx, c); err != nil {
		return c, err
	}
	_, err = c.Leftovers(ctx)
	return c, err
}

// wantSoundCalls holds what was sent to two promises: deadlines, and one Create.
func (r *rig) wantSoundCalls() {
	r.t.Helper()
	creates := map[string]bool{}
	for _, call := range r.service.Calls() {
		// The SDK takes no context for this one; exec gives up on it instead.
		if !call.HasDeadline && call.Method != "TaskExecStdinWrite" {
			r.t.Errorf("%s had no deadline", call.Method)
		}
		if call.Method == "SandboxCreateV2" {
			creates[call.IdempotencyKey] = true
		}
	}
	if len(creates) > 1 || len(r.service.Sandboxes()) > 1 {
		r.t.Errorf("%d requests made %d sandboxes", len(creates), len(r.service.Sandboxes()))
	}
}

func TestTheFaultTableNamesEveryCall(t *testing.T) {
	r := sandboxRig(t)
	r.service.Adopt(firstUse)
	c, err := r.story(r.budget())
	if err != nil {
		t.Fatal(err)
	}
	r.closeClean(c)
	r.wantSoundCalls()
	var made []string
	for _, call := range r.service.Calls() {
		made = append(made, call.Method)
	}
	slices.Sort(made)
	if made = slices.Compact(made); !slices.Equal(made, slices.Sorted(slices.Values(allCalls))) {
		t.Errorf("the calls were %q", made)
	}
}

func TestNoFaultLeavesASandboxBehind(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for _, method := range allCalls {
		for name, injected := range map[string]modaltest.Fault{
			"error":            {Code: codes.Internal},
			"refusal":          {Code: codes.PermissionDenied},
			"stall":            {Stall: true},
			"throttling":       {Throttle: true},
			"every reply lost": {Acts: true, Code: codes.Unavailable},
			"reply never sent": {Acts: true, Stall: true},
		} {
			// A stream that has done its work has nothing left to lose.
			isStream := method == "TaskExecStdioRead" || method == "ImageJoinStreaming"
			if !injected.Acts || !isStream {
				run(method+"/"+name, func(t *testing.T) { lastingFault(t, method, injected) })
			}
		}
	}
}

func lastingFault(t *testing.T, method string, injected modaltest.Fault) {
	r := newRig(t)
	r.service.Adopt(firstUse)
	// Time runs out only after the fault has struck, however slow the machine.
	ctx, timeUp := context.WithCancelCause(r.budget())
	closing, closeTimeUp := context.WithCancelCause(r.budget())
	var struck, inClose atomic.Bool
	injected.Hook = func() {
		struck.Store(true)
		if inClose.Load() {
			time.AfterFunc(time.Second, func() { closeTimeUp(context.DeadlineExceeded) })
		} else if slices.Contains(neededCalls, method) {
			time.AfterFunc(time.Second, func() { timeUp(context.DeadlineExceeded) })
		}
	}
	r.service.Inject(method, injected)

	c, err := r.story(ctx)
	var closeErr error
	if inClose.Store(true); c != nil {
		closeErr = c.Close(closing)
	}
	if !struck.Load() {
		t.Fatalf("the fault never struck: %v", err)
	}

	known, _ := errors.AsType[*report.Error](err)
	switch {
	case err == nil && slices.Contains(neededCalls, method) && !(method == "TaskExecStdinWrite" && injected.Acts):
		t.Error("it passed")
	case err != nil && !slices.Contains(neededCalls, method) && method != "TaskExecWait":
		t.Errorf("it failed: %v", err)
	case method == "EnvironmentGetOrCreate" && injected.Code == codes.PermissionDenied:
		r.wantFault(err, report.ConfigInvalid, "can't see")
	case err != nil && known != nil && known.Code == report.AuthRejected:
		r.wantFault(err, report.AuthRejected, "does not allow")
	case err != nil && known != nil && known.Code == report.ProbeTimeout && strings.HasPrefix(method, "Task"):
		r.wantFault(err, report.ProbeTimeout)
	case err != nil:
		r.wantFault(err, report.BackendUnavailable)
	}
	r.wantSoundCalls()

	// Only a Terminate that never works can leave one, and then that is said.
	if method == "SandboxTerminateV2" && !injected.Acts {
		r.wantFault(closeErr, report.CleanupUnconfirmed, "may still be running", "cleanup cloud")
		r.wantRunning(1)
		r.service.Inject(method, modaltest.Fault{})
		r.sweepAll()
	} else if closeErr != nil {
		// It is gone, or never was, but nothing showed that.
		if !slices.Contains(cleanupCalls, method) && (method != "SandboxCreateV2" || injected.Acts) {
			t.Errorf("Close: %v", closeErr)
		}
		r.wantFault(closeErr, report.CleanupUnconfirmed)
	} else if method == "SandboxWaitV2" {
		t.Error("the end was confirmed without Modal's word for it")
	}
	r.wantRunning(0)
}

func TestPassingFaultsAreRiddenOut(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for _, method := range allCalls {
		faults := map[string]modaltest.Fault{
			"one error":      {Code: codes.Unavailable, Times: 1},
			"one lost reply": {Acts: true, Code: codes.Unavailable, Times: 1},
		}
		// Only the API's unary calls know of throttling.
		if !strings.HasPrefix(method, "Task") && method != "ImageJoinStreaming" {
			faults["brief throttling"] = modaltest.Fault{Throttle: true, Times: 2}
		}
		for name, injected := range faults {
			run(method+"/"+name, func(t *testing.T) {
				r := newRig(t)
				r.service.Adopt(firstUse)
				r.service.Inject(method, injected)
				c, err := r.story(r.budget())
				if err != nil {
					t.Fatal(err)
				}
				r.closeClean(c)
				r.wantSoundCalls()
			})
		}
	}
}

// The SDK's own Wait reads most of these ends as exit 0.
func TestADeadWorkerIsNeverAPass(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for _, method := range []string{"SandboxCreateV2", "TaskExecStart", "TaskExecStdinWrite", "TaskExecStdioRead"} {
		for status, words := range map[pb.GenericResult_GenericStatus]string{
			pb.GenericResult_GENERIC_STATUS_INTERNAL_FAILURE:        "its worker failed",
			pb.GenericResult_GENERIC_STATUS_INIT_FAILURE:            "linux/amd64",
			pb.GenericResult_GENERIC_STATUS_IDLE_TIMEOUT:            "timed out",
			pb.GenericResult_GENERIC_STATUS_MEMORY_MANAGER_EVICTION: "short of memory",
			pb.GenericResult_GENERIC_STATUS_SUCCESS:                 "first process exited",
			pb.GenericResult_GENERIC_STATUS_TIMEOUT:                 "set cloud lifetime=10m",
		} {
			run(method+"/"+status.String(), func(t *testing.T) {
				r := newRig(t)
				r.service.Inject(method, modaltest.Fault{Acts: method == "SandboxCreateV2", Hook: func() { r.service.Sandboxes()[0].End(status) }})
				c, err := r.story(r.budget())
				if status == pb.GenericResult_GENERIC_STATUS_TIMEOUT {
					r.wantFault(err, report.ProbeTimeout, words)
				} else {
					r.wantFault(err, report.BackendUnavailable, words)
				}
				r.closeClean(c)
				r.wantSoundCalls()
			})
		}
	}
}

func TestAnInterruptAtAnyCallLeavesNoSandbox(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for _, method := range neededCalls {
		run(method, func(t *testing.T) {
			r := newRig(t)
			r.service.Adopt(firstUse)
			ctx, interrupt := context.WithCancel(r.budget())
			defer interrupt()
			r.service.Inject(method, modaltest.Fault{Acts: method == "SandboxCreateV2", Hook: interrupt, Stall: true})
			c, err := r.story(ctx)
			r.wantFault(err, report.Interrupted)
			if c != nil {
				r.closeClean(c)
			}
			r.wantSoundCalls()
		})
	}
}

func TestAFloodOfOutputEndsInTime(t *testing.T) {
	r := sandboxRig(t)
	r.service.Adopt(modaltest.Habits{Floods: true})
	c := r.started()
	ctx, cancel := lane.WithBudget(t.Context(), time.Second)
	defer cancel()
	err := r.smoke(ctx, c)
	isNamed := fault.Is(err, report.ProbeTimeout) || fault.Is(err, report.BackendUnavailable)
	if !isNamed || len(err.Error()) > 1<<10 {
		t.Errorf("got %.2000v", err)
	}
	r.closeClean(c)
	r.wantSoundCalls()
}

func TestAnEndlessListIsGivenUp(t *testing.T) {
	r := sandboxRig(t)
	c := r.started()
	r.service.Adopt(modaltest.Habits{ListsForEver: true})
	_, err := c.Leftovers(r.budget())
	r.wantFault(err, report.BackendUnavailable, "the list goes on")
	r.closeClean(c)
}

func TestATimeoutNamesItsStep(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for method, words := range map[string][]string{
		"AuthTokenGet":     {"silent", "check the token"},
		"ImageGetOrCreate": {"silent", "build the image", "smoke cloud --doctor --timeout"},
		"SandboxCreateV2":  {"silent", "create the sandbox", "smoke cloud --doctor --timeout"},
		"TaskExecStart":    {"worker did not answer", "firewall"},
	} {
		run(method, func(t *testing.T) {
			r := newRig(t)
			ctx, timeUp := context.WithCancelCause(r.budget())
			r.service.Inject(method, modaltest.Fault{Stall: true, Hook: func() { timeUp(context.DeadlineExceeded) }})
			_, err := r.story(ctx)
			r.wantFault(err, report.BackendUnavailable, words...)
		})
	}
}
