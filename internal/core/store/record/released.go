package record

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// Earlier releases kept a target's state in four places. It moves into the record at the next write.

func releasedPath(home state.Home, folder, target string) string {
	return home.Path("state", folder, target+".json")
}

// readReleased returns a Record of version 0. A file that is missing or damaged adds nothing to it.
func readReleased(home state.Home, target string) (Record, error) {
	var r Record
	if info, err := os.Lstat(home.Path("state", "failed", target)); err == nil && !info.IsDir() {
		r.Unfinished = info.ModTime()
	}
	var receipt struct {
		Receipt
		evidence.Memory
	}
	if err := state.ReadRecord(releasedPath(home, "receipts", target), 1, &receipt); errors.Is(err, fault.ErrNewer) {
		return Record{}, err
	} else if err != nil {
		return r, nil // Only the receipt refused to let an older pass replace a newer failure.
	}
	r.Receipt, r.Memory, r.Ended = receipt.Receipt, receipt.Memory, receipt.Time
	r.AccessPassed = r.HostPassed()

	var latest struct {
		Time   time.Time     `json:"time"`
		Result report.Result `json:"result"`
	}
	err := state.ReadRecord(releasedPath(home, "latest", target), 1, &latest)
	if errors.Is(err, fault.ErrNewer) {
		return Record{}, err
	}
	isCurrent := err == nil && latest.Result.Status != "" && !receipt.Time.After(latest.Time)
	if isCurrent && (receipt.Passed || latest.Result.Error != nil) {
		r.Result, r.Ended = &latest.Result, latest.Time
		r.Passed = receipt.Passed && latest.Result.Error == nil
	} else {
		r.Result = new(bareVerdict(target, receipt.Passed))
	}

	// A doctor that failed with nothing worse than a warning ran under --strict.
	isFailure := func(check report.Check) bool { return check.Status == report.Fail }
	r.Held = r.Result.Error != nil && r.Result.Error.Code == report.CheckFailed &&
		!slices.ContainsFunc(r.Result.Checks, isFailure)

	var timeline struct {
		history.Known
		Seen *evidence.Baseline `json:"seen"`
	}
	if state.ReadRecord(releasedPath(home, "history", target), 1, &timeline) == nil {
		r.Known, r.Seen = timeline.Known, timeline.Seen
	}
	return r, nil
}

func bareVerdict(target string, passed bool) report.Result {
	var failure error
	if !passed {
		failure = fault.New(report.NoFindings, fault.Ours("doctor %s", target),
			"the latest doctor failed, and its findings were not kept")
	}
	return outcome.Finish(report.Result{Target: target}, failure)
}

// removeReleased leaves the history, whose format is still the same.
func removeReleased(home state.Home, target string) error {
	return cmp.Or(
		state.RemoveFile(releasedPath(home, "receipts", target)),
		state.RemoveFile(releasedPath(home, "latest", target)),
		state.RemoveFile(home.Path("state", "failed", target)),
	)
}
