package record

import (
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

var start = time.Now().Add(-time.Hour)

// doctor logged in at the given second.
func doctor(second int, passed bool) Doctor {
	login := start.Add(time.Duration(second) * time.Second)
	check := report.Check{ID: "flag", Status: report.Pass}
	var failure error
	if !passed {
		check.Status = report.Fail
		failure = fault.New(report.CheckFailed, fault.Ours("doctor web"), "flag")
	}
	return Doctor{
		Receipt: Receipt{Time: login, Passed: passed}, Login: login, Exists: func() bool { return true },
		Result: outcome.Finish(report.Result{Target: "web", Checks: []report.Check{check}}, failure),
	}
}

func read(t *testing.T, home state.Home) Record {
	t.Helper()
	r, err := Read(home, "web")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheLatestLoginDecidesInWhateverOrderDoctorsEnd(t *testing.T) {
	testenv.Property(t, func(r *rapid.T) {
		home := state.Home{Dir: t.TempDir()}
		verdicts := rapid.SliceOfN(rapid.Bool(), 1, 5).Draw(r, "verdicts")
		latest := -1
		for _, second := range rapid.Permutation([]int{0, 1, 2, 3, 4}[:len(verdicts)]).Draw(r, "order") {
			d := doctor(second, verdicts[second])
			d.Kept = rapid.Bool().Draw(r, "kept")
			Save(home, d)
			latest = max(latest, second)
			got, want := read(t, home), verdicts[latest]
			if got.Passed != want || got.Failed() == want || (got.Result.Error == nil) != want {
				r.Fatalf("the doctor of second %d passed: %t, but the record is %+v", latest, want, got)
			}
			if !got.Time.Equal(doctor(latest, want).Login) {
				r.Fatalf("the record is as fresh as %v", got.Time.Sub(start))
			}
			changes, _ := history.Changes(home, "web")
			if n := len(changes); n > 0 && (changes[n-1].To == "pass") != want {
				r.Fatalf("history ends with %+v", changes[n-1])
			}
		}
	})
}

func TestALoginInTheFutureOutranksNothing(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	Save(home, doctor(100_000, true))
	if Save(home, doctor(0, false)); read(t, home).Passed {
		t.Error("the pass stands")
	}
}

func TestARemovedTargetGetsNoRecord(t *testing.T) {
	home, d := state.Home{Dir: t.TempDir()}, doctor(0, true)
	d.Exists = func() bool { return false }
	if Save(home, d); read(t, home).HasDoctor() {
		t.Error("it has one")
	}
}

func TestOnlyAPassMovesTheBaseline(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	for second, kernel := range []string{"old", "new"} {
		d := doctor(second, kernel == "old")
		d.Memory = &evidence.Memory{LastPassed: evidence.LastPassed{Baseline: &evidence.Baseline{Kernel: kernel}}}
		Save(home, d)
	}
	if r := read(t, home); r.Baseline.Kernel != "old" || r.Seen.Kernel != "new" {
		t.Errorf("the baseline is %+v, and %+v was seen", r.Baseline, r.Seen)
	}
}

func TestASlowPassDoesNotClearALaterSmokesFailure(t *testing.T) {
	home, d := state.Home{Dir: t.TempDir()}, doctor(0, true)
	SetUnfinished(home, "web", d.Exists, true)
	if Save(home, d); !read(t, home).Failed() {
		t.Error("an earlier login cleared it")
	}
	d.Login = time.Now()
	if Save(home, d); read(t, home).Failed() {
		t.Error("a later login did not clear it")
	}
}

func TestAFailureThatCannotBeSavedVoidsTheEarlierPass(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	Save(home, doctor(0, true))
	// A link into a missing folder makes the lock fail, even for root.
	lock := home.Path("state", "doctors", "web.lock")
	if err := errors.Join(os.Remove(lock), os.Symlink(home.Path("missing", "lock"), lock)); err != nil {
		t.Fatal(err)
	}
	if _, err := Save(home, doctor(1, false)); err == nil {
		t.Fatal("the failure was saved")
	}
	if r := read(t, home); r.Passed || !r.Failed() {
		t.Errorf("the record is %+v", r)
	}
}

func TestADamagedRecordPassesNothingAndANewerOneIsLeftAlone(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	home.StateDir("doctors")
	for _, damaged := range []string{"", `{"version":1,"passed":tr`, `{"passed":true}`, `{"version":1,"passed":true,"time":7}`} {
		os.WriteFile(Path(home, "web"), []byte(damaged), 0o600)
		if r := read(t, home); r.Passed || r.HasDoctor() {
			t.Errorf("%s gives %+v", damaged, r)
		}
	}
	os.WriteFile(Path(home, "web"), []byte(`{"version":2}`), 0o600)
	_, err := Save(home, doctor(0, false))
	if after, _ := os.ReadFile(Path(home, "web")); !errors.Is(err, fault.ErrNewer) || string(after) != `{"version":2}` {
		t.Errorf("got %v, and the file is %s", err, after)
	}
}

func TestAReleasesLaterFailureOutranksItsOwnStalePassAndOurs(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	Save(home, doctor(0, true))
	now := time.Now().Format(time.RFC3339Nano)
	for folder, text := range map[string]string{
		"receipts": `{"version":1,"passed":false,"time":"` + now + `"}`,
		"latest":   `{"version":1,"time":"` + now + `","result":{"target":"web","status":"pass"}}`,
	} {
		home.StateDir(folder)
		os.WriteFile(releasedPath(home, folder, "web"), []byte(text), 0o600)
	}
	if r := read(t, home); r.Passed || r.Result.Error == nil {
		t.Errorf("the record is %+v", r)
	}
	Save(home, doctor(1, true))
	if _, err := os.Stat(releasedPath(home, "receipts", "web")); err == nil || !read(t, home).Passed {
		t.Error("the release's receipt still counts")
	}
}

func TestAnAgentNeitherAcceptsDriftNorLiftsAStrictFailure(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	save := func(second int, passed bool, kernel string, change func(*Doctor)) Record {
		d := doctor(second, passed)
		d.Memory = &evidence.Memory{LastPassed: evidence.LastPassed{Baseline: &evidence.Baseline{Kernel: kernel}}}
		change(&d)
		Save(home, d)
		return read(t, home)
	}
	agent := func(d *Doctor) { d.ByAgent = true }
	save(0, true, "old", agent)
	if r := save(1, true, "new", agent); r.Baseline.Kernel != "old" {
		t.Error("it moved the baseline")
	}
	save(2, false, "new", func(d *Doctor) { d.Strict, d.Result.Checks[0].Status = true, report.Warn })
	save(3, false, "new", agent)
	if r := save(4, true, "new", agent); r.Passed {
		t.Error("it lifted the failure")
	}
	save(5, true, "new", func(*Doctor) {})
	save(6, false, "new", agent)
	if r := save(7, true, "new", agent); !r.Passed || r.Baseline.Kernel != "new" {
		t.Errorf("after a person's doctor the record is %+v", r)
	}
}

func TestLeavingOutTheResultLosesNothingElse(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	d := doctor(1, true)
	d.Result.Checks[0].ID = "result"
	d.Memory = &evidence.Memory{LastPassed: evidence.LastPassed{Baseline: &evidence.Baseline{Kernel: `,"result":{`}}}
	Save(home, d)
	whole := read(t, home)
	whole.Result = nil
	if got, err := ReadWithoutResult(home, "web"); err != nil || !reflect.DeepEqual(got, whole) || got.Seen == nil {
		t.Errorf("got %+v (%v), want %+v", got, err, whole)
	}
}
