package engine

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/report"
)

func TestNoActionChangesATargetWithoutAFreshDoctor(t *testing.T) {
	reads := []capability.Class{capability.ReadOnly}
	writes := []capability.Class{capability.WriteWorkspace}
	for _, test := range []struct {
		name string
		plan Plan
	}{
		{"it states no effect", Plan{Classes: reads}},
		{"it states an unknown effect", Plan{Effect: 7, Classes: reads}},
		{"it claims to read, and writes", Plan{Effect: Reads, Classes: writes}},
		{"it claims to read, and runs smoke", Plan{Effect: Reads, Probes: []string{"smoke"}}},
		{"it claims to clean up, and writes", Plan{Effect: RemovesLeftovers, Classes: writes}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w, action := newWorld(t), &scripted{plan: test.plan}
			w.wantCode(w.perform(report.Mutating, action), report.DoctorStale)
			if w.opened > 0 {
				t.Error("it connected")
			}
			w.passDoctor()
			w.wantCode(w.perform(report.ReadOnly, action), report.PolicyDenied)
			w.wantCode(w.perform(report.DryRun, action), "")
			if action.executed || w.opened > 0 {
				t.Error("a read-only command or a dry run went ahead")
			}
			w.wantCode(w.perform(report.Mutating, action), "")
			if !action.executed {
				t.Error("it did not run after a passing doctor")
			}
		})
	}
}

func TestFreshnessIsHeldAgainstTheOpenConnection(t *testing.T) {
	w, action := newWorld(t), planning(capability.WriteWorkspace)
	w.passDoctor()
	w.instance = "second"
	w.wantCode(w.perform(report.Mutating, action), report.DoctorStale)
	if action.executed {
		t.Error("it ran on another machine")
	}
}

func TestADoctorThatRunsFirstDoesNotReplaceTheFreshnessCheck(t *testing.T) {
	w, action := newWorld(t), planning(capability.WriteWorkspace)
	doctor := &Doctor{Record: func(err error) error { return err }}
	action.plan.Freshness.Doctor = doctor
	doctor.Examine = func(context.Context, *Session) error { return nil } // It passes, but leaves no receipt.
	w.wantCode(w.perform(report.Mutating, action), report.DoctorStale)
	doctor.Examine = func(_ context.Context, s *Session) error { return passingDoctor().work(s.job, s) }
	w.wantCode(w.perform(report.Mutating, action), "")
	if w.opened != 2 {
		t.Errorf("two commands made %d connections", w.opened)
	}
}

func TestNoActionGetsPastTheManifest(t *testing.T) {
	yes := &Approval{Confirm: func(context.Context, []string) (bool, error) { return true, nil }}
	for _, test := range []struct {
		name string
		plan Plan
	}{
		{"it has no class", Plan{}},
		{"it has an unknown class", Plan{Classes: []capability.Class{"teleport"}}},
		{"it only reads", Plan{Effect: Reads, Classes: []capability.Class{capability.NetworkRead}}},
		{"a person would agree", Plan{Classes: []capability.Class{capability.NetworkWrite}, Approval: yes}},
		{"its probe needs more", Plan{Classes: []capability.Class{capability.ReadOnly}, Probes: []string{"smoke"}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, "filesystem = 'none'")
			w.passDoctor()
			w.wantCode(w.perform(report.Mutating, &scripted{plan: test.plan}), report.PolicyDenied)
			if w.opened > 0 || !strings.Contains(w.auditLog(), `"decision":"deny"`) {
				t.Errorf("%d connections, and the log:\n%s", w.opened, w.auditLog())
			}
		})
	}
}

func TestNoActionGetsPastAnApproval(t *testing.T) {
	answer := func(agreed bool) *Approval {
		return &Approval{Confirm: func(context.Context, []string) (bool, error) { return agreed, nil }}
	}
	for _, test := range []struct {
		name     string
		approval *Approval
		want     report.Code
	}{
		{"it has no way to ask", nil, report.PolicyDenied},
		{"nobody is there", &Approval{}, report.ApprovalRequired},
		{"the person declines", answer(false), report.PolicyDenied},
		{"the person agrees", answer(true), ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			w, action := newWorld(t), planning(capability.Destructive)
			w.passDoctor()
			action.plan.Approval = test.approval
			w.wantCode(w.perform(report.Mutating, action), test.want)
			if action.executed != (test.want == "") {
				t.Errorf("executed: %t", action.executed)
			}
		})
	}
}

func TestASignatureIsSpentWhenTheConnectionIsHandedOver(t *testing.T) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(private)
	approver := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	w, action := newWorld(t), planning(capability.Destructive)
	w.write("policy.toml", fmt.Sprintf("version = 1\n[run]\napprovers = [%q]\n", approver))
	w.passDoctor()
	action.plan.Approval = &Approval{}
	id := strings.TrimPrefix(w.perform(report.Mutating, action).Error.Next.Command, "spark-remote approve ")
	rules, _ := policy.Load(w.engine.Home)
	request, err := w.engine.approvals(rules).Read(id)
	if err == nil {
		_, err = w.engine.approvals(rules).Sign(request, signer)
	}
	if err != nil {
		t.Fatal(err)
	}
	w.wantCode(w.perform(report.Mutating, action), "") // It did not take the connection, so this cost nothing.
	action.work = func(_ *Job, session *Session) error {
		_, err := session.Conn()
		return err
	}
	w.wantCode(w.perform(report.Mutating, action), "")
	w.wantCode(w.perform(report.Mutating, action), report.ApprovalRequired)
}

