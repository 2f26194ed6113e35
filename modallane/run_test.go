//go:build unix

package modallane

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

type ran struct {
	lane.Exit
	stdout, stderr string
	err            error
}

// run also holds the lane to leaving nothing, even before Close.
func (r *rig) run(ctx context.Context, command lane.Command) ran {
	r.t.Helper()
	c := r.open()
	command.Timeout = cmp.Or(command.Timeout, sizeOf(r.target).lifetime)
	var stdout, stderr strings.Builder
	exit, err := c.Run(ctx, command, lane.Streams{Stdout: &stdout, Stderr: &stderr})
	r.wantRunning(0)
	r.closeClean(c)
	r.wantSoundCalls()
	return ran{exit, stdout.String(), stderr.String(), err}
}

func script(text string) []string { return []string{"sh", "-c", text} }

func TestArgumentsAndBytesPassAsTheyAre(t *testing.T) {
	r := sandboxRig(t)
	words := []string{"", "a b", "$(id)", "'\"", "*", "é\n"}
	got := r.run(r.budget(), lane.Command{Argv: append(script(`printf '[%s]' "$0" "$@"; printf '\377\0' >&2; exit 7`), words...)})
	if want := (ran{lane.Exit{Code: 7}, "[" + strings.Join(words, "][") + "]", "\xff\x00", nil}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestNothingIsUploadedUnasked(t *testing.T) {
	r := sandboxRig(t)
	got := r.run(r.budget(), lane.Command{Argv: script(`cat; test ! -e /workspace && test -z "$OUT"`)})
	if got != (ran{}) || len(r.service.Calls("TaskExecStdinWrite")) > 0 || len(r.service.Calls("TaskExecStart")) != 1 {
		t.Errorf("got %+v after %v", got, r.service.Calls())
	}
}

func TestAWorkspaceGoesThereAndBack(t *testing.T) {
	for tar, image := range map[string]string{"BusyBox tar": "alpine:3.21", "GNU tar": "debian:13"} {
		t.Run(tar, func(t *testing.T) {
			r := sandboxRig(t, "image = '"+image+"'")
			large := strings.Repeat(rand.Text(), 3*cloud.InputChunk/26)
			files := map[string]string{"edit": "a", "gone": "b", "large": large, "-odd\n\xff name": "c", "deep/" + strings.Repeat("n", 200): "d", "tool": "#!/bin/sh\necho made >made\n"}
			workspace, out := testenv.Plant(t, files), t.TempDir()
			if err := errors.Join(os.Chmod(filepath.Join(workspace, "tool"), 0o755), os.Symlink("/nowhere", filepath.Join(workspace, "link"))); err != nil {
				t.Fatal(err)
			}
			want := testenv.Tree(workspace)
			got := r.run(r.budget(), lane.Command{Workspace: workspace, Out: out,
				Argv: script(`pwd; ./tool; echo b >>edit; rm gone; ln edit twin; mkdir empty "$OUT/logs"; echo log >"$OUT/logs/1"; exit 3`)})
			if got != (ran{Exit: lane.Exit{Code: 3}, stdout: "/workspace\n"}) {
				t.Fatalf("got %+v", got)
			}
			delete(want, "gone")
			want["edit"], want["twin"], want["made"], want["empty"] = "ab\n", "ab\n", "made\n", "/"
			testenv.WantTree(t, workspace, want)
			testenv.WantTree(t, out, map[string]string{"logs": "/", "logs/1": "log\n"})
		})
	}
}

func TestWhatCannotComeBackLeavesTheCopyAlone(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		code   report.Code
		words  string
	}{
		"no folder": {"cd /; rm -r /workspace", report.BackendUnavailable, "could not fetch the workspace"},
	} {
		t.Run(name, func(t *testing.T) {
			r := sandboxRig(t)
			workspace := testenv.Plant(t, map[string]string{"a": "old"})
			got := r.run(r.budget(), lane.Command{Workspace: workspace, Argv: script("echo new >a; " + test.script)})
			r.wantFault(got.err, test.code, "the command exited with status 0, but", test.words)
			testenv.WantTree(t, workspace, map[string]string{"a": "old"})
		})
	}
}

// Each of a run's three processes is struck in turn: upload, command and fetch.
func TestAFaultDuringARunLeavesTheCopyAlone(t *testing.T) {
	modaltest.NeedSandboxes(t)
	t.Parallel()
	run, wait := subtestsAtOnce(t)
	defer wait()
	for spared, step := range []string{"upload the workspace", "run the command", "fetch the workspace"} {
		for _, kind := range []string{"error", "dead worker"} {
			run(step+"/"+kind, func(t *testing.T) {
				r := newRig(t)
				injected := modaltest.Fault{After: spared, Code: codes.Aborted}
				if kind == "dead worker" {
					injected = modaltest.Fault{After: spared, Acts: true, Hook: func() { r.service.Sandboxes()[0].End(pb.GenericResult_GENERIC_STATUS_INTERNAL_FAILURE) }}
				}
				r.service.Inject("TaskExecStart", injected)
				workspace := testenv.Plant(t, map[string]string{"a": "old"})
				r.wantFault(r.run(r.budget(), lane.Command{Workspace: workspace, Argv: script("echo new >a")}).err, report.BackendUnavailable, strings.TrimPrefix(step, "run "))
				testenv.WantTree(t, workspace, map[string]string{"a": "old"})
			})
		}
	}
}

func TestAStalledUploadEndsAndRunsNothing(t *testing.T) {
	r := sandboxRig(t)
	r.patience.transfer = 2 * time.Second
	r.service.Inject("TaskExecStdinWrite", modaltest.Fault{Stall: true})
	got := r.run(r.budget(), lane.Command{Workspace: testenv.Plant(t, map[string]string{"a": "a"}), Argv: []string{"true"}})
	if r.wantFault(got.err, report.BackendUnavailable, "upload the workspace"); len(r.service.Calls("TaskExecStart")) > 1 {
		t.Error("the command was started")
	}
}

func TestASecretReachesOnlyTheCommandsEnvironment(t *testing.T) {
	r := sandboxRig(t)
	value := rand.Text()
	got := r.run(r.budget(), lane.Command{Argv: []string{"env"}, Workspace: t.TempDir(), Secrets: []lane.Secret{{Name: "HF_TOKEN", Value: value}}})
	if !strings.Contains(got.stdout, "HF_TOKEN="+value+"\n") || strings.Contains(got.stdout, r.service.TokenSecret) {
		t.Errorf("got %+v", got)
	}
	for _, call := range r.service.Calls() {
		shown := prototext.Format(call.Request)
		if start, ok := call.Request.(*pb.TaskExecStartRequest); ok && slices.Contains(start.GetCommandArgs(), "env") {
			shown = strings.Join(start.GetCommandArgs(), " ")
		}
		if strings.Contains(shown, value) {
			t.Errorf("the secret is in %s: %s", call.Method, shown)
		}
	}
}

func TestOnlyGrantedDomainsOpenTheNetwork(t *testing.T) {
	for kind, hosts := range map[pb.NetworkAccess_NetworkAccessType][]string{pb.NetworkAccess_BLOCKED: nil, pb.NetworkAccess_ALLOWLIST: {"*.a.example", "b.example"}} {
		t.Run(kind.String(), func(t *testing.T) {
			r := sandboxRig(t)
			if got := r.run(r.budget(), lane.Command{Argv: []string{"true"}, AllowHosts: hosts}); got != (ran{}) {
				t.Fatalf("got %+v", got)
			}
			network := r.service.Sandboxes()[0].Request.GetDefinition().GetNetworkAccess()
			if network.GetNetworkAccessType() != kind || !slices.Equal(network.GetAllowedDomains(), hosts) || len(network.GetAllowedCidrs()) > 0 {
				t.Errorf("got %v", network)
			}
		})
	}
}

func TestWhatModalCannotEnforceIsRefusedUnbilled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	huge := testenv.Plant(t, map[string]string{"sparse": ""})
	if err := os.Truncate(filepath.Join(huge, "sparse"), 1<<30+1); err != nil {
		t.Fatal(err)
	}
	argv := []string{"true"}
	for words, command := range map[string]lane.Command{
		`"a.example:22"`:     {Argv: argv, AllowHosts: []string{"a.example:22"}},
		`"192.0.2.1"`:        {Argv: argv, AllowHosts: []string{"192.0.2.1"}},
		`"*"`:                {Argv: argv, AllowHosts: []string{"*"}},
		"lifetime=1h1m":      {Argv: argv, Timeout: time.Hour},
		"UTF-8 arguments":    {Argv: []string{"echo", "\xff"}},
		"64 KiB":             {Argv: []string{"echo", strings.Repeat("x", maxArgvBytes)}},
		"not with a dash":    {Argv: []string{"-a"}},
		"ID is Modal's own":  {Argv: argv, Secrets: []lane.Secret{{Name: idName, Value: "x"}}},
		"ANY is Modal's own": {Argv: argv, Secrets: []lane.Secret{{Name: "ANY", Value: r.service.TokenSecret}}},
		"command holds":      {Argv: []string{"echo", r.service.TokenSecret}},
		"not UTF-8 text":     {Argv: argv, Secrets: []lane.Secret{{Name: "ANY", Value: "\xff"}}},
		"more than 1 GiB":    {Argv: argv, Workspace: huge},
	} {
		r.wantFault(r.run(r.budget(), command).err, report.PolicyDenied, words)
	}
	if calls := r.service.Calls("ImageGetOrCreate", "SandboxCreateV2"); len(calls) > 0 {
		t.Errorf("sent %v", calls)
	}
}

