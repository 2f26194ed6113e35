//go:build unix

package modallane

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

func TestTheCeilingHasTheCardAndTheRegion(t *testing.T) {
	// By hand, from Modal's prices by the hour. 0.25 core and 256 MiB are $0.041526, over 135 s or 315 s.
	for _, c := range []struct {
		settings   string
		smoke, run float64
	}{
		{``, 0.0037, 0.0037},
		{`gpu = "T4"`, 0.0237, 0.0553},
		{`gpu = "h100:2"`, 0.2979, 0.6949},
		{"gpu = 'T4'\nregions = ['eu']", 0.0356, 0.0829},
		{"gpu = 'T4'\nregions = ['eu', 'us-west']", 0.0415, 0.0968},
	} {
		r := newRig(t, c.settings)
		if traits := r.Enforces(r.target); traits.ProbeCeiling.USD != c.smoke || traits.Ceiling.USD != c.run {
			t.Errorf("%s: %+v", c.settings, traits)
		}
	}
}

// nextCommand is the lane as a later command has it.
func (r *rig) nextCommand() { r.modalLane = newLane(r.env, r.getenv, r.patience) }

func TestNoSandboxCostsMoreThanItsPlanShowed(t *testing.T) {
	r := sandboxRig(t, `gpu = "T4"`)
	r.service.SetAccount(modaltest.Account{Rates: map[string]string{
		"gpu_hour_cost_t4": "5.90", coreRateKey: "NaN", memoryRateKey: "-1",
	}})
	err := r.open().Start(r.budget(), time.Minute, nil)
	r.wantFault(err, report.DoctorStale, "the rates have changed")
	r.wantRunning(0)

	r.nextCommand()
	if got := r.Enforces(r.target).ProbeCeiling; got.USD != 0.2229 || !strings.Contains(got.Basis, "the workspace's own rates") {
		t.Errorf("got %+v", got)
	}
	r.closeClean(r.started())
}

func TestADiscountThatModalNoLongerShowsIsNotPromised(t *testing.T) {
	r := newRig(t, `gpu = "T4"`)
	r.service.SetAccount(modaltest.Account{Rates: map[string]string{"gpu_hour_cost_t4": "0.10"}})
	r.open()
	r.nextCommand()
	r.service.Inject("WorkspaceBillingRates", modaltest.Fault{Empty: true})
	r.wantFault(r.open().Start(r.budget(), time.Minute, nil), report.DoctorStale, "the rates have changed")
}

func TestAGPUSandboxIsAsClosedAsAnyOther(t *testing.T) {
	r := sandboxRig(t, `gpu = "H100:2"`, `regions = ["eu"]`, `lifetime = "1h"`)
	c, err := r.story(r.budget())
	if err != nil {
		t.Fatal(err)
	}
	r.closeClean(c)
	got := r.service.Sandboxes()[0].Request.GetDefinition()
	gpu := got.GetResources().GetGpuConfig()
	if gpu.GetGpuType() != "H100" || gpu.GetCount() != 2 || !slices.Equal(got.GetSchedulerPlacement().GetRegions(), []string{"eu"}) ||
		got.GetTimeoutSecs() != 120 || got.GetNetworkAccess().GetNetworkAccessType() != pb.NetworkAccess_BLOCKED || len(got.GetSecretIds()) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestAGPUSmokeJudgesTheCard(t *testing.T) {
	for _, c := range []struct {
		name, settings string
		card           modaltest.Card
		words          string // of the failure
	}{
		{"an upgrade", `gpu = "H100"`, modaltest.Card{Model: "NVIDIA H200"}, ""},
		{"an upgrade that was declined", `gpu = "H100!"`, modaltest.Card{Model: "NVIDIA H200"}, "H100!"},
		{"one card short", `gpu = "T4:2"`, modaltest.Card{Count: 1}, "expected 2"},
		{"memory errors", `gpu = "T4"`, modaltest.Card{Errors: 3}, "uncorrected"},
		{"an image without glibc", "gpu = 'T4'\nimage = 'alpine:3.21'", modaltest.Card{}, "glibc"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := sandboxRig(t, c.settings)
			r.service.Adopt(modaltest.Habits{Card: c.card})
			opened, err := r.story(r.budget())
			if c.words != "" {
				r.wantFault(err, report.CheckFailed, "gpu: ", c.words)
			} else if err != nil {
				t.Error(err)
			}
			r.closeClean(opened)
		})
	}
}

