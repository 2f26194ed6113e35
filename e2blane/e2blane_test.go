//go:build unix

package e2blane

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/e2btest"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A rig is the lane with its own variables, so it can reach only its stand-in.
type rig struct {
	*e2bLane
	t       *testing.T
	service *e2btest.Server
	target  targets.Target
	vars    map[string]string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, service: e2btest.Start(t), vars: map[string]string{}}
	r.target, _ = targets.Parse("cloud.toml", []byte("version = 1\nbackend = 'e2b'\n"))
	for _, variable := range r.service.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		r.vars[name] = value
	}
	r.e2bLane = &e2bLane{env: lanetest.Env(), getenv: func(name string) string { return r.vars[name] }, settle: 2 * time.Second}
	return r
}

func (r *rig) tryOpen(ctx context.Context) (lane.Conn, error) {
	return r.Open(ctx, lane.Spec{Target: r.target, RunID: state.NewID()})
}

func (r *rig) open() *conn {
	r.t.Helper()
	opened, err := r.tryOpen(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return opened.(*conn)
}

// run returns the errors of the run and of the close.
func (r *rig) run(argv ...string) (runErr, closeErr error) {
	c := r.open()
	exit, err := c.Run(r.t.Context(), lane.Command{Argv: argv, Timeout: time.Minute}, lane.Streams{Stdout: io.Discard, Stderr: io.Discard})
	if err == nil && exit != (lane.Exit{}) {
		r.t.Errorf("it ended with %+v", exit)
	}
	return err, c.Close(r.t.Context())
}

func (r *rig) wantFault(err error, code report.Code, words string) {
	r.t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), r.service.Key) {
		r.t.Errorf("got %v, want %s and %q", err, code, words)
	}
}

func (r *rig) wantRunning(count int) {
	r.t.Helper()
	if got := len(r.service.Running()); got != count {
		r.t.Errorf("%d sandboxes are running, want %d", got, count)
	}
}

func TestSharedSuite(t *testing.T) {
	r := newRig(t)
	handle := lane.Seal(targets.E2B, func(lane.Env) lane.Lane { return r.e2bLane })
	lanetest.Run(t, handle, r.env, r.target)
	lanetest.RunCommands(t, handle, r.env, r.target)
	r.wantRunning(0)
}

func TestE2BsOwnSDKWorksAgainstTheStandIn(t *testing.T) {
	node, sdk := testenv.Need(t, "node", "nodejs"), os.Getenv("E2B_SDK")
	if sdk == "" {
		testenv.Skip(t, "needs E2B_SDK, the folder of the npm package e2b")
	}
	r := newRig(t)
	command := exec.Command(node, "testdata/sdk.mjs", sdk+"/dist/index.mjs")
	command.Env = r.service.Environ()
	const want = "internet false public false\n0 hello err\nexit 3\npiped\nlisted 3\nkilled twice false\n"
	if out, err := command.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), want) {
		t.Errorf("%v: %s", err, out)
	}
	r.wantRunning(0)
}

func TestEachFailureHasItsName(t *testing.T) {
	r := newRig(t)
	for words, outage := range testenv.Outages() {
		r.service.Inject("GET /v2/sandboxes", outage)
		patience := time.Minute
		if words == "silent" {
			patience = 200 * time.Millisecond
		}
		ctx, cancel := lane.WithBudget(t.Context(), patience)
		_, err := r.tryOpen(ctx)
		cancel()
		r.wantFault(err, report.BackendUnavailable, words)
	}
	var calls atomic.Int32
	r.service.Inject("GET /v2/sandboxes", func(w http.ResponseWriter, req *http.Request, serve http.HandlerFunc) {
		if calls.Add(1) == 1 {
			testenv.Answering(429, "{}", "Retry-After", "0")(w, req, serve)
		} else {
			serve(w, req)
		}
	})
	r.open()
	for _, c := range []struct {
		name, value string
		code        report.Code
		words       string
	}{
		{keyName, "", report.CredentialsMissing, keyName},
		{keyName, "e2b_revoked", report.AuthRejected, "wrong or revoked"},
		{keyName, "e2b_a b", report.ConfigInvalid, "a space"},
		{"E2B_SANDBOX_URL", "ftp://127.0.0.1:1", report.ConfigInvalid, "HTTPS"},
		{"E2B_DOMAIN", "a/b", report.ConfigInvalid, "domain name"},
	} {
		r.vars[c.name] = c.value
		_, err := r.tryOpen(t.Context())
		r.wantFault(err, c.code, c.words)
	}
}

