//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func shopHoldings(keys ...string) modaltest.Holdings {
	return modaltest.Holdings{
		Secrets: map[string][]string{"db": keys}, Volumes: []string{"models"}, Dicts: []string{"cache"}, Queues: map[string]int{"jobs": 7},
		Apps: map[string]modaltest.App{"shop": {Functions: map[string]modaltest.Function{
			"web": {Backlog: 2, Runners: 1}, "Model.*": {Methods: []string{"predict"}},
			"broken": {History: []modaltest.Event{{Started: 9, Errored: 9}}},
		}}},
	}
}

func declare(u *clitest.User, text string) {
	u.Write("targets/cloud.toml", u.Read("targets/cloud.toml")+text)
}

func TestModalObjectsWorkWithProfilesWaiversHistoryAndMetrics(t *testing.T) {
	c := rig.NewCloud(t)
	c.Write("profiles/shop.toml", `version = 1
[[check]]
secret = "db"
keys = ["URL", "PASSWORD"]
[[check]]
queue = "jobs"
[[check]]
function = "shop/broken"
[[check]]
file = "/bin/sh"
[[waive]]
check = "function:shop/broken"
until = "2999-01-01"
reason = "being mended"
`)
	c.Run("set", "cloud", "use=shop").Exits(0)
	c.Service.Hold(shopHoldings("URL"))
	c.Run("doctor", "cloud").Exits(1).Says("it lacks PASSWORD", "modal secret list --env main")
	c.Service.Hold(shopHoldings("URL", "PASSWORD"))
	metrics := filepath.Join(c.UserHome, "cloud.prom")
	c.Run("doctor", "cloud", "--report", "prometheus="+metrics).Exits(0).Says("being mended", "failing to start")
	if text, _ := os.ReadFile(metrics); !strings.Contains(string(text), `spark_remote_queue_items{`) {
		t.Errorf("the metrics are %s", text)
	}
	c.Run("history", "cloud").Exits(0).Says("secret:db")
	c.WantSandboxes(0, 0)

	smoke := c.Run("smoke", "cloud", "--doctor", "--json").Exits(0)
	if smoke.Check("secret:db").Status != report.Pass || smoke.Check("file:/bin/sh").Status != report.Pass ||
		strings.Count(smoke.Stdout, "being mended") != 1 {
		t.Errorf("got %v", smoke)
	}
	c.Run("add", "box", "--backend", "local", "--set", "use=shop").Exits(2).Says("only a modal target")
}

func TestADeclaredCheckNeverHidesOneOfModalsOwn(t *testing.T) {
	c := rig.NewCloud(t)
	declare(c.User, "[[check]]\napp = 'shop'\nname = 'running'\n")
	if reply := c.Run("doctor", "cloud", "--json").Exits(1); reply.Check("running").Declared || !reply.Check("declared:running").Declared {
		t.Errorf("got %v", reply)
	}
}

func TestModalsRefusalToLookIsFinal(t *testing.T) {
	c := rig.NewCloud(t)
	declare(c.User, "[[check]]\nvolume = 'old'\nabsent = true\n")
	c.Service.Inject("VolumeGetOrCreate", modaltest.Fault{Code: codes.PermissionDenied})
	if c.Run("doctor", "cloud", "--json").Says("not allowed").Fails(1, report.CheckFailed).Retriable {
		t.Error("it is retriable")
	}
}

func TestModalsSpendLimitFailsTheDoctor(t *testing.T) {
	c := rig.NewCloud(t)
	c.Service.SetAccount(modaltest.Account{Spent: 30, SpendLimit: 30})
	if failure := c.Run("doctor", "cloud", "--json").Says("spend limit is reached").Fails(1, report.CheckFailed); failure.Retriable || !failure.NeedsHuman {
		t.Errorf("got %+v", failure)
	}
}

func TestWhatIsLearnedFromModalPasses(t *testing.T) {
	c := rig.NewCloud(t)
	held := shopHoldings("URL")
	held.Secrets["prod_aws_2024"] = nil
	c.Service.Hold(held)
	learned := c.Run("learn", "cloud").Exits(0).Says(`secret = "prod_aws_2024"`, `keys = ["URL"]`, `volume = "models"`, `dict = "cache"`,
		`queue = "jobs"`, `app = "shop"`, `function = "shop/web"`, `function = "shop/Model"`, "shop/broken was left out").Omits(`function = "shop/broken"`)
	c.Write("profiles/shop.toml", learned.Stdout)
	c.Run("set", "cloud", "use=shop").Exits(0)
	c.Run("doctor", "cloud", "--strict").Exits(0)
	c.Service.Inject("DictList", modaltest.Fault{Code: codes.PermissionDenied})
	c.Run("learn", "cloud").Exits(1).Says("dicts could not be listed")
	c.WantSandboxes(0, 0)
}

// gpuStory is what the live test runs too, so it asks nothing of the stand-in.
func gpuStory(t *testing.T, user *clitest.User) clitest.Reply {
	t.Helper()
	user.Run("set", "cloud", "gpu=T4", "regions=us").Exits(0)
	smoke := user.Run("smoke", "cloud", "--doctor", "--timeout", "2m", "--json").Exits(0).Says("1 × T4", "1.5 times the price")
	if result := smoke.Result(); smoke.Check("gpu").Status != report.Pass || len(result.Facts.GPUs) != 1 || result.Facts.UID != "0" || result.Cleanup != report.Confirmed {
		t.Errorf("got %v", smoke)
	}
	user.Run("run", "cloud", "--timeout", "1m", "--env", "WORD=T4", "--shell", "--",
		`nvidia-smi --query-gpu=name,memory.total --format=csv | grep "$WORD"`).Exits(0)
	return smoke
}

