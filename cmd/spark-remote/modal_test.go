//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// A cloud is a user with the Modal target "cloud", and a good token for the stand-in.
type cloud struct {
	*clitest.User
	t       *testing.T
	service *modaltest.Server
}

func newCloud(t *testing.T, settings ...string) cloud {
	t.Helper()
	modaltest.NeedSandboxes(t)
	t.Parallel()
	c := cloud{clitest.New(t), t, modaltest.Start(t)}
	c.Env = append(c.Env, c.service.Environ()...)
	c.Run("add", "cloud", "--backend", "modal").Exits(0)
	if len(settings) > 0 {
		c.Run(append([]string{"set", "cloud"}, settings...)...).Exits(0)
	}
	return c
}

func (c cloud) wantSandboxes(ever, running int) {
	c.t.Helper()
	if made, left := len(c.service.Sandboxes()), len(c.service.Running()); made != ever || left != running {
		c.t.Errorf("%d sandboxes were made and %d run, want %d and %d", made, left, ever, running)
	}
}

func (c cloud) leases() int {
	entries, _ := filepath.Glob(filepath.Join(c.Home, "state", "leases", "*.json"))
	return len(entries)
}

// wantNowhereOnDisk looks through all of the user's files.
func (c cloud) wantNowhereOnDisk(texts ...string) {
	c.t.Helper()
	filepath.WalkDir(c.UserHome, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		for _, text := range texts {
			if strings.Contains(string(data), text) {
				c.t.Errorf("%s holds %q", path, text)
			}
		}
		return nil
	})
}

// stalledAt starts a command, and returns once its call to the method hangs.
func (c cloud) stalledAt(method string, acts bool, args ...string) *clitest.Running {
	c.t.Helper()
	var arrived atomic.Bool
	c.service.Inject(method, modaltest.Fault{Acts: acts, Stall: true, Times: 1, Hook: func() { arrived.Store(true) }})
	running := c.Start(args...)
	testenv.Eventually(c.t, method+" is called", arrived.Load)
	return running
}

