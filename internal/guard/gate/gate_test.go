package gate

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

// No command in these tests is ever run: the gate reads them as text.

// A desk is a user's home folder, with our home and a workspace inside it.
type desk struct {
	testing.TB
	user, work string
	home       state.Home
}

func newDesk(t testing.TB) *desk {
	user, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", user)
	d := &desk{TB: t, user: user, work: user + "/code/work", home: state.Home{Dir: user + "/.spark-remote"}}
	d.write(d.work+"/src/main.go", "")
	d.write(d.work+"/.git/HEAD", "")
	return d
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) write(name, text string) {
	d.must(os.MkdirAll(filepath.Dir(name), 0o700))
	d.must(os.WriteFile(name, []byte(text), 0o700))
}

func (d *desk) open(toml string) (*Gate, error) {
	d.write(d.home.Path("policy.toml"), toml)
	p, err := policy.Load(d.home)
	if err != nil {
		return nil, err
	}
	return Open(d.home, p)
}

func (d *desk) session(toml string, options Options) *Session {
	d.Helper()
	g, err := d.open(toml)
	d.must(err)
	if options.Workspace == "" {
		options.Workspace = d.work
	}
	if options.Fresh == nil {
		options.Fresh = func(string) error { return errors.New("stale") }
	}
	s, err := g.Session(options)
	d.must(err)
	return s
}

// request takes JSON, or a shell command.
func (d *desk) request(text, run string) []byte {
	if !strings.HasPrefix(text, `{"`) {
		line, _ := json.Marshal(Request{Tool: "shell", Command: text, Run: run})
		return line
	}
	if run != "" {
		text = `{"run": "` + run + `", ` + text[1:]
	}
	return []byte(text)
}

// want takes pairs of a call and the rule that decides it, all in one run.
func (d *desk) want(s *Session, run string, pairs ...string) {
	d.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := s.Answer(d.Context(), d.request(pair[0], run)); got.Rule != pair[1] {
			d.Errorf("%s: want %s, got %+v", pair[0], pair[1], got)
		}
	}
}

func TestEveryRuleStopsAndPassesItsExamples(t *testing.T) {
	d := newDesk(t)
	s := d.session("", Options{})
	decide := func(example string) (verdict Verdict, met []*rules.Rule) {
		calls, run := []string{example}, ""
		if strings.HasPrefix(example, `{"`) {
			calls, run = strings.Split(example, "\n"), fileName(example)
		}
		for _, call := range calls {
			verdict = s.Answer(t.Context(), d.request(call, run))
		}
		if request, err := ParseRequest(d.request(calls[len(calls)-1], run)); err == nil {
			for _, f := range s.review(request).findings {
				met = append(met, f.rule)
			}
		}
		return verdict, met
	}
	// Each of these needs a policy, a tier, a hook or a sandbox, and has a test of its own.
	elsewhere := []*rules.Rule{rules.ListedProgram, rules.InlineCode, rules.ShellOperator, rules.ListedHost, rules.ReadListedHost, rules.ReachSecret, rules.Deploy, rules.UnknownTool, rules.Broken, rules.AboveTier, rules.Advised}
	for _, rule := range rules.All() {
		if (len(rule.Stops) == 0 || len(rule.Passes) == 0) != slices.Contains(elsewhere, rule) {
			t.Errorf("%s needs examples on both sides", rule.ID)
		}
		for _, example := range rule.Stops {
			got, met := decide(example)
			meetsRule := got.Rule == rule.ID || slices.Contains(met, rule)
			if got.Decision == capability.Allow || !meetsRule {
				t.Errorf("%s does not stop %s: %+v", rule.ID, example, got)
			}
		}
		for _, example := range rule.Passes {
			if got, _ := decide(example); got.Decision != capability.Allow {
				t.Errorf("%s should pass %s: %+v", rule.ID, example, got)
			}
		}
	}
}

// commands reads a file of commands, one a line, in which ⏎ is a line break.
func commands(t testing.TB, name string) (all []string) {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "# ") {
			all = append(all, strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return all
}

func TestOrdinaryWorkIsAllowedAndNothingElse(t *testing.T) {
	d := newDesk(t)
	s := d.session("", Options{})
	for name, allowed := range map[string]bool{"allowed.txt": true, "stopped.txt": false} {
		all := commands(t, name)
		t.Logf("%s has %d commands", name, len(all))
		for _, command := range all {
			r := s.review(Request{Tool: "shell", Command: command})
			if got := r.verdict(); (got.Decision == capability.Allow) != allowed || got.Rule == rules.Unparsable.ID {
				t.Errorf("%s: %s: %s", name, command, got.Rule)
			}
		}
	}
}