func TestASandboxThatIsNotAsAskedIsKilledUnused(t *testing.T) {
	r := newRig(t)
	for words, alter := range map[string]func(*e2btest.Info){
		"outbound traffic is off": func(i *e2btest.Info) { i.AllowInternetAccess = nil },
		"its outbound":            func(i *e2btest.Info) { i.Network.AllowOut = []string{"example.test"} },
		"closed to the public":    func(i *e2btest.Info) { i.Network.AllowPublicTraffic = new(true) },
		"no access token":         func(i *e2btest.Info) { i.EnvdAccessToken = "" },
		"ends at its lifetime":    func(i *e2btest.Info) { i.EndAt = i.EndAt.Add(time.Hour) },
		"lacks the labels":        func(i *e2btest.Info) { i.Metadata = nil },
		"ceiling on cost":         func(i *e2btest.Info) { i.CPUCount = 64 },
		"0.5.2":                   func(i *e2btest.Info) { i.EnvdVersion = "0.4.9" },
	} {
		r.service.Adopt(e2btest.Habits{Alters: alter})
		err, _ := r.run("true")
		r.wantFault(err, report.BackendUnavailable, words)
	}
	r.wantRunning(0)
	for _, sandbox := range r.service.Sandboxes() {
		if sandbox.Processes() > 0 {
			t.Error("something ran in it")
		}
	}
}

func TestNothingBilledIsForgotten(t *testing.T) {
	r := newRig(t)
	r.service.Adopt(e2btest.Habits{IgnoresKey: true})
	r.service.Inject("POST /v2/sandboxes", testenv.LosingTheReply)
	runErr, closeErr := r.run("true")
	if runErr == nil || closeErr != nil || len(r.service.Sandboxes()) != 1 {
		t.Errorf("after a lost reply: %v, %v, and %d were made", runErr, closeErr, len(r.service.Sandboxes()))
	}
	r.wantRunning(0)

	r.service.Inject("POST /v2/sandboxes", testenv.Answering(201, `{"sandboxID": "../admin"}`))
	_, closeErr = r.run("true")
	r.wantFault(closeErr, report.CleanupUnconfirmed, "no clear answer")

	r.service.Inject("POST /v2/sandboxes", testenv.Answering(429, `{"message": "20 at once"}`))
	if runErr, closeErr = r.run("true"); closeErr != nil || fault.From(runErr).Next.Command != "spark-remote cleanup cloud" {
		t.Errorf("at the limit: %v, %v", runErr, closeErr)
	}

	// An older server has only the call that must be told to secure a sandbox.
	r.service.Inject("POST /v2/sandboxes", testenv.Answering(405, ""))
	r.service.Adopt(e2btest.Habits{IgnoresKill: true})
	if runErr, closeErr = r.run("true"); runErr != nil {
		t.Error(runErr)
	}
	r.wantFault(closeErr, report.CleanupUnconfirmed, "after its kill")
}

func TestAStreamWithNoExitIsAnUnknownOutcome(t *testing.T) {
	r := newRig(t)
	for _, stream := range []string{"", "\x02\x00\x00\x00\x02{}", "\x00\xff\xff\xff\xff", "\x00\x00\x00\x00\x01x"} {
		r.service.Inject("POST /process.Process/Start", testenv.Answering(200, stream))
		err, _ := r.run("true")
		r.wantFault(err, report.BackendUnavailable, "outcome is unknown")
	}
	r.wantRunning(0)
}

