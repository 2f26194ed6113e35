package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"

	"github.com/spark-remote/spark-remote/internal/state"
)

// fileName makes any text safe to name a file.
func fileName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// Killed reports whether a tripwire or gate kill has ended the run. A ledger that can't be read is an error.
func (g *Gate) Killed(run string) (bool, error) {
	var ledger struct {
		KilledBy string `json:"killed_by"`
	}
	err := state.ReadRecord(g.home.Path("state", "gate", "runs", fileName(run)+".json"), 1, &ledger)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return ledger.KilledBy != "", err
}
