package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

const (
	judgeVersion  = 1
	judgeTimeout  = 2 * time.Second
	judgeFailures = 5
	judgePause    = 120 * time.Second
	judgeCache    = 256
	judgeCacheAge = 10 * time.Minute
	judgeAnswer   = 64 << 10
)

// A judgeRecord is on disk because a hook is a new process for every call.
type judgeRecord struct {
	Version  int       `json:"version"`
	Failures int       `json:"failures"` // in a row
	Paused   time.Time `json:"paused,omitzero"`
	Opinions []opinion `json:"opinions"`
}

type opinion struct {
	Key      string              `json:"key"`
	Decision capability.Decision `json:"decision"`
	Time     time.Time           `json:"time"`
}

func recent(moment time.Time, limit time.Duration) bool {
	age := time.Since(moment)
	return age >= 0 && age < limit
}

// consultJudge can only add a finding, so whatever the judge says or fails to say, nothing is loosened.
func (s *Session) consultJudge(ctx context.Context, request Request, r *review) {
	command := s.policy.Gate.Judge.Command
	if len(command) == 0 || !r.isIrreversible() || r.worst().level >= rules.Deny {
		return
	}
	question, _ := json.Marshal(struct {
		Request  Request             `json:"request"`
		Classes  []capability.Class  `json:"classes"`
		Decision capability.Decision `json:"decision"`
	}{request.redacted(), r.classes(), r.worst().level.Decision()})
	key := fileName(fmt.Sprintf("%s %q %q %s", s.policy.SHA256, s.scope.workspace, request.dir, question))
	switch s.opinionOn(ctx, key, question) {
	case capability.Ask:
		r.add(finding{rule: rules.Advised, level: rules.Ask})
	case capability.Deny:
		r.meets(rules.Advised)
	}
}

func (r *review) isIrreversible() bool {
	lasts := func(class capability.Class) bool {
		return class == capability.Destructive || class == capability.Deploy || class == capability.NetworkWrite
	}
	publishes := slices.Contains(r.trace.Labels, rules.ArtifactPublish)
	return r.irreversible || publishes || slices.ContainsFunc(r.trace.Classes, lasts)
}

func (s *Session) opinionOn(ctx context.Context, key string, question []byte) capability.Decision {
	record, _ := s.judgeRecord().Read()
	for _, old := range record.Opinions {
		if old.Key == key && recent(old.Time, judgeCacheAge) {
			return old.Decision
		}
	}
	if recent(record.Paused, judgePause) {
		return ""
	}
	decision := askJudge(ctx, s.policy.Gate.Judge.Command, s.home.Dir, question)
	// If this fails, the judge is only asked again.
	state.Update(s.judgeRecord(), func(latest *judgeRecord) error {
		latest.note(opinion{key, decision, time.Now().UTC()})
		return nil
	})
	return decision
}

// judgeRecord is disposable, since it is only a cache.
func (s *Session) judgeRecord() state.Record[judgeRecord] {
	return state.Record[judgeRecord]{
		Home: s.home, Name: "gate/judge", Version: judgeVersion,
		Empty: judgeRecord{Version: judgeVersion}, Disposable: true,
	}
}

func (r *judgeRecord) note(o opinion) {
	if o.Decision == "" {
		r.Failures++
		if r.Failures >= judgeFailures {
			r.Failures, r.Paused = 0, o.Time
		}
		return
	}
	r.Failures = 0
	r.Opinions = slices.DeleteFunc(r.Opinions, func(old opinion) bool { return !recent(old.Time, judgeCacheAge) })
	r.Opinions = append(r.Opinions, o)
	r.Opinions = r.Opinions[max(0, len(r.Opinions)-judgeCache):]
}

// askJudge returns no decision if the judge fails. It starts in dir, so that nothing in the workspace can steer it.
func askJudge(ctx context.Context, command []string, dir string, question []byte) capability.Decision {
	ctx, cancel := context.WithTimeout(ctx, judgeTimeout)
	defer cancel()
	var output boundedBuffer
	judge := exec.CommandContext(ctx, command[0], command[1:]...)
	judge.Dir = dir
	judge.Stdin = bytes.NewReader(append(question, '\n'))
	judge.Stdout = &output
	judge.WaitDelay = 100 * time.Millisecond
	var answer struct {
		Decision capability.Decision `json:"decision"`
	}
	if judge.Run() != nil || json.Unmarshal(output, &answer) != nil ||
		!slices.Contains([]capability.Decision{capability.Allow, capability.Ask, capability.Deny}, answer.Decision) {
		return ""
	}
	return answer.Decision
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > judgeAnswer {
		return 0, bytes.ErrTooLarge
	}
	*b = append(*b, p...)
	return len(p), nil
}