func TestModalGPUStory(t *testing.T) {
	c := rig.NewCloud(t)
	gpuStory(t, c.User)
	c.WantSandboxes(2, 0)
	c.Run("set", "cloud", "gpu=V100").Exits(2).Says("T4, L4")
}

func TestACeilingAboveADollarNeedsAPerson(t *testing.T) {
	c := rig.NewCloud(t, "gpu=H100:8")
	key := sshtest.New(t).NewKey("ed25519", "")
	c.Write("policy.toml", fmt.Sprintf("version = 1\n[run]\napprovers = [%q]\n", key.Public()))
	c.Run("doctor", "cloud").Exits(0)
	refusal := c.Run("smoke", "cloud", "--json").Says("over $1").Fails(3, report.ApprovalRequired)
	request := strings.TrimPrefix(refusal.Next.Command, "spark-remote approve ")
	c.Run("run", "cloud", "--json", "--", "true").Fails(126, report.ApprovalRequired)
	c.Run("probe", "run", "isolation", "cloud").Exits(3)
	c.WantSandboxes(0, 0)

	c.AtTerminal("approve", request, "-i", string(key)).Answer(approvalPrompt, "yes\n").Reply().Exits(0)
	c.Run("smoke", "cloud").Exits(0)
	c.Run("smoke", "cloud", "--json").Fails(3, report.ApprovalRequired)
	c.WantSandboxes(1, 0)
}

func TestAQueuedGPUSandboxIsEndedOrHasALease(t *testing.T) {
	c := rig.NewCloud(t, "gpu=T4")
	c.Service.Adopt(modaltest.Habits{Queues: true})
	c.Run("doctor", "cloud").Exits(0)
	interrupted := c.StalledAt("SandboxGetTaskId", false, "smoke", "cloud")
	interrupted.Process.Signal(syscall.SIGINT)
	interrupted.Reply().Exits(130)
	c.WantSandboxes(1, 0)

	killed := c.StalledAt("SandboxGetTaskId", false, "smoke", "cloud")
	killed.Process.Kill()
	killed.Wait()
	if c.Leases() != 1 {
		t.Errorf("%d leases", c.Leases())
	}
	c.Run("doctor", "cloud").Says("dead runs left")
	c.Run("cleanup", "cloud").Exits(0)
	c.WantSandboxes(2, 0)
}

func TestAGPUSandboxThatIsMeantToLastCanBeWaived(t *testing.T) {
	c := rig.NewCloud(t)
	held := shopHoldings()
	held.Tasks = []modaltest.Task{{App: "shop", SandboxID: "sb-1", GPU: "H100", Age: 30 * time.Hour}}
	c.Service.Hold(held)
	c.Run("doctor", "cloud", "--strict").Exits(1).Says("may have been forgotten")
	declare(c.User, "[[waive]]\ncheck = 'running'\nuntil = '2999-01-01'\nreason = 'training'\n")
	c.Run("doctor", "cloud", "--strict").Exits(0)
}

func TestACostlySmokeAsksAtATerminal(t *testing.T) {
	c := rig.NewCloud(t, "gpu=H100:8")
	c.AtTerminal("smoke", "cloud", "--doctor").Answer(approvalPrompt, "no\n").Reply().Exits(3)
	c.WantSandboxes(0, 0)
	c.AtTerminal("smoke", "cloud", "--doctor").Answer(approvalPrompt, "yes\n").Reply().Exits(0)
	c.WantSandboxes(1, 0)
}

func TestASecretsNameIsNotTakenForItsValue(t *testing.T) {
	c := rig.NewCloud(t)
	declare(c.User, "[[check]]\nsecret = 'prod_aws_2024'\n")
	c.Run("doctor", "cloud", "--json").Exits(1).Check("secret:prod_aws_2024")
	c.Service.Hold(modaltest.Holdings{Secrets: map[string][]string{"prod_aws_2024": nil}})
	c.Run("doctor", "cloud").Exits(0).Says("secret:prod_aws_2024")
	c.Run("history", "cloud").Exits(0).Says("secret:prod_aws_2024")
	c.Run("show", "cloud").Exits(0).Says("secret:prod_aws_2024")
}

func TestModalSecretsAreShownByNameAndValuesAreNot(t *testing.T) {
	c := rig.NewCloud(t, "image=registry.test/app:1", "image_secret=ghcr-login")
	token := "ghp_" + strings.Repeat("a1B2c3", 6)
	c.Write("profiles/shop.toml", "version = 1\n[[check]]\nsecret = 'prod-db-2024'\nkeys = ['URL']\n")
	c.Run("set", "cloud", "use=shop").Exits(0)
	c.Run("show", "cloud").Exits(0).Says(`image_secret = "ghcr-login"`, `secret = "prod-db-2024", keys`).Omits("REDACTED")
	c.Run("profile", "show", "shop").Exits(0).Says("secret = 'prod-db-2024'\n")
	c.Run("profile", "list").Exits(0).Omits("does not apply")

	declare(c.User, "# secret = 'x9Kq2mZp7w'\n[[check]]\nsecret = '"+token+"'\n")
	c.Run("show", "cloud").Exits(0).Says("ghcr-login").Omits("x9Kq2mZp7w", token)
}