func TestABackgroundChildDoesNotHoldTheRunAndTheKeyStaysOut(t *testing.T) {
	r := newRig(t)
	if err, _ := r.run("sh", "-c", "sleep 600 & exit 0"); err != nil {
		t.Error(err)
	}
	err, _ := r.run("echo", r.service.Key)
	r.wantFault(err, report.PolicyDenied, "own key")
}

// script runs a shell in a workspace, and returns what it printed.
func (r *rig) script(workspace, text string) string {
	r.t.Helper()
	var out strings.Builder
	c := r.open()
	command := lane.Command{Argv: []string{"sh", "-c", text}, Workspace: workspace, Timeout: 20 * time.Second}
	exit, err := c.Run(r.t.Context(), command, lane.Streams{Stdout: &out, Stderr: &out})
	if err := errors.Join(err, c.Close(r.t.Context())); err != nil || exit != (lane.Exit{}) {
		r.t.Errorf("it ended with %+v, %v: %s", exit, err, &out)
	}
	return out.String()
}

func TestACommandCanCatchAnInterrupt(t *testing.T) {
	const text = `trap 'echo int' INT; trap 'echo quit' QUIT; kill -INT $$; kill -QUIT $$`
	if got := newRig(t).script("", text); got != "int\nquit\n" {
		t.Errorf("got %q", got)
	}
}

func TestRootsChildDoesNotHoldTheRun(t *testing.T) {
	const text = `id -u; mkfifo up; sudo sh -c 'id -u >up; exec sleep 600' & cat up; kill -0 $! 2>/dev/null || echo beyond`
	if got := newRig(t).script("", text); got != "1000\n0\nbeyond\n" {
		t.Errorf("got %q", got)
	}
}

func TestRootsPrivateFileComesBack(t *testing.T) {
	workspace := t.TempDir()
	const text = `echo mine >mine; sudo sh -c 'umask 077; echo roots >roots'; cat roots 2>/dev/null || echo closed`
	if got := newRig(t).script(workspace, text); got != "closed\n" {
		t.Errorf("got %q", got)
	}
	testenv.WantTree(t, workspace, map[string]string{"mine": "mine\n", "roots": "roots\n"})
}

func TestABlockedTeamIsNotABadKey(t *testing.T) {
	r := newRig(t)
	r.service.Inject("POST /v2/sandboxes", testenv.Answering(403, `{"code": 403, "message": "team is blocked: unpaid template builds"}`))
	runErr, closeErr := r.run("true")
	r.wantFault(runErr, report.AccountUnavailable, "blocked its team")
	if fault.From(runErr).Retriable || closeErr != nil {
		t.Errorf("got %+v and %v", runErr, closeErr)
	}
}

func TestSweepReadsEveryPageAndTakesOnlyOurs(t *testing.T) {
	r := newRig(t)
	r.service.Adopt(e2btest.Habits{IgnoresFilter: true})
	start := func(c *conn) *conn {
		if err := c.Start(t.Context(), time.Minute, nil); err != nil {
			t.Fatal(err)
		}
		return c
	}
	beside := *r
	beside.e2bLane = &e2bLane{env: lanetest.Env(), getenv: r.getenv}
	stranger := start(beside.open())
	for range 5 {
		start(r.open())
	}
	c := r.open()
	found, err := c.Leftovers(t.Context())
	for _, leftover := range found {
		err = errors.Join(err, c.Sweep(t.Context(), leftover))
	}
	if len(found) != 5 || err != nil {
		t.Errorf("found %d: %v", len(found), err)
	}
	r.wantFault(c.Sweep(t.Context(), lane.Leftover{ID: stranger.agent.sandboxID, RunID: stranger.runID}), report.CleanupUnconfirmed, "left alone")
	r.wantRunning(1)
}
