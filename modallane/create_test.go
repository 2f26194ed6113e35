//go:build unix

package modallane

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

// The whole request is compared, so that a new default of the SDK can't grant anything unseen.
func TestASmokeSandboxIsGrantedNothing(t *testing.T) {
	r := sandboxRig(t)
	c, err := r.story(r.budget())
	if err != nil {
		t.Fatal(err)
	}
	r.closeClean(c)
	request := r.service.Sandboxes()[0].Request
	want := &pb.SandboxCreateV2Request{}
	if err := prototext.Unmarshal([]byte(`definition {
		entrypoint_args: ["sleep", "315"]
		timeout_secs: 300
		runtime: "gvisor"
		network_access { network_access_type: BLOCKED }
		resources { milli_cpu: 250 milli_cpu_max: 250 memory_mb: 256 memory_mb_max: 256 }
	}`), want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, request, protocmp.Transform(), protocmp.IgnoreEmptyMessages(), protocmp.IgnoreDefaultScalars(),
		protocmp.IgnoreFields(want, "app_id", "tags"), protocmp.IgnoreFields(want.GetDefinition(), "image_id", "name")); diff != "" {
		t.Error(diff)
	}
	for _, call := range r.service.Calls() {
		if text := prototext.Format(call.Request); strings.Contains(text, r.service.TokenSecret) || strings.Contains(text, r.service.TokenID) {
			t.Errorf("the token is in the body of %s", call.Method)
		}
		if start, ok := call.Request.(*pb.TaskExecStartRequest); ok && (start.HasPtyInfo() || len(start.GetSecretSources()) > 0 || start.GetTimeoutSecs() == 0) {
			t.Errorf("a probe was started with %v", start)
		}
	}
}

func TestTheTargetSetsLimitsAndCost(t *testing.T) {
	r := sandboxRig(t, "cpu = 0.5", "memory = '512MiB'", "lifetime = '60s'", "environment = 'dev'")
	r.started()
	request := r.service.Sandboxes()[0].Request
	resources := request.GetDefinition().GetResources()
	got := [...]uint32{resources.GetMilliCpu(), resources.GetMilliCpuMax(), resources.GetMemoryMb(), resources.GetMemoryMbMax(), request.GetDefinition().GetTimeoutSecs()}
	if got != [...]uint32{500, 500, 512, 512, 60} || request.GetAppId() != "ap-dev-spark-remote" {
		t.Errorf("got %v", request)
	}
	// (0.5 × 0.00003942 + 0.5 × 0.00000672) × (60 + 15) is 0.00173.
	if traits := r.Enforces(r.target); traits.Ceiling.USD != 0.0018 || !strings.Contains(traits.Ceiling.Basis, ratesDate) {
		t.Errorf("got %+v", traits)
	}
}

func TestSmokeBelievesOnlyWhatItMeasures(t *testing.T) {
	for name, test := range map[string]struct {
		habits modaltest.Habits
		code   report.Code
		words  string
	}{

		"a secret variable":   {modaltest.Habits{LeaksVariable: "HF_TOKEN=x"}, report.CheckFailed, "secrets: the environment holds HF_TOKEN"},
		"exit 0 and no frame": {modaltest.Habits{SkipsExecution: true}, report.ShellUnusable, "exit 0"},
	} {
		t.Run(name, func(t *testing.T) {
			r := sandboxRig(t)
			r.service.Adopt(test.habits)
			c, err := r.story(r.budget())
			r.wantFault(err, test.code, test.words)
			r.closeClean(c)
		})
	}
}

// The stand-in gives such an image an entry point that exits at once.
func TestAUsersImageLosesItsEntryPoint(t *testing.T) {
	r := sandboxRig(t, "image = 'debian:13'")
	c, err := r.story(r.budget())
	if err != nil {
		t.Fatal(err)
	}
	r.closeClean(c)
}

func TestAFirstBuildHasItsOwnTimeAndShowsProgress(t *testing.T) {
	r := sandboxRig(t)
	r.service.Adopt(firstUse)
	ctx := r.budget()
	var spent time.Duration
	r.service.Inject("ImageJoinStreaming", modaltest.Fault{Hook: func() {
		before := lane.Remaining(ctx)
		time.Sleep(10 * time.Millisecond)
		r.mu.Lock()
		defer r.mu.Unlock()
		spent = before - lane.Remaining(ctx)
	}})
	if _, err := r.story(ctx); err != nil {
		t.Fatal(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if spent != 0 || !slices.Contains(r.shown, "building the image: Copying blob") {
		t.Errorf("the build took %v of the target's time, and showed %q", spent, r.shown)
	}
	before := lane.Remaining(ctx)
	if time.Sleep(time.Millisecond); lane.Remaining(ctx) >= before {
		t.Error("the target's clock did not start again")
	}
}

func TestABuildThatFailsStartsNoSandbox(t *testing.T) {
	t.Parallel()
	r := newRig(t, "image = 'missing:1'")
	r.service.Adopt(firstUse)
	r.wantFault(r.smoke(r.budget(), r.open()), report.BackendUnavailable, "missing:1", "manifest unknown")

	r = newRig(t)
	r.service.Adopt(firstUse)
	r.patience.build = time.Second
	r.service.Inject("ImageJoinStreaming", modaltest.Fault{Stall: true})
	r.wantFault(r.smoke(r.budget(), r.open()), report.BackendUnavailable, "did not finish building")
	if calls := r.service.Calls("SandboxCreateV2"); len(calls) > 0 {
		t.Errorf("got %v", calls)
	}
}

func TestModalsRefusalIsFinalAndLeavesNothingInDoubt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "cpu = 200")
	c := r.open()
	err := r.smoke(r.budget(), c)
	if r.wantFault(err, report.BackendUnavailable, "CPU request out of bounds"); err.(*report.Error).Retriable {
		t.Error("it is called retriable")
	}
	r.closeClean(c)
}

func TestTheOlderBackendCannotBeSelected(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Setenv("MODAL_SANDBOX_V2", "0")
	r := newRig(t)
	c, err := r.story(r.budget())
	if err != nil {
		t.Fatal(err)
	}
	r.closeClean(c)
}
