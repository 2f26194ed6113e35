package state

import (
	"errors"
	"os"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
)

const receiptVersion = 1

// A Receipt records a target's latest doctor.
type Receipt struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Passed  bool      `json:"passed"`
	// OnlyDeclaredFailed says that the host itself passed, and a service on it did not.
	OnlyDeclaredFailed bool `json:"only_declared_failed,omitempty"`
	// Digests of what was examined. A mutation needs each to be the same.
	Definition string `json:"definition"`
	Manifest   string `json:"manifest"`
	Probes     string `json:"probes"`
	Identity   string `json:"identity"`
	evidence.Memory
}

// HostPassed is Passed, but for the declared checks.
func (r Receipt) HostPassed() bool { return r.Passed || r.OnlyDeclaredFailed }

func (r Receipt) covers(other Receipt) bool {
	sameTarget := r.Definition == other.Definition && r.Identity == other.Identity
	return sameTarget && r.Manifest == other.Manifest && r.Probes == other.Probes
}

func (h Home) receiptPath(target string) string {
	return h.Path("state", "receipts", target+".json")
}

// Receipt returns nil if there is none that can be read. Its only error is for
// a receipt from a newer release.
func (h Home) Receipt(target string) (*Receipt, error) {
	var receipt Receipt
	if err := ReadRecord(h.receiptPath(target), receiptVersion, &receipt); errors.Is(err, fault.ErrNewer) {
		return nil, err
	} else if err != nil {
		return nil, nil
	}
	return &receipt, nil
}

// SaveReceipt records a doctor that began at started.
func (h Home) SaveReceipt(target string, started time.Time, receipt Receipt) error {
	unlock, err := h.Lock("receipts/" + target)
	if err == nil {
		defer unlock()
		err = h.replaceReceipt(target, started, receipt)
	}
	// A full disk must not leave an earlier pass standing after a failure.
	if err != nil && !receipt.Passed && !errors.Is(err, fault.ErrNewer) {
		os.Remove(h.receiptPath(target))
	}
	return err
}

func (h Home) replaceReceipt(target string, started time.Time, receipt Receipt) error {
	last, err := h.Receipt(target)
	if err != nil {
		return err
	}
	if last != nil {
		// A doctor that failed while this one ran is the later word.
		isBetter := (receipt.Passed && !last.Passed) || (receipt.HostPassed() && !last.HostPassed())
		if isBetter && last.Time.After(started) && !last.Time.After(time.Now()) {
			return nil
		}
		// A round on a kept connection is dated at its login, which may be before the last pass.
		lastIsLater := last.Time.After(receipt.Time) && !last.Time.After(time.Now())
		if receipt.Passed && last.Passed && last.covers(receipt) && lastIsLater {
			receipt.Time = last.Time
		}
		if receipt.LastPassed == (evidence.LastPassed{}) {
			receipt.LastPassed = last.LastPassed
		}
	}
	receipt.Version = receiptVersion
	return WriteRecord(h.receiptPath(target), receipt)
}

// RemoveReceipt forgets a target's doctors.
func (h Home) RemoveReceipt(target string) error {
	return RemoveFile(h.receiptPath(target))
}
