//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/report"
)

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
	c := rig.NewCloud(t)
	modalStory(t, c.User)
	c.WantSandboxes(2, 0)
	c.WantNowhereOnDisk(c.Service.TokenID, c.Service.TokenSecret)
	if c.Leases() != 0 {
		t.Error("a lease is left")
	}
}

func TestModalDoctorTellsCausesApart(t *testing.T) {
	c := rig.NewCloud(t)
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
		c.Run("doctor", "--json").Says(test.words, "Modal is optional").Omits(c.Service.TokenSecret).Fails(test.status, test.code)
	}
	c.Env = good
	c.Service.Inject("AuthTokenGet", modaltest.Fault{Code: codes.Unavailable})
	c.Run("doctor", "--json").Says("unreachable").Fails(1, report.BackendUnavailable)
	c.Service.Inject("AuthTokenGet", modaltest.Fault{Stall: true})
	c.Run("doctor", "--json", "--timeout", "1s").Says("silent").Fails(1, report.BackendUnavailable)
	c.WantSandboxes(0, 0)
}

// The SDK reads each of these itself, and would act on it.
func TestModalIgnoresTheSDKsOtherSettings(t *testing.T) {
	c := rig.NewCloud(t)
	os.WriteFile(filepath.Join(c.UserHome, ".modal.toml"), fmt.Appendf(nil, "\ufeff[work]\r\ntoken_id = %q\r\ntoken_secret = %q\r\n", c.Service.TokenID, c.Service.TokenSecret), 0o600)
	c.Env = append(c.Env, "MODAL_TOKEN_ID=ak-other", "MODAL_TOKEN_SECRET=as-other", "MODAL_PROFILE=other", "MODAL_OAUTH_REFRESH_TOKEN=other", "MODAL_LOGLEVEL=DEBUG", "MODAL_SANDBOX_V2=0")
	c.Run("set", "cloud", "profile=work").Exits(0)
	if reply := c.Run("smoke", "--doctor").Exits(0).Says(`profile "work" of ~/.modal.toml`); reply.Stderr != "" {
		t.Errorf("got %v", reply)
	}
}

func TestModalTokenFromTheKeyring(t *testing.T) {
	c := rig.NewCloud(t)
	c.Env = append(append(c.Env, secrettest.Start(t).Env()...), "MODAL_TOKEN_ID=", "MODAL_TOKEN_SECRET=")
	c.StoreSecret("MODAL_TOKEN_ID", c.Service.TokenID)
	c.StoreSecret("MODAL_TOKEN_SECRET", c.Service.TokenSecret)
	c.Run("doctor").Exits(0).Says("from the keyring", "workspace "+modaltest.Workspace)
	c.WantNowhereOnDisk(c.Service.TokenID, c.Service.TokenSecret)
}

func TestModalBadSettingsAreRefusedBeforeAnyCall(t *testing.T) {
	c := rig.NewCloud(t)
	for _, setting := range []string{"image=alpine\nRUN true", "image=alpine AS x", "lifetime=9s", "lifetime=25h", "lifetime=10.5s", "cpu=0", "environment=a/b"} {
		key, _, _ := strings.Cut(setting, "=")
		c.Run("add", "bad", "--backend", "modal", "--set", setting).Exits(2).Says(key)
	}
	c.Write("targets/cloud.toml", "version = 1\nbackend = 'modal'\nimage = \"alpine\\nRUN true\"\n")
	c.Run("smoke", "cloud", "--doctor", "--json").Fails(2, report.ConfigInvalid)
	if calls := c.Service.Calls(); len(calls) > 0 {
		t.Errorf("sent %v", calls)
	}
}

func TestModalDoctorCoversOneAccountOnly(t *testing.T) {
	c := rig.NewCloud(t)
	c.Run("doctor").Exits(0)
	c.Env = append(c.Env, "MODAL_ENVIRONMENT=dev")
	c.Run("smoke", "--json").Says("identity").Fails(3, report.DoctorStale)
	c.WantSandboxes(0, 0)
}

func TestModalSmokeWarnsOfARoute(t *testing.T) {
	c := rig.NewCloud(t)
	c.Service.Adopt(modaltest.Habits{LeaksNetwork: true})
	c.Run("smoke", "--doctor", "--json").Says("is Modal's word", `"status": "warn"`).Exits(0)
	c.WantSandboxes(1, 0)
}

func TestModalInterruptCleansUp(t *testing.T) {
	for method, acts := range map[string]bool{"SandboxCreateV2": true, "TaskExecStart": false} {
		t.Run(method, func(t *testing.T) {
			c := rig.NewCloud(t)
			running := c.StalledAt(method, acts, "smoke", "--doctor", "--json")
			if c.Leases() != 1 {
				t.Error("there is a sandbox, and no lease")
			}
			running.Process.Signal(os.Interrupt)
			reply := running.Reply()
			if reply.Fails(130, report.Interrupted); reply.Result().Cleanup != report.Confirmed || c.Leases() != 0 {
				t.Errorf("got %v", reply)
			}
			c.WantSandboxes(1, 0)
		})
	}
}

func TestModalCleanupTakesTheDeadAndSparesTheLive(t *testing.T) {
	c := rig.NewCloud(t)
	c.Run("doctor").Exits(0)
	killed := c.StalledAt("SandboxCreateV2", true, "smoke", "--timeout", "2m")
	killed.Process.Signal(syscall.SIGKILL)
	killed.Reply()
	live := c.StalledAt("TaskExecStart", false, "smoke", "--timeout", "2m")
	dead, alive := c.Service.Sandboxes()[0].ID, c.Service.Sandboxes()[1].ID

	stranger := clitest.New(t)
	stranger.Env = append(stranger.Env, c.Service.Environ()...)
	stranger.Run("add", "cloud", "--backend", "modal").Exits(0)
	stranger.Run("cleanup").Exits(0).Says("nothing was left behind")
	c.Run("doctor").Exits(0).Says("dead runs left "+dead, "s old)", "spark-remote cleanup cloud", "2 billed now").Omits("left "+alive, ", "+alive)
	c.Run("cleanup", "--dry-run").Exits(0).Says(dead)
	c.WantSandboxes(2, 2)
	c.Run("cleanup").Exits(0).Says("removed " + dead).Omits(alive)
	c.WantSandboxes(2, 1)

	live.Process.Signal(os.Interrupt)
	live.Reply().Exits(130)
	if c.WantSandboxes(2, 0); c.Leases() != 0 {
		t.Error("a lease is left")
	}
}

func TestModalSaysWhenCleanupIsUnconfirmed(t *testing.T) {
	c := rig.NewCloud(t)
	c.Service.Inject("SandboxTerminateV2", modaltest.Fault{Code: codes.Internal})
	reply := c.Run("smoke", "--doctor", "--json")
	if reply.Fails(1, report.CleanupUnconfirmed); reply.Result().Cleanup != report.Unconfirmed || c.Leases() != 1 {
		t.Errorf("got %v", reply)
	}
	c.Run("cleanup", "--json").Fails(1, report.CleanupUnconfirmed)
	c.Service.Inject("SandboxTerminateV2", modaltest.Fault{})
	c.Run("cleanup").Exits(0)
	if c.WantSandboxes(1, 0); c.Leases() != 0 {
		t.Error("a lease is left")
	}
}
