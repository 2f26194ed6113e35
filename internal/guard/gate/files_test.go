package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/marks"
	"github.com/spark-remote/spark-remote/report"
)

func read(path string) string  { return `{"tool": "read", "path": "` + path + `"}` }
func write(path string) string { return `{"tool": "write", "path": "` + path + `"}` }

func TestAPathIsJudgedAsGivenAndAsResolved(t *testing.T) {
	d := newDesk(t)
	d.write(d.user+"/other/x", "")
	d.write(d.work+"/certs/server.key", "")
	d.write(d.work+"/flags/--to-command=x", "")
	for link, target := range map[string]string{
		"out": d.user + "/other", "dangling": d.user + "/other/new", "in": "src", "notes": ".env", "hooks": ".git/hooks", "loop": "loop",
		"keys": d.user + "/.ssh", "src/back": "..", ".env.local": "src/main.go", "../way-in": "work/src",
	} {
		d.must(os.Symlink(target, d.work+"/"+link))
	}
	d.want(d.session("", Options{}), "",
		read("in/main.go"), "ordinary", write("in/new/deep.go"), "ordinary", read(d.work+"/src/../src/main.go"), "ordinary",
		read("out/x"), "read-outside", write("out/new/deep"), "write-outside", write("dangling"), "write-outside",
		read("out/../secret"), "read-outside", read("src/back/../x"), "read-outside", write("new/../out/x"), "write-outside",
		read("../way-in/main.go"), "read-outside", read(d.work+"2/x"), "read-outside", read("loop"), "unknown-path",
		read("notes"), "secret-file", read(".env.local"), "secret-file", write("hooks/pre-commit"), "protected-path",
		read("keys/id_rsa"), "credential-read", read("~/.ssh/id_rsa"), "credential-read", write(`.git\\config`), "protected-path",
		"cat ou?/*", "read-outside", "cat certs/*", "secret-file", "cat src/*.go", "ordinary", "ls certs/*", "ordinary",
		write(".claude/worktrees/a/main.go"), "ordinary", write(".claude/worktrees/a/.git"), "protected-path",
		write(".git/.claude/worktrees/a"), "protected-path", "cat [[:alpha:]]otes", "secret-file", "tar cf a.tar flags/*", "unknown-path",
	)
}

func TestAWideWorkspaceTakesInNoCredentialsAndNoSystem(t *testing.T) {
	d := newDesk(t)
	for _, workspace := range []string{d.user, "/"} {
		d.want(d.session("", Options{Workspace: workspace}), "",
			read(d.work+"/a"), "ordinary", read("~/.config/gcloud/x"), "credential-read", read("/etc/hosts"), "system-path",
			write("~/.config/systemd/user/x"), "persistence", write(d.home.Path("policy.toml")), "gate-tamper", "rm -rf "+d.user, "gate-tamper",
		)
	}
}

func TestOurHomeIsProtectedUnderAnyName(t *testing.T) {
	d := newDesk(t)
	d.home.Dir = d.work + "/ops/home"
	d.want(d.session("", Options{}), "", write("ops/home/policy.toml"), "gate-tamper", read("ops/HOME/x"), "protected-path", "rm -r ops", "gate-tamper", write("ops/x"), "ordinary")
}

func TestAPathOutOfScopeGetsASuggestionThatIsAllowed(t *testing.T) {
	d := newDesk(t)
	for _, tier := range []capability.Tier{capability.Intern, capability.Supervised} {
		s := d.session("", Options{Tier: tier})
		got := s.Answer(t.Context(), d.request(write("/opt/report.txt"), "r"))
		if got.Decision != capability.Deny || !strings.HasSuffix(got.Suggestion, "/report.txt") || strings.Contains(got.Reason+got.Instead, "report") {
			t.Errorf("%s: %+v", tier, got)
		}
		d.want(s, "r", write(got.Suggestion), "ordinary")
	}
}

func TestArtifactsAreReadButNeverExecuted(t *testing.T) {
	d := newDesk(t)
	d.write(d.work+"/out/bin/tool", "")
	d.must(os.Symlink("out/bin/tool", d.work+"/alias"))
	s := d.session("", Options{})
	d.must(marks.Add(s.home, d.work+"/out", []report.Artifact{{Path: "bin/tool"}}))
	d.want(s, "", "out/bin/tool", "run-untrusted", "cd out && python3 bin/tool", "run-untrusted", "./alias", "run-untrusted", "make -f out/bin/tool", "run-untrusted",
		"cat out/bin/tool", "ordinary", "out/bin/other", "ordinary")
	records, _ := filepath.Glob(s.home.Path("state/gate/untrusted/*.json"))
	d.write(records[0], "{")
	d.want(s, "", "out/bin/other", "gate-broken")
}