func TestASandboxThatIsStillQueuedIsEnded(t *testing.T) {
	r := sandboxRig(t, `gpu = "B200"`)
	r.service.Adopt(modaltest.Habits{Queues: true, ListsNothing: true})
	// The SDK's own attempt fails, and no list shows the sandbox.
	r.service.Inject("SandboxTerminate", modaltest.Fault{Code: codes.Aborted, Times: 1})
	r.patience.queue = 2 * time.Second
	c, err := r.story(r.budget())
	r.wantFault(err, report.BackendUnavailable, "queue")
	r.wantRunning(1)
	r.closeClean(c)
}

func TestNoFaultLeavesAGPUBehind(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for _, method := range []string{"SandboxCreate", "SandboxGetTaskId", "TaskGetCommandRouterAccess"} {
		for name, injected := range badReplies {
			run(method+"/"+name, func(t *testing.T) {
				r := newRig(t, `gpu = "T4"`)
				r.patience.queue, injected.Acts = 2*time.Second, true
				ctx, timeUp := context.WithCancelCause(r.budget())
				injected.Hook = func() { time.AfterFunc(time.Second, func() { timeUp(context.DeadlineExceeded) }) }
				r.service.Inject(method, injected)
				c, err := r.story(ctx)
				if err == nil {
					t.Error("it passed")
				}
				r.closeClean(c)
			})
		}
	}
}

func TestAnUnknownRegionIsRefusedInModalsWords(t *testing.T) {
	r := newRig(t, `regions = ["mars"]`)
	_, err := r.story(r.budget())
	if r.wantFault(err, report.ConfigInvalid, `regions is "mars"`, "Choose from: us, eu"); fault.From(err).Retriable {
		t.Error("it is retriable")
	}
}

func TestAPrivateImageIsPulledWithASecretThatStaysOutside(t *testing.T) {
	password := []string{"REGISTRY_USERNAME", "REGISTRY_PASSWORD"}
	for _, c := range []struct {
		image string
		keys  []string
		want  pb.RegistryAuthType
	}{
		{"registry.test/app:1", password, pb.RegistryAuthType_REGISTRY_AUTH_TYPE_STATIC_CREDS},
		{"1.dkr.ecr.eu-west-1.amazonaws.com/app", []string{"AWS_ROLE_ARN", "AWS_REGION"}, pb.RegistryAuthType_REGISTRY_AUTH_TYPE_AWS},
		{"us-docker.pkg.dev/p/app", []string{"SERVICE_ACCOUNT_JSON"}, pb.RegistryAuthType_REGISTRY_AUTH_TYPE_GCP},
		{"gcr.io/p/app", password, pb.RegistryAuthType_REGISTRY_AUTH_TYPE_STATIC_CREDS},
	} {
		t.Run(c.image, func(t *testing.T) {
			r := sandboxRig(t, `image_secret = "pull"`, fmt.Sprintf("image = %q", c.image))
			r.wantOutcome(r.doctor(r.budget(), r.open())["image_secret"], report.Fail, "no such Secret")
			r.service.Hold(modaltest.Holdings{Secrets: map[string][]string{"pull": {"OTHER"}}})
			r.wantOutcome(r.doctor(r.budget(), r.open())["image_secret"], report.Fail, c.keys[0])
			r.service.Hold(modaltest.Holdings{Secrets: map[string][]string{"pull": c.keys}})
			r.closeClean(r.started())

			pulled := r.service.Calls("ImageGetOrCreate")[0].Request.(*pb.ImageGetOrCreateRequest).GetImage()
			if login := pulled.GetImageRegistryConfig(); login.GetSecretId() != "st-pull" || login.GetRegistryAuthType() != c.want {
				t.Errorf("got %v", pulled)
			}
			if request := r.service.Sandboxes()[0].Request; strings.Contains(request.String(), "st-pull") || len(pulled.GetSecretIds()) > 0 {
				t.Errorf("the Secret is in %v or %v", request, pulled)
			}
		})
	}
}

func TestAGPUThatModalRefusesIsTheTargetsFault(t *testing.T) {
	r := newRig(t, `gpu = "B300"`)
	r.service.Inject("SandboxCreate", modaltest.Fault{Code: codes.InvalidArgument, Message: "Unknown GPU type"})
	_, err := r.story(r.budget())
	r.wantFault(err, report.ConfigInvalid, `gpu is "B300"`, "Unknown GPU type")
}

func TestOnlyTheKeysThatAnImagesSecretLacksAreNamed(t *testing.T) {
	r := newRig(t, `image_secret = "pull"`, `image = "registry.test/app:1"`)
	r.service.Hold(modaltest.Holdings{Secrets: map[string][]string{"pull": {"REGISTRY_USERNAME"}}})
	r.wantOutcome(r.doctor(r.budget(), r.open())["image_secret"], report.Fail, "app:1: REGISTRY_PASSWORD")
}
