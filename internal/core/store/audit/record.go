// Package audit keeps the hash-chained log of what was asked, decided and done.
//
// Each line of state/audit.jsonl ends with its own SHA-256, taken without that field.
// It also holds the hash of the line before it. state/audit.head repeats the last
// record's number and hash, so that lines cut from the end are noticed too.
//
// The chain shows damage and careless edits. Anyone who can write both files can rewrite it.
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

// Started is the outcome of the record that is written before a mutation begins.
const Started = "started"

// A Record is one line of the log. Append fills Version, Seq, Time, Redaction, Prev and Hash.
type Record struct {
	Version   int                 `json:"version"`
	Seq       int64               `json:"seq"`
	Time      time.Time           `json:"time"`
	Actor     string              `json:"actor"`
	Target    string              `json:"target,omitempty"`
	Action    string              `json:"action"`
	Run       string              `json:"run,omitempty"` // the same in the records of one run
	Classes   []capability.Class  `json:"classes,omitempty"`
	Probes    []report.Probe      `json:"probes,omitempty"`
	Params    string              `json:"params,omitempty"` // a summary, which Append redacts and cuts
	Decision  capability.Decision `json:"decision"`
	Outcome   string              `json:"outcome"`
	Code      report.Code         `json:"code,omitempty"`
	Gate      *Gate               `json:"gate,omitempty"`
	TornBytes int                 `json:"torn_bytes,omitempty"` // the length of a torn line that this replaced
	Redaction string              `json:"redaction"`
	Prev      string              `json:"prev"`
	Hash      string              `json:"hash,omitempty"` // must stay the last field
}

// Gate holds the details of a decision on an agent's tool call.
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

// unseal parses a line that has no newline, and checks the line's hash.
func unseal(line []byte) (Record, error) {
	var record Record
	// A newer record may not fit our fields. The caller still needs its version.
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
