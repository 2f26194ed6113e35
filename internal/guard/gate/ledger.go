package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	ledgerVersion = 1
	killedByHand  = "gate kill"
)

// An Amount is what a call or a run spends, or may spend.
type Amount struct {
	Calls        int64 `json:"calls"`
	Milliseconds int64 `json:"milliseconds"`
	Written      int64 `json:"written_bytes"`
	MicroUSD     int64 `json:"micro_usd"` // whole numbers add up exactly
}

// A Ledger is all that is remembered of a run. Its size has a limit, however long the run.
type Ledger struct {
	Version int       `json:"version"`
	Started time.Time `json:"started"`
	Hook    bool      `json:"hook,omitempty"`
	Spent   Amount    `json:"spent"`
	rules.Trace
	Installed []install `json:"installed,omitempty"`
	Downloads []string  `json:"downloads,omitempty"` // digests of paths
	origins
	KilledBy string `json:"killed_by,omitempty"` // a rule, or gate kill
}

type install struct {
	Name string    `json:"name"` // a digest
	Time time.Time `json:"time"`
}

// fileName makes any text safe to name a file.
func fileName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (g *Gate) ledgerPath(run string) string {
	return g.home.Path("state", "gate", "runs", fileName(run)+".json")
}

func (g *Gate) lock(run string) (unlock func(), err error) {
	return g.home.Lock("gate/runs/" + fileName(run))
}

// update changes a run's ledger under its lock. The change says whether it must outlast a power cut.
func (g *Gate) update(run string, change func(*Ledger) (durable bool)) error {
	unlock, err := g.lock(run)
	if err != nil {
		return err
	}
	defer unlock()
	file := g.ledgerPath(run)
	ledger := Ledger{Version: ledgerVersion, Started: time.Now().UTC()}
	err = state.ReadRecord(file, ledgerVersion, &ledger)
	isNew := errors.Is(err, fs.ErrNotExist)
	if !isNew {
		if err = usable(run, file, ledger, err); err != nil {
			return err
		}
	}
	if change(&ledger) || isNew {
		return state.WriteRecord(file, ledger)
	}
	return state.Unavailable(file, overwrite(file, ledger))
}

// usable returns an error, with the command that clears it, if a ledger is damaged.
func usable(run, file string, ledger Ledger, err error) error {
	if spent := ledger.Spent; err == nil && min(spent.Calls, spent.Milliseconds, spent.Written, spent.MicroUSD) < 0 {
		err = fault.New(report.StateUnavailable, report.Next{},
			"%s is damaged: it has a negative amount", fault.Tilde(file))
	}
	if err == nil || errors.Is(err, fault.ErrNewer) {
		return err
	}
	cause := fault.From(err)
	cause.Next = fault.Ours("gate clear RUN")
	if isPlainName(run) {
		cause.Next = fault.Ours("gate clear %s", run)
	}
	return cause
}

// overwrite spares every call a sync. A power cut may lose the last few counts, or tear the file, which then denies.
func overwrite(file string, ledger Ledger) error {
	data, err := json.Marshal(ledger)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	n, err := f.Write(append(data, '\n'))
	if size, _ := f.Seek(0, io.SeekEnd); err == nil && size != int64(n) { // truncating is slow, and seldom needed
		err = f.Truncate(int64(n))
	}
	return errors.Join(err, f.Close())
}

// Status returns a run's ledger, or nil if the gate has not seen the run.
func (g *Gate) Status(run string) (*Ledger, error) {
	file := g.ledgerPath(run)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	unlock, err := g.lock(run)
	if err != nil {
		return nil, err
	}
	defer unlock()
	var ledger Ledger
	err = state.ReadRecord(file, ledgerVersion, &ledger)
	return &ledger, usable(run, file, ledger, err)
}

// Killed reports whether a tripwire or gate kill has ended the run. A ledger that can't be read is an error.
func (g *Gate) Killed(run string) (bool, error) {
	ledger, err := g.Status(run)
	return ledger != nil && ledger.KilledBy != "", err
}

// Kill ends a run, even one that has not begun.
func (g *Gate) Kill(run string) error {
	err := g.update(run, func(ledger *Ledger) bool {
		if ledger.KilledBy == "" {
			ledger.KilledBy = killedByHand
		}
		return true
	})
	if err != nil {
		return err
	}
	return g.log.Append(g.byHand("kill", run, capability.Deny))
}

// Clear forgets a run: its kill, its taint and what it has spent.
func (g *Gate) Clear(run string) error {
	if _, err := g.Status(run); errors.Is(err, fault.ErrNewer) {
		return err
	}
	unlock, err := g.lock(run)
	if err != nil {
		return err
	}
	defer unlock()
	if err := g.log.Append(g.byHand("clear", run, capability.Allow)); err != nil {
		return err
	}
	return state.RemoveFile(g.ledgerPath(run))
}

func (g *Gate) byHand(verb, run string, decision capability.Decision) audit.Record {
	return audit.Record{
		Actor: audit.LocalUser(), Action: "gate " + verb, Run: redact.String(run), Decision: decision, Outcome: "done",
		Gate: &audit.Gate{
			Policy:   g.policy.SHA256,
			Rule:     rules.Killed.ID,
			Enforced: true,
			Killed:   decision == capability.Deny,
		},
	}
}
