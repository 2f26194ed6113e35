package gate

import (
	"os"
	"testing"
	"time"
)

// wait makes a run's calls lie further in the past. Files that were written since then seem to have come later.
func (d *desk) wait(s *Session, run string, gap time.Duration) {
	d.must(s.update(run, func(ledger *Ledger) bool {
		for i := range ledger.Shifts {
			ledger.Shifts[i].From -= gap.Milliseconds()
			ledger.Shifts[i].To -= gap.Milliseconds()
		}
		return false
	}))
}

func TestAPersonsWorkInWhatTheRunHasMadeAsks(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	d.want(s, "r", "mkdir keep && touch keep/a keep/b plan.md", "ordinary", "echo new > src/util.ts", "ordinary")
	d.plant(d.work, map[string]string{"keep/a": "", "keep/b": "", "plan.md": "", "src/util.ts": "new\n"})
	time.Sleep(shortestShift)
	d.want(s, "r", "ls", "ordinary")
	time.Sleep(2 * clockTick)
	d.plant(d.work, map[string]string{"plan.md": "a person's", "src/util.ts": "own\n"})
	d.must(os.Rename(d.work+"/app.db", d.work+"/keep/app.db"))
	time.Sleep(2 * clockTick)
	d.want(s, "r", "rm plan.md", "lose-work", "git restore src/util.ts", "lose-work", "rm -r keep", "lose-work", "rm keep/a", "ordinary")

	d.want(s, "r", "echo more >> plan.md", "ordinary", "echo more >> keep/b", "ordinary")
	d.plant(d.work, map[string]string{"plan.md": "a person's, and more", "keep/b": "more"})
	d.want(s, "r", "rm plan.md", "lose-work", "rm keep/b", "ordinary")
}

func TestAChangeIsTheRunsOnlyWhileItsCallCouldBeAtWork(t *testing.T) {
	for _, c := range []struct {
		call, text string
		after      time.Duration
		rule       string
	}{
		{"touch a", "", 10 * time.Second, "ordinary"},
		{"touch a", "edited", time.Minute, "lose-work"},
		{"echo hi > a", "hi\n", time.Minute, "ordinary"},
		{"echo hi > a", "hi, edited\n", 0, "lose-work"},
		{"echo hi > a; echo hi >> a", "hi\nhi\n", 0, "ordinary"},
		{"{ echo hi; date; } > a", "hi\ntoday\n", 0, "ordinary"},
		{"go test ./... > a", "ok", 5 * time.Minute, "ordinary"},
		{"go test ./... > a", "edited", time.Hour, "lose-work"},
	} {
		d := newCheckout(t)
		s := d.everyday("")
		d.want(s, "r", c.call, "ordinary")
		d.wait(s, "r", c.after)
		d.write(d.work+"/a", c.text)
		d.want(s, "r", "rm a # after "+c.call, c.rule)
	}
}

func TestTheRunMayRemoveItsOwnRepositoryAndItsRenamedFolder(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	time.Sleep(2 * clockTick)
	d.want(s, "r", "git init try", "ordinary", "mv plain renamed", "ordinary")
	d.commit(d.work+"/try", map[string]string{"a": "a"})
	d.must(os.Rename(d.work+"/plain", d.work+"/renamed"))
	d.want(s, "r", "rm -rf try renamed", "ordinary")
}

func TestAnAgentsToolMayWaitForConsentOrRunAFormatter(t *testing.T) {
	for _, c := range []struct {
		text  string
		after time.Duration
		rule  string
	}{{"a=1", time.Minute, "ordinary"}, {"a = 1", time.Second, "ordinary"}, {"a=1 # mine", 10 * time.Second, "lose-work"}} {
		d := newCheckout(t)
		s := d.everyday("")
		s.DecideCall(t.Context(), Call{Run: "r", Names: []string{"Write"}, Steps: []Step{{Kind: Overwrite, Text: "a.py", Dir: d.work, Size: 3}}})
		d.wait(s, "r", c.after)
		d.write(d.work+"/a.py", c.text)
		d.want(s, "r", "rm a.py # with "+c.text, c.rule)
	}
}
