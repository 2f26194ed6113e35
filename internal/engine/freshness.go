package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// receipt says what a doctor of this job examines. With no identity, that part
// is left empty.
func (j *job) receipt(identity *report.Identity) state.Receipt {
	definition := j.spec.Target
	definition.Manifest = capability.Manifest{}
	var hashes []string
	for _, probe := range probes.All() {
		hashes = append(hashes, probe.SHA256())
	}
	receipt := state.Receipt{
		Definition: digest(append([]targets.Target{definition}, j.spec.Jumps...)),
		Manifest:   digest(j.spec.Target.Manifest),
		Probes:     digest(hashes),
	}
	if identity != nil {
		receipt.Identity = digest(identity)
	}
	return receipt
}

func digest(value any) string {
	encoded, _ := json.Marshal(value) // plain data, which always encodes
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// checkBeforeConnecting refuses an unpinned host ahead of a stale doctor, which
// no doctor could put right.
func (j *job) checkBeforeConnecting() error {
	if j.spec.Target.Backend == targets.SSH {
		known, err := j.knownHosts()
		if err == nil {
			_, err = known.Verify(j.spec.Target, nil)
		}
		if err != nil {
			return err
		}
	}
	if j.act.doctorFirst {
		return nil
	}
	return j.checkFresh(nil)
}

// Fresh applies the freshness rule to a target without connecting to it.
func (e *Engine) Fresh(name string) error {
	s := e.snapshot()
	defer s.close()
	target, err := s.target(name)
	if err != nil {
		return err
	}
	j := &job{snapshot: s, result: report.Result{Target: name}}
	j.spec.Target = target
	if j.spec.Jumps, err = j.jumpsTo(target); err != nil {
		return err
	}
	return j.checkFresh(nil)
}

// checkFresh is the freshness rule. It reads the receipt anew each time.
func (j *job) checkFresh(identity *report.Identity) error {
	last, err := j.Home.Receipt(j.result.Target)
	if err != nil {
		return err
	}
	rules, err := j.policy()
	if err != nil {
		return err
	}
	cause := staleness(last, j.receipt(identity), time.Duration(rules.DoctorMaxAge), time.Now())
	if cause == "" {
		return nil
	}
	next := fault.Ours("doctor %s", j.result.Target)
	if j.act.name == "smoke" && !j.act.doctorFirst {
		next = fault.Ours("smoke %s --doctor", j.result.Target)
	}
	return fault.New(report.DoctorStale, next, "%s. Nothing was run", cause)
}

// staleness says why last does not cover a mutation of current, or nothing if it does.
func staleness(last *state.Receipt, current state.Receipt, maxAge time.Duration, now time.Time) string {
	switch {
	case last == nil:
		return "no doctor has been run on this target"
	case !last.Passed:
		return "the latest doctor failed"
	case last.Time.After(now):
		return "the last passing doctor is dated in the future"
	case last.Definition != current.Definition:
		return "the target's definition, or a jump host's, has changed since its last doctor"
	case last.Manifest != current.Manifest:
		return "the manifest has changed since the last doctor"
	case last.Probes != current.Probes:
		return "the probes have changed since the last doctor"
	case current.Identity != "" && last.Identity != current.Identity:
		return "the identity that answered is not the one that the last doctor saw"
	case now.Sub(last.Time) > maxAge:
		return fmt.Sprintf("the last passing doctor is %v old (limit %v)", targets.Duration(now.Sub(last.Time).Round(time.Second)), targets.Duration(maxAge))
	}
	return ""
}