// modalStory is what the live test runs too, so it asks nothing of the stand-in.
func modalStory(t *testing.T, user *clitest.User) {
	t.Helper()
	user.Run("smoke", "cloud", "--json").Fails(3, report.DoctorStale)
	t.Log(user.Run("doctor", "cloud").Exits(0).Says("read-only", "accepted the token", "nothing was left behind"))
	user.Run("smoke", "cloud", "--dry-run").Exits(0).Says("dry-run", "costs at most $0.0037", "rates of")

	smoke := user.Run("smoke", "cloud", "--timeout", "2m", "--json")
	t.Log(smoke)
	if result := smoke.Exits(0).Result(); result.Cleanup != report.Confirmed || result.Facts.UID != "0" || result.Manifest.Privilege != "root" {
		t.Errorf("got %v", smoke)
	}
	for _, id := range []string{"network", "secrets", "privilege"} {
		if check := smoke.Check(id); check.Source != report.Target || check.Status == report.Fail || check.Status == report.Skip {
			t.Errorf("got %+v", check)
		}
	}

	workspace, out := filepath.Join(user.UserHome, "project"), filepath.Join(user.UserHome, "out")
	os.Mkdir(workspace, 0o755)
	for name, text := range map[string]string{"notes": "b\na\n", ".env": "TOKEN=stays-here"} {
		if err := os.WriteFile(filepath.Join(workspace, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	run := user.Run("run", "cloud", "--workspace", workspace, "--apply", "--out", out, "--json", "--shell", "--", `ls -A; sort notes >sorted; cp sorted /out/copy`)
	t.Log(run)
	sorted, _ := os.ReadFile(filepath.Join(workspace, "sorted"))
	copied, _ := os.ReadFile(filepath.Join(out, "copy"))
	if result := run.Exits(0).Result(); result.Run.Stdout != "notes\n" || result.Cleanup != report.Confirmed || string(sorted)+string(copied) != "a\nb\na\nb\n" {
		t.Errorf("got %q and %q from %v", sorted, copied, run)
	}

	user.Run("cleanup", "cloud").Exits(0).Says("nothing was left behind")
	user.Run("audit", "verify").Exits(0)
}

func TestModalStory(t *testing.T) {
	c := newCloud(t)
	modalStory(t, c.User)
	c.wantSandboxes(2, 0)
	c.wantNowhereOnDisk(c.service.TokenID, c.service.TokenSecret)
	if c.leases() != 0 {
		t.Error("a lease is left")
	}
}

func TestModalDoctorTellsCausesApart(t *testing.T) {
	c := newCloud(t)
	good := c.Env
	for _, test := range []struct {
		vars   []string
		status int
		code   report.Code
		words  string
	}{
		{[]string{"MODAL_TOKEN_ID=", "MODAL_TOKEN_SECRET="}, 1, report.CredentialsMissing, "no Modal token"},
		{[]string{"MODAL_TOKEN_ID="}, 1, report.CredentialsMissing, "half a Modal token"},
		{[]string{"MODAL_TOKEN_ID=ak-revoked"}, 1, report.AuthRejected, "from the environment"},
		{[]string{"MODAL_ENVIRONMENT=gone"}, 2, report.ConfigInvalid, "no environment"},
	} {
		c.Env = append(good[:len(good):len(good)], test.vars...)
		c.Run("doctor", "--json").Says(test.words, "Modal is optional").Omits(c.service.TokenSecret).Fails(test.status, test.code)
	}
	c.Env = good
	c.service.Inject("AuthTokenGet", modaltest.Fault{Code: codes.Unavailable})
	c.Run("doctor", "--json").Says("unreachable").Fails(1, report.BackendUnavailable)
	c.service.Inject("AuthTokenGet", modaltest.Fault{Stall: true})
	c.Run("doctor", "--json", "--timeout", "1s").Says("silent").Fails(1, report.BackendUnavailable)
	c.wantSandboxes(0, 0)
}

// The SDK reads each of these itself, and would act on it.
func TestModalIgnoresTheSDKsOtherSettings(t *testing.T) {
	c := newCloud(t)
	os.WriteFile(filepath.Join(c.UserHome, ".modal.toml"), fmt.Appendf(nil, "\ufeff[work]\r\ntoken_id = %q\r\ntoken_secret = %q\r\n", c.service.TokenID, c.service.TokenSecret), 0o600)
	c.Env = append(c.Env, "MODAL_TOKEN_ID=ak-other", "MODAL_TOKEN_SECRET=as-other", "MODAL_PROFILE=other", "MODAL_OAUTH_REFRESH_TOKEN=other", "MODAL_LOGLEVEL=DEBUG", "MODAL_SANDBOX_V2=0")
	c.Run("set", "cloud", "profile=work").Exits(0)
	if reply := c.Run("smoke", "--doctor").Exits(0).Says(`profile "work" of ~/.modal.toml`); reply.Stderr != "" {
		t.Errorf("got %v", reply)
	}
}

func TestModalTokenFromTheKeyring(t *testing.T) {
	c := newCloud(t)
	c.Env = append(append(c.Env, secrettest.Start(t).Env()...), "MODAL_TOKEN_ID=", "MODAL_TOKEN_SECRET=")
	c.storeSecret("MODAL_TOKEN_ID", c.service.TokenID)
	c.storeSecret("MODAL_TOKEN_SECRET", c.service.TokenSecret)
	c.Run("doctor").Exits(0).Says("from the keyring", "workspace "+modaltest.Workspace)
	c.wantNowhereOnDisk(c.service.TokenID, c.service.TokenSecret)
}

func (c cloud) storeSecret(name, value string) {
	c.t.Helper()
	c.Stdin = value + "\n"
	c.Run("secret", "set", name).Exits(0)
	c.Stdin = ""
}

func TestModalBadSettingsAreRefusedBeforeAnyCall(t *testing.T) {
	c := newCloud(t)
	for _, setting := range []string{"image=alpine\nRUN true", "image=alpine AS x", "lifetime=9s", "lifetime=25h", "lifetime=10.5s", "cpu=0", "environment=a/b"} {
		key, _, _ := strings.Cut(setting, "=")
		c.Run("add", "bad", "--backend", "modal", "--set", setting).Exits(2).Says(key)
	}
	c.Write("targets/cloud.toml", "version = 1\nbackend = 'modal'\nimage = \"alpine\\nRUN true\"\n")
	c.Run("smoke", "cloud", "--doctor", "--json").Fails(2, report.ConfigInvalid)
	if calls := c.service.Calls(); len(calls) > 0 {
		t.Errorf("sent %v", calls)
	}
}

func TestModalDoctorCoversOneAccountOnly(t *testing.T) {
	c := newCloud(t)
	c.Run("doctor").Exits(0)
	c.Env = append(c.Env, "MODAL_ENVIRONMENT=dev")
	c.Run("smoke", "--json").Says("identity").Fails(3, report.DoctorStale)
	c.wantSandboxes(0, 0)
}

func TestModalSmokeWarnsOfARoute(t *testing.T) {
	c := newCloud(t)
	c.service.Adopt(modaltest.Habits{LeaksNetwork: true})
	c.Run("smoke", "--doctor", "--json").Says("is Modal's word", `"status": "warn"`).Exits(0)
	c.wantSandboxes(1, 0)
}

func TestModalInterruptCleansUp(t *testing.T) {
	for method, acts := range map[string]bool{"SandboxCreateV2": true, "TaskExecStart": false} {
		t.Run(method, func(t *testing.T) {
			c := newCloud(t)
			running := c.stalledAt(method, acts, "smoke", "--doctor", "--json")
			if c.leases() != 1 {
				t.Error("there is a sandbox, and no lease")
			}
			running.Process.Signal(os.Interrupt)
			reply := running.Reply()
			if reply.Fails(130, report.Interrupted); reply.Result().Cleanup != report.Confirmed || c.leases() != 0 {
				t.Errorf("got %v", reply)
			}
			c.wantSandboxes(1, 0)
		})
	}
}

func TestModalCleanupTakesTheDeadAndSparesTheLive(t *testing.T) {
	c := newCloud(t)
	c.Run("doctor").Exits(0)
	killed := c.stalledAt("SandboxCreateV2", true, "smoke", "--timeout", "2m")
	killed.Process.Signal(syscall.SIGKILL)
	killed.Reply()
	live := c.stalledAt("TaskExecStart", false, "smoke", "--timeout", "2m")
	dead, alive := c.service.Sandboxes()[0].ID, c.service.Sandboxes()[1].ID

	stranger := clitest.New(t)
	stranger.Env = append(stranger.Env, c.service.Environ()...)
	stranger.Run("add", "cloud", "--backend", "modal").Exits(0)
	stranger.Run("cleanup").Exits(0).Says("nothing was left behind")
	c.Run("doctor").Exits(0).Says(dead, "s old)", "spark-remote cleanup cloud").Omits(alive)
	c.Run("cleanup", "--dry-run").Exits(0).Says(dead)
	c.wantSandboxes(2, 2)
	c.Run("cleanup").Exits(0).Says("removed " + dead).Omits(alive)
	c.wantSandboxes(2, 1)

	live.Process.Signal(os.Interrupt)
	live.Reply().Exits(130)
	if c.wantSandboxes(2, 0); c.leases() != 0 {
		t.Error("a lease is left")
	}
}

func TestModalSaysWhenCleanupIsUnconfirmed(t *testing.T) {
	c := newCloud(t)
	c.service.Inject("SandboxTerminateV2", modaltest.Fault{Code: codes.Internal})
	reply := c.Run("smoke", "--doctor", "--json")
	if reply.Fails(1, report.CleanupUnconfirmed); reply.Result().Cleanup != report.Unconfirmed || c.leases() != 1 {
		t.Errorf("got %v", reply)
	}
	c.Run("cleanup", "--json").Fails(1, report.CleanupUnconfirmed)
	c.service.Inject("SandboxTerminateV2", modaltest.Fault{})
	c.Run("cleanup").Exits(0)
	if c.wantSandboxes(1, 0); c.leases() != 0 {
		t.Error("a lease is left")
	}
}
