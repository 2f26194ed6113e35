//go:build linux

package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/report"
)

// A survey asks an account about what we assume of Modal, and keeps a line for each assumption.
// The live test prints them. TestTheStandInKeepsWhatWeAssume runs the same steps.
type survey struct {
	t     *testing.T
	user  *clitest.User
	lines []string
}

func (s *survey) settle(assumption string, holds bool, evidence string) {
	word := "HOLDS"
	if !holds {
		word = "WRONG"
	}
	s.lines = append(s.lines, fmt.Sprintf("%s  %s: %s", word, assumption, evidence))
}

func (s *survey) open(assumption, needs string) {
	s.lines = append(s.lines, fmt.Sprintf("OPEN   %s: it needs %s", assumption, needs))
}

// expect settles an assumption by one check of a reply.
func (s *survey) expect(assumption string, reply clitest.Reply, id, words string) {
	for _, check := range reply.Result().Checks {
		if check.ID == id {
			s.settle(assumption, strings.Contains(check.Summary, words), check.Summary)
			return
		}
	}
	s.settle(assumption, false, fmt.Sprint(reply.Result().Error))
}

// doctor has a target of its own, with these checks.
func (s *survey) doctor(checks string) clitest.Reply {
	s.user.Write("targets/survey.toml", "version = 1\nbackend = 'modal'\n"+checks)
	return s.user.Run("doctor", "survey", "--json")
}

func (s *survey) account() {
	reply := s.doctor("")
	s.expect("the list of environments has the spend", reply, "account", "used in this cycle")
	s.expect("the list of environments has the token's role", reply, "account", "contributor")
	s.expect("the list of environments has the cap on GPUs", reply, "account", "GPUs in use")
	s.expect("a token may list containers and sandboxes", reply, "running", "billed")
	plan := s.user.Run("smoke", "survey", "--dry-run", "--json").Result().Plan
	s.settle("the workspace's rates have the keys that we read", strings.Contains(plan.Risk, "own rates)"), plan.Risk)
	failure := s.doctor("environment = 'spark-remote-none'\n").Result().Error
	s.settle("a missing environment is not found, or a bad argument", failure != nil && failure.Code == report.ConfigInvalid, fmt.Sprint(failure))
}

func (s *survey) objects() {
	for _, subject := range []string{"secret", "volume", "dict", "queue", "app", "function"} {
		name := "spark-remote-none"
		if subject == "function" {
			name += "/none"
		}
		reply := s.doctor(fmt.Sprintf("[[check]]\n%s = %q\nabsent = true\nname = 'it'\n", subject, name))
		s.expect("a missing "+subject+" is not found", reply, "it", "no such")
	}
	learned := s.user.Run("learn", "survey")
	reply := s.doctor(strings.Replace(learned.Stdout, "version = 1", "", 1))
	s.settle("each listed object can be looked up", !strings.Contains(learned.Stdout, "could not") && reply.Result().Error == nil, learned.Stderr)
	first := func(subject string) string {
		at := slices.IndexFunc(reply.Result().Checks, func(check report.Check) bool { return strings.HasPrefix(check.ID, subject+":") })
		if at < 0 {
			s.open("a look-up of a "+subject+" gives what we read", "one in the environment")
			return ""
		}
		return reply.Result().Checks[at].ID
	}
	if id := first("secret"); id != "" {
		lacking := s.doctor(fmt.Sprintf("[[check]]\nsecret = %q\nkeys = ['SPARK_REMOTE_NONE']\n", strings.TrimPrefix(id, "secret:")))
		s.expect("Modal checks a Secret's keys, and names the missing one", lacking, id, "lacks SPARK_REMOTE_NONE")
	}
	if id := first("app"); id != "" {
		s.expect("an App's description has its state", reply, id, "deployed")
	}
	if id := first("function"); id != "" {
		s.expect("a Function has figures for a period", reply, id, "backlog")
	}
}

func (s *survey) gpu() {
	s.expect("nvidia-smi runs on the default image, and answers our queries", gpuStory(s.t, s.user), "gpu", "T4")
	// Our list is by tag, through the newer backend's call.
	sleeping := s.user.Start("run", "cloud", "--timeout", "1m", "--", "sleep", "50")
	var reply clitest.Reply
	for range 30 {
		if reply = s.doctor(""); strings.Contains(reply.Stdout, "of spark-remote on T4") {
			break
		}
		time.Sleep(time.Second)
	}
	sleeping.Process.Kill()
	sleeping.Wait()
	s.expect("a list shows a sandbox's GPU", reply, "running", "of spark-remote on T4")
	s.expect("a GPU sandbox is found by its tags", s.user.Run("cleanup", "cloud", "--json"), "leftovers", "removed")
	s.user.Run("set", "cloud", "gpu=", "regions=nowhere").Exits(0)
	failure := s.user.Run("smoke", "cloud", "--doctor", "--json").Result().Error
	s.settle("an unknown region is refused for good", failure != nil && !failure.Retriable, fmt.Sprint(failure))
}

func surveyModal(t *testing.T, user *clitest.User) []string {
	s := &survey{t: t, user: user}
	s.account()
	s.objects()
	s.gpu()
	s.open("containers that fail to start count as ended in error", "a deployed Function that crashes on import")
	s.open("a queued sandbox is listed, and its wait is not billed", "a GPU that is scarce")
	s.open("the spend limit, a missing card and an expired token come with the words that we know", "an account in each state")
	s.open("a Viewer's create is denied, and a hidden environment is left out of the list", "a service user")
	s.open("a private image is pulled with image_secret", "a private registry")
	s.open("a region costs 1.5 or 1.75 times as much", "a bill")
	return s.lines
}

func TestTheStandInKeepsWhatWeAssume(t *testing.T) {
	c := rig.NewCloud(t)
	c.Service.Hold(shopHoldings("URL"))
	c.Service.SetAccount(modaltest.Account{
		Spent: 1, SpendLimit: 30, Rates: map[string]string{"cpu_hour_cost_sandbox": "0.1419", "mem_gib_hour_cost_sandbox": "0.024"},
	})
	for _, line := range surveyModal(t, c.User) {
		if strings.HasPrefix(line, "WRONG") {
			t.Error(line)
		}
	}
}
