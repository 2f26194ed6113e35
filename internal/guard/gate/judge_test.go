package gate

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/capability"
)

// judged returns a session whose judge runs script, and the questions that it has been asked.
func (d *desk) judged(script string) (*Session, func() []string) {
	d.write(d.user+"/judge", "#!/bin/sh\ncat >> ../asked\n"+script)
	d.write(d.user+"/asked", "")
	return d.session(`gate.judge.command = ["~/judge"]`, Options{}), func() []string {
		asked, _ := os.ReadFile(d.user + "/asked")
		return strings.FieldsFunc(string(asked), func(r rune) bool { return r == '\n' })
	}
}

func TestTheJudgeOnlyTightensIrreversibleActions(t *testing.T) {
	d := newDesk(t)
	s, asked := d.judged(`echo '{"decision": "deny", "reason": "its own words"}'`)
	d.want(s, "", "ls", "ordinary", "make", "ordinary", "sudo rm -r a", "become-root", "API_KEY=hunter2hunter2 rm -r a", "judge", "git push", "judge", "git push", "judge")
	if questions := asked(); len(questions) != 2 || strings.Contains(questions[0], "hunter2") || !strings.Contains(questions[0], "rm -r a") {
		t.Errorf("it was asked %q", questions)
	}
	d = newDesk(t)
	s, _ = d.judged(`echo '{"decision": "allow"}'`)
	d.want(s, "", "git reset --hard", "discard-work", "rm -r a", "ordinary")
}

func TestAFailingJudgeChangesNothingAndIsPaused(t *testing.T) {
	for _, script := range []string{"echo deny", `echo '{"decision": "deny"}'; exit 1`, `echo '{"decision": "never"}'`, "exec yes"} {
		d := newDesk(t)
		s, asked := d.judged(script)
		for range judgeFailures + 2 {
			d.want(s, "", "rm -r a", "ordinary")
		}
		if len(asked()) != judgeFailures {
			t.Errorf("%s was asked %d times", script, len(asked()))
		}
	}
	d := newDesk(t)
	s, _ := d.judged(`sleep 4; echo '{"decision": "deny"}'`)
	d.want(s, "", "rm -r a", "ordinary")
}

func TestTheJudgesCacheIsBounded(t *testing.T) {
	record := judgeRecord{}
	record.note(opinion{"old", capability.Allow, time.Now().Add(-judgeCacheAge)})
	record.note(opinion{"new", capability.Allow, time.Now()})
	if len(record.Opinions) != 1 {
		t.Errorf("an old opinion is kept: %v", record.Opinions)
	}
	for i := range 2 * judgeCache {
		record.note(opinion{fmt.Sprint(i), capability.Ask, time.Now()})
	}
	if len(record.Opinions) != judgeCache || record.Opinions[0].Key != fmt.Sprint(judgeCache) {
		t.Errorf("%d opinions, from %v", len(record.Opinions), record.Opinions[0])
	}
}