func TestTheIntentAndTheLeaseComeBeforeAChange(t *testing.T) {
	w, action := newWorld(t), planning(capability.WriteWorkspace)
	w.passDoctor()
	action.work = func(j *Job, _ *Session) error {
		if !strings.Contains(w.auditLog(), `"outcome":"started"`) || !j.Home().Live(j.RunID()) {
			t.Errorf("it ran with no lease, or with this log:\n%s", w.auditLog())
		}
		return nil
	}
	w.closeErr = errors.New("still running")
	w.wantCode(w.perform(report.Mutating, action), report.CleanupUnconfirmed)
	if len(w.engine.Home.DeadLeases()) != 1 || !strings.Contains(w.auditLog(), `"cleanup_unconfirmed"`) {
		t.Errorf("the lease is gone, or the outcome is not in the log:\n%s", w.auditLog())
	}
}

func TestNothingChangesIfTheIntentCannotBeAudited(t *testing.T) {
	w := newWorld(t)
	w.passDoctor()
	log := w.engine.Home.Path("state", "audit.jsonl")
	if err := errors.Join(os.Remove(log), os.Mkdir(log, 0o700)); err != nil {
		t.Fatal(err)
	}
	cleanup := &scripted{plan: Plan{Effect: RemovesLeftovers, Probes: []string{"cleanup"}}}
	for _, action := range []*scripted{planning(capability.WriteWorkspace), cleanup} {
		if result := w.perform(report.Mutating, action); result.Error == nil || w.opened > 0 {
			t.Errorf("%d connections, and the result %+v", w.opened, result)
		}
	}
}

func TestASessionAllowsOnlyWhatWasPlanned(t *testing.T) {
	for _, test := range []struct {
		name string
		work func(*Session) error
	}{
		{"the connection", func(s *Session) error {
			_, err := s.Conn()
			return err
		}},
		{"another probe", func(s *Session) error {
			_, err := s.Examine(t.Context(), "doctor", "")
			return err
		}},
		{"a sweep", func(s *Session) error {
			sweeper, _ := s.Sweeper()
			return sweeper.Sweep(t.Context(), lane.Leftover{})
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t)
			action := &scripted{plan: Plan{Effect: Reads, Probes: []string{"isolation"}}}
			action.work = func(_ *Job, session *Session) error { return test.work(session) }
			w.wantCode(w.perform(report.ReadOnly, action), report.PolicyDenied)
			if w.swept > 0 {
				t.Error("a sandbox was removed")
			}
		})
	}
}

func TestAReadOnlyEngineRefusesEveryChange(t *testing.T) {
	w := newWorld(t)
	w.passDoctor()
	w.engine.ReadOnly = true
	w.wantCode(w.perform(report.Mutating, planning(capability.WriteWorkspace)), report.PolicyDenied)
}

func TestAnActionCannotGoRoundTheOrderOfSteps(t *testing.T) {
	reads := Plan{Effect: Reads, Classes: []capability.Class{capability.ReadOnly}}
	for _, test := range []struct {
		name   string
		action Action
	}{
		{"it has no plan", func(context.Context, *Job) error { return nil }},
		{"it widens its plan after it was admitted", func(ctx context.Context, j *Job) error {
			j.Admit(ctx, reads)
			j.Admit(ctx, Plan{Classes: []capability.Class{capability.WriteWorkspace}})
			return nil
		}},
		{"it connects after its lease is gone", func(ctx context.Context, j *Job) error {
			permit, _ := j.Admit(ctx, reads)
			j.Conclude(ctx, nil)
			_, _, err := permit.Open(ctx)
			return err
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t)
			w.passDoctor()
			w.wantCode(w.run(Command{Name: "test", Mode: report.Mutating, Action: test.action}), report.PolicyDenied)
			if w.opened > 0 {
				t.Error("it connected")
			}
		})
	}
}

func TestAJobThatAFleetsWorkForgotIsClosedAndFails(t *testing.T) {
	w := newWorld(t)
	w.passDoctor()
	command := Command{Name: "test", Mode: report.Mutating}
	r := w.engine.PerformTogether(t.Context(), Selection{}, command, func(ctx context.Context, jobs []*Job) {
		jobs[0].Connect(ctx, Plan{Classes: []capability.Class{capability.WriteWorkspace}})
	})
	w.wantCode(r.Results[0], report.PolicyDenied)
	if r.Results[0].Cleanup != report.Confirmed || !strings.Contains(w.auditLog(), `"outcome":"refused"`) {
		t.Errorf("cleanup is %q, and the log:\n%s", r.Results[0].Cleanup, w.auditLog())
	}
}
