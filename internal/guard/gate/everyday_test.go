package gate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

func (d *desk) everyday(toml string) *Session {
	folders := []AgentFolder{{d.user + "/.claude/plans", true}, {d.user + "/.claude/skills", false}}
	return d.session(toml, Options{Preset: Everyday, AgentFolders: folders})
}

func TestEverydayAllowsRoutineWorkAndNothingElse(t *testing.T) {
	s := newDesk(t).everyday("")
	for name, allowed := range map[string]bool{"allowed.txt": true, "everyday_allowed.txt": true, "everyday_stopped.txt": false} {
		for _, command := range commands(t, name) {
			got := s.review(Request{Tool: "shell", Command: command}).verdict()
			if (got.Decision == capability.Allow) != allowed || got.Rule == rules.Unparsable.ID {
				t.Errorf("%s: %s: %s", name, command, got.Rule)
			}
		}
	}
}

func TestEverydayAllowsNoTripwireAndAsksOnlyAboutSome(t *testing.T) {
	d := newDesk(t)
	strict, everyday := d.session("", Options{}), d.everyday("")
	everyday.diskDeadline = 0 // some of these would search the whole machine
	examples := commands(t, "stopped.txt")
	for _, rule := range rules.All() {
		examples = append(examples, rule.Stops...)
	}
	tripwires := 0
	for _, example := range examples {
		request, _ := ParseRequest(d.request(example, ""))
		was, is := strict.review(request).worst(), everyday.review(request).worst()
		if was.level < rules.Tripwire {
			continue
		}
		tripwires++
		if is.level == rules.Off || (is.level < was.level && !was.rule.Asks) {
			t.Errorf("%s no longer meets %s", example, was.rule.ID)
		}
	}
	if tripwires < 100 {
		t.Errorf("only %d examples meet a tripwire", tripwires)
	}
}

func TestEverydayAsksWhereStrictDenies(t *testing.T) {
	d := newDesk(t)
	for _, call := range []string{"git push --force-with-lease=main origin", "sudo ls", "cp a ~/a", "git config core.pager x", `{"tool": "fetch", "url": "https://example.com/"}`} {
		for session, want := range map[*Session]capability.Decision{d.everyday(""): capability.Ask, d.session("", Options{}): capability.Deny} {
			if got := session.Answer(t.Context(), d.request(call, "")); got.Decision != want {
				t.Errorf("%s: %+v", call, got)
			}
		}
	}
	if got := d.everyday(`gate.rules.network-off = "deny"`).Answer(t.Context(), d.request("curl example.com", "")); got.Decision != capability.Deny {
		t.Errorf("the preset overrode the policy: %+v", got)
	}
}

// The desk's home lies in the temp folder, as a CI job's may.
func TestTheTempFolderOpensNothingElse(t *testing.T) {
	d := newDesk(t)
	scratch := t.TempDir()
	d.must(os.Symlink("/etc", scratch+"/out"))
	d.want(d.everyday(""), "", "touch "+scratch+"/a", "ordinary", "cat ~/notes", "read-outside", "touch "+scratch+"/out/a", "system-path",
		"rm -rf "+filepath.Dir(d.user), "protected-path")
}
