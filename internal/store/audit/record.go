// Package audit keeps the hash-chained log of what was asked, decided and done.
//
// Each line of state/audit.jsonl ends with the SHA-256 of itself without that
// field, and holds the previous line's. state/audit.head repeats the last
// number and hash, so that lines cut from the end are missed too. The chain
// shows damage and careless edits; whoever can write both files can rewrite it.
package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/report"
)

const version = 1

// Started is the outcome of an intent, which is written before a mutation.
const Started = "started"

// A Record is one line. Append fills Version, Seq, Time, Redaction, Prev and Hash.
type Record struct {
	Version   int                 `json:"version"`
	Seq       int64               `json:"seq"`
	Time      time.Time           `json:"time"`
	Actor     string              `json:"actor"`
	Target    string              `json:"target,omitempty"`
	Action    string              `json:"action"`
	Run       string              `json:"run,omitempty"` // ties an intent to its outcome
	Classes   []capability.Class  `json:"classes,omitempty"`
	Probes    []report.Probe      `json:"probes,omitempty"`
	Params    string              `json:"params,omitempty"` // a summary; redacted and cut on the way in
	Decision  capability.Decision `json:"decision"`
	Outcome   string              `json:"outcome"`
	Code      report.Code         `json:"code,omitempty"`
	Gate      *Gate               `json:"gate,omitempty"`
	TornBytes int                 `json:"torn_bytes,omitempty"` // an unfinished line that stood here
	Redaction string              `json:"redaction"`
	Prev      string              `json:"prev"`
	Hash      string              `json:"hash,omitempty"` // must stay last
}

// Gate holds what is particular to a decision on an agent's tool call.
type Gate struct {
	Policy    string `json:"policy_sha256"`
	Rule      string `json:"rule"`
	Arguments string `json:"arguments_sha256"` // of the redacted arguments
	Enforced  bool   `json:"enforced"`
	Killed    bool   `json:"killed"`
}

// LocalUser is the actor for a command that a person or a job runs.
var LocalUser = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return fmt.Sprintf("uid %d", os.Getuid())
})

// seal sets the record's hash and returns its line.
func (r *Record) seal() ([]byte, error) {
	r.Hash = ""
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	r.Hash = digest(body)
	return fmt.Appendf(body[:len(body)-1], `,"hash":%q}`+"\n", r.Hash), nil
}

// unseal reads a line, without its newline, and checks its own hash.
func unseal(line []byte) (Record, error) {
	var record Record
	if err := json.Unmarshal(line, &record); err != nil && record.Version <= version {
		return Record{}, errors.New("it is not a record")
	}
	body, ok := bytes.CutSuffix(line, fmt.Appendf(nil, `,"hash":%q}`, record.Hash))
	if !ok || digest(append(bytes.Clone(body), '}')) != record.Hash {
		return record, errors.New("it was altered: its hash does not match")
	}
	return record, nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