// Modal shows a timeout as an error or as exit 137, so only our clock can tell one.
func TestATimeoutIsToldByOurOwnClock(t *testing.T) {
	for name, test := range map[string]struct {
		command lane.Command
		want    lane.Exit
	}{
		"too slow":  {lane.Command{Argv: []string{"sleep", "60"}, Timeout: 500 * time.Millisecond}, lane.Exit{Code: cloud.ExitKilled, Cause: lane.CauseTime}},
		"killed":    {lane.Command{Argv: script("kill -9 $$")}, lane.Exit{Code: cloud.ExitKilled}},
		"not found": {lane.Command{Argv: []string{"no-such-program"}}, lane.Exit{Code: 127}},
	} {
		t.Run(name, func(t *testing.T) {
			r := sandboxRig(t)
			if got := r.run(r.budget(), test.command); got.Exit != test.want || got.err != nil {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAShortCommandGetsAShortLifetime(t *testing.T) {
	r := sandboxRig(t, "lifetime = '24h'")
	r.run(r.budget(), lane.Command{Argv: []string{"true"}, Timeout: time.Minute})
	if got := r.service.Sandboxes()[0].Request.GetDefinition().GetTimeoutSecs(); got != 7*60 {
		t.Errorf("got %d seconds", got)
	}
}

func TestAnEndDuringTheCommandNamesItsLikelyCause(t *testing.T) {
	for status, words := range map[pb.GenericResult_GenericStatus]string{
		pb.GenericResult_GENERIC_STATUS_MEMORY_MANAGER_EVICTION: "its worker was short of memory",
		pb.GenericResult_GENERIC_STATUS_FAILURE:                 "memory=1024MiB",
	} {
		t.Run(status.String(), func(t *testing.T) {
			r := sandboxRig(t)
			r.service.Inject("TaskExecWait", modaltest.Fault{Hook: func() { r.service.Sandboxes()[0].End(status) }})
			r.wantFault(r.run(r.budget(), lane.Command{Argv: []string{"sleep", "60"}}).err, report.BackendUnavailable, "during the command", words)
		})
	}
}

func TestCancellingARunEndsItsSandbox(t *testing.T) {
	r := sandboxRig(t)
	ctx, cancel := context.WithCancel(r.budget())
	r.service.Inject("TaskExecWait", modaltest.Fault{Hook: cancel})
	if got := r.run(ctx, lane.Command{Argv: script("sleep 60 & sleep 60")}); !errors.Is(got.err, context.Canceled) {
		t.Errorf("got %+v", got)
	}
}

func TestAChildThatKeepsTheOutputOpenIsNotWaitedFor(t *testing.T) {
	r := sandboxRig(t)
	r.patience.drain = 200 * time.Millisecond
	if got := r.run(r.budget(), lane.Command{Argv: script("sleep 200 &")}); got.Exit != (lane.Exit{}) || got.err != nil || !strings.Contains(got.stderr, "output cut") {
		t.Errorf("got %+v", got)
	}
}
