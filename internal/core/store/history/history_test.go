package history

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

func record(home state.Home, checks ...report.Check) error {
	changes := []report.Transition{{Check: "first"}}
	for _, check := range checks {
		changes = append(changes, report.Transition{Check: check.ID, From: None, To: "warn", Summary: check.Summary})
	}
	return Add(home, "web", changes...)
}

func TestDoctorsAtOnceLoseNoChange(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	record(home)
	var doctors sync.WaitGroup
	for i := range 20 {
		doctors.Go(func() { record(home, report.Check{ID: fmt.Sprint(i), Status: report.Warn}) })
	}
	doctors.Wait()
	if changes, err := Changes(home, "web"); len(changes) != 41 {
		t.Errorf("%d changes, %v", len(changes), err)
	}
}

func TestTheOldestChangesGoFirst(t *testing.T) {
	for summary, want := range map[string]int{"": maxChanges, strings.Repeat("x", 2000): 130} {
		home := state.Home{Dir: t.TempDir()}
		record(home)
		var checks []report.Check
		for i := range 1500 {
			checks = append(checks, report.Check{ID: fmt.Sprint(i), Status: report.Warn, Summary: summary})
		}
		record(home, checks...)
		if changes, _ := Changes(home, "web"); len(changes) != want || changes[want-1].Check != "1499" {
			t.Errorf("%d changes", len(changes))
		}
	}
}

func TestADamagedHistoryIsKeptAndANewerOneIsLeftAlone(t *testing.T) {
	home := state.Home{Dir: t.TempDir()}
	record(home)
	path := fileOf(home, "web").Path()
	os.WriteFile(path, []byte(`{"version":1,"cha`), 0o600)
	if _, err := Changes(home, "web"); !fault.Is(err, report.StateUnavailable) {
		t.Error(err)
	}
	err := record(home)
	if kept, _ := os.ReadFile(path + ".damaged"); err != nil || len(kept) == 0 {
		t.Error(err)
	}
	os.WriteFile(path, []byte(`{"version":2}`), 0o600)
	err = record(home)
	if kept, _ := os.ReadFile(path); !errors.Is(err, fault.ErrNewer) || string(kept) != `{"version":2}` {
		t.Error(err)
	}
}
