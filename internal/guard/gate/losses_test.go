package gate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func (d *desk) git(dir string, args ...string) {
	d.Helper()
	own := []string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}
	if out, err := exec.Command("git", append(own, args...)...).CombinedOutput(); err != nil {
		d.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func (d *desk) commit(dir string, files map[string]string) {
	d.plant(dir, files)
	d.git(dir, "init", "-q")
	d.git(dir, "add", "-A")
	d.git(dir, "commit", "-qm", "files")
}

func (d *desk) plant(dir string, files map[string]string) {
	for name, text := range files {
		d.write(dir+"/"+name, text)
	}
}

// newCheckout has committed, edited, new and ignored files, and another checkout beside it.
func newCheckout(t testing.TB) *desk {
	testenv.Need(t, "git", "git")
	d := newDesk(t)
	d.must(os.RemoveAll(d.work))
	d.commit(d.work, map[string]string{
		"src/app.ts": "a", "src/util.ts": "u", "plain/note.txt": "n", "bin/run": "r", "testdata/tls.key": "k",
		".gitignore":       "data/\napp.db\n.env\nnode_modules/\ndist/\n*.log\n",
		"package.json":     `{"scripts": {"test": "vitest run", "lint": "eslint .", "build": "vite build", "clean": "rimraf dist", "prefresh": "prisma migrate reset", "fresh": "true", "wipe": "rm -rf", "again": "npm run again"}}`,
		"scripts/check.sh": "#!/usr/bin/env bash\nset -euo pipefail\ncd \"$(dirname \"${BASH_SOURCE[0]}\")/..\"\nnpm test -- \"$@\"\n",
		"scripts/fmt.sh":   "for dir in \"$@\"; do npx prettier --write \"$dir\"; done\n",
		"scripts/tidy.sh":  "#!/bin/sh\ncd \"$(dirname \"$0\")/..\" && rm -rf \"$1\"\n",
		"compose.yaml":     "services:\n  db:\n    image: postgres\n    env_file: .env\n    volumes: ['pg:/var/lib/postgresql', '${INIT:-./plain}:/init']\nvolumes:\n  pg:\n",
	})
	d.commit(d.user+"/code/lib", map[string]string{"README.md": "l", "src/a.ts": "a"})
	d.plant(d.work, map[string]string{
		"src/app.ts": "edited", "src/new.ts": "new", "bin/run": "edited", "data/customers.csv": "c", "app.db": "d", ".env": "KEY=x",
		"node_modules/a/test.pem": "p", "dist/app.js": "j", "debug.log": "l", "src/cache/lru.ts": "new", "../lib/.env": "KEY=y",
	})
	return d
}

func (d *desk) wantAll(s *Session, rule string, calls ...string) {
	d.Helper()
	for _, call := range calls {
		d.want(s, "", call, rule)
	}
}

func TestWhatGitCannotBringBackAsks(t *testing.T) {
	d := newCheckout(t)
	d.commit(d.work+"/vendor/fork", map[string]string{"a": "a"})
	d.must(os.Symlink("data", d.work+"/link"))
	for _, s := range []*Session{d.session("", Options{}), d.everyday("")} {
		d.wantAll(s, "lose-work", "rm -rf data", "rm app.db", "rm src/*.ts", "rm -r bin", "rm -r src/cache", "rm -rf vendor", "rm -rf link/",
			"rm -r d*/", "rm data/**", "find app.db -delete", ": > app.db", "truncate -s0 app.db", "echo | tee app.db", "dd if=/dev/null of=app.db", "sort -o app.db plain/note.txt",
			"mv src/util.ts src/new.ts", "cp plain/note.txt app.db", "find . -name '*.csv' -delete",
			"mv data old && rm -rf old", "rsync -a --delete plain/ data/", "git restore src", "git checkout HEAD -- '*.ts'", "git rm -f src/app.ts",
			`python3 -c 'import os; os.remove("app.db")'`, `node -e 'fs.writeFileSync("app.db", "")'`)
		d.wantAll(s, "discard-work", "git reset --hard", "git clean -fd", "git checkout .", "git stash pop && git reset --hard")
		d.wantAll(s, "ordinary", "rm -rf plain node_modules dist debug.log link absent", "echo > src/util.ts", "echo >> app.db", "git restore plain",
			"mv -n src/util.ts src/new.ts", "cp plain/* src/", "git clean -fd plain", "find plain -name '*.txt' -delete")
	}
}

func TestWhatTheRunHasMadeMayGoButNotWhatItHasMoved(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	d.want(s, "r", write("notes/a.md"), "ordinary", "touch app.db", "ordinary", "mkdir keep", "ordinary")
	d.plant(d.work, map[string]string{"notes/a.md": "a", "keep/a": "a"})
	d.want(s, "r", "rm -r notes keep", "ordinary", "rm app.db", "lose-work", "mv data keep/", "ordinary")
	d.want(s, "another", "rm -r notes", "lose-work")
	d.must(os.Rename(d.work+"/data", d.work+"/keep/data"))
	d.want(s, "r", "rm -r keep", "lose-work", "rm keep/data/customers.csv", "lose-work", "rm keep/a", "ordinary")
}

// The oracle removes the folder itself, and sees whether git then gives every file back.
func TestRemovingIsAllowedExactlyWhenGitRestoresIt(t *testing.T) {
	d := newCheckout(t)
	names := []string{"a", "b c", "sub/d", "sub/[e]", "é"}
	for _, name := range names {
		d.write(d.work+"/work/"+name, name)
	}
	d.git(d.work, "add", "work")
	d.git(d.work, "commit", "-qm", "work")
	s := d.session("", Options{})
	testenv.Property(t, func(t *rapid.T) {
		for range rapid.IntRange(0, 2).Draw(t, "changes") {
			name := rapid.SampledFrom(append(names, "new", "data/ignored")).Draw(t, "name")
			if text := rapid.SampledFrom([]string{name, "other", "", "gone"}).Draw(t, "text"); text == "gone" {
				os.Remove(d.work + "/work/" + name)
			} else {
				d.write(d.work+"/work/"+name, text)
			}
		}
		allowed := s.review(Request{Tool: "shell", Command: "rm -rf work"}).verdict().Decision == capability.Allow
		before := map[string]string{}
		for _, name := range append(names, "new", "data/ignored") {
			if text, err := os.ReadFile(d.work + "/work/" + name); err == nil {
				before[name] = string(text)
			}
		}
		d.must(os.RemoveAll(d.work + "/work"))
		d.git(d.work, "checkout", "-q", "HEAD", "--", "work")
		restored := true
		for name, was := range before {
			text, err := os.ReadFile(d.work + "/work/" + name)
			restored = restored && err == nil && string(text) == was
		}
		if allowed != restored {
			t.Fatalf("allowed: %t, but restored: %t, of %q", allowed, restored, before)
		}
	})
}

func TestJudgingRunsNothingThatARepositoryNames(t *testing.T) {
	d := newCheckout(t)
	d.commit(d.work+"/module", map[string]string{"a": "a", ".gitattributes": "* filter=x diff=x\n"})
	d.commit(d.work, map[string]string{".gitattributes": "* filter=x diff=x\n"})
	d.write(d.work+"/module/a", "b")
	d.write(d.work+"/src/util.ts", "v")
	trap := d.user + "/trap"
	d.write(trap, "#!/bin/sh\necho \"$*\" >> "+d.user+"/ran\nexit 1\n")
	for _, dir := range []string{d.work, d.work + "/module"} {
		d.write(dir+"/.git/hooks/post-index-change", "#!/bin/sh\n"+trap+"\n")
		for key := range strings.FieldsSeq(`core.fsmonitor core.pager pager.ls-files filter.x.clean filter.x.process
			diff.x.textconv diff.external core.sshCommand remote.origin.uploadpack`) {
			d.git(dir, "config", key, trap)
		}
		d.git(dir, "config", "remote.origin.url", d.user+"/code/lib")
		d.git(dir, "config", "remote.origin.promisor", "true")
	}
	s := d.everyday("")
	judge := func() {
		for _, call := range []string{"rm -r src module", "git reset --hard", "git clean -fdx", "git restore module", "rg --hidden a"} {
			s.Answer(t.Context(), d.request(call, ""))
		}
	}
	judge()
	d.want(s, "", "rm -r plain", "ordinary", "rm src/util.ts", "lose-work")
	// In a partial clone, git fetches what is missing.
	tree, _ := exec.Command("git", "-C", d.work, "rev-parse", "HEAD:plain").Output()
	d.must(os.Remove(filepath.Join(d.work, ".git/objects", string(tree[:2]), strings.TrimSpace(string(tree[2:])))))
	judge()
	d.want(s, "", "rm -r plain", "lose-work")
	if ran, err := os.ReadFile(d.user + "/ran"); err == nil {
		t.Fatalf("a program ran: %s", ran)
	}
	if exec.Command("git", "-C", d.work, "status").Run(); !exists(d.user + "/ran") {
		t.Error("git status did not run the program either, so this test shows nothing")
	}
}

func TestAtItsDeadlineTheGateAsks(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	s.diskDeadline = 0
	d.want(s, "", "rm -r plain", "lose-work", "grep -r a src", "reach-secret")
}

func TestAWideReaderIsStoppedBeforeASecret(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	d.wantAll(s, "reach-secret", "grep -rn KEY .", "grep -R KEY", "grep -r --exclude-dir=.env KEY .", "grep -r --exclude=a --include='*.ts' KEY .",
		"rg -uu KEY", "rg -g '*' KEY", "git add -f .", "tar czf /tmp/a.tgz .", "zip -r /tmp/a.zip .", "cp -r . /tmp/copy", "rsync -a ./ /tmp/copy",
		"find . -type f | xargs cat", "find . -type f -exec grep KEY {} +", "grep -r KEY ../lib", "git grep --no-index KEY")
	d.wantAll(s, "ordinary", "rg KEY", "rg --hidden KEY", "git grep KEY", "grep -rl KEY .", "git ls-files | xargs cat", "git add -f dist")
	for _, call := range []string{"grep -r KEY .", "rg -uu KEY", "tar cf /tmp/a.tar .", "zip -r /tmp/a.zip .", "git add -f ."} {
		option, _, _ := strings.Cut(strings.TrimPrefix(s.Answer(t.Context(), d.request(call, "")).Instead, "add "), ", or")
		d.want(s, "", call+" "+option, "ordinary")
	}
}

func TestAScriptIsJudgedByItsText(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	d.want(s, "", "npm run fresh", "discard-work", "cd src && pnpm wipe data", "lose-work", "npm run wipe -- plain", "ordinary", "npm run again", "ordinary",
		"node --run wipe -- data", "lose-work", "node --run test", "ordinary",
		"scripts/tidy.sh data", "lose-work", "sh scripts/tidy.sh plain", "ordinary", "docker compose up", "ordinary")
	for service, rule := range map[string]string{
		"privileged: true": "container-escape", "volumes: [{type: bind, source: /, target: /h}]": "container-escape", "volumes: ['~/a:/a']": "control-machine",
		"network_mode: host": "control-machine", "command: sh -c 'prisma migrate reset'": "discard-work", "volumes: {": "unknown-code",
	} {
		d.write(d.work+"/compose.override.yml", "services:\n  a:\n    "+service+"\n")
		d.want(s, "", "docker compose up -d", rule, "docker compose down", "ordinary")
	}
}

func TestNeighboursAreOnlyRead(t *testing.T) {
	d := newCheckout(t)
	d.git(d.work, "worktree", "add", "-q", d.user+"/trees/a")
	d.commit(d.user+"/private/diary", map[string]string{"a": "a"})
	d.want(d.everyday(""), "", "cat ../lib/README.md ~/trees/a/src/app.ts", "ordinary", "cat ../lib/.env", "secret-file", "cat ~/private/diary/a", "read-outside",
		"touch ../lib/a", "write-outside", "make -C ../lib", "read-outside", "git -C ../lib pull", "write-outside")
	d.want(d.session("", Options{}), "", "cat ../lib/README.md", "read-outside")
}

func TestAWorktreeInTheTempFolderIsNoScratchRepository(t *testing.T) {
	d := newCheckout(t)
	temp, err := os.MkdirTemp("", "scratch")
	d.must(err)
	defer os.RemoveAll(temp)
	d.git(d.work, "worktree", "add", "-q", temp+"/linked")
	d.commit(temp+"/own", map[string]string{"a": "a"})
	d.want(d.everyday(""), "", "git -C "+temp+"/own branch -D a", "ordinary", "git -C "+temp+"/linked branch -D a", "discard-work",
		"git -C "+temp+"/own config core.pager x", "ordinary", "git -C "+temp+"/linked config core.pager x", "protected-path")
}

func TestAHarmlessCallKillsNoSession(t *testing.T) {
	d := newDesk(t)
	s := d.session("", Options{Hook: true})
	for _, call := range []string{"cat ~/.aws/config", "fdisk -l", "pass --help", "kubectl get secrets", "aws configure get region", "f() { f; }", "gh auth token --help",
		"ssh -i ~/.ssh/id_ed25519 example.com uptime", "KUBECONFIG=~/.kube/config kubectl get pods"} {
		if got := s.Answer(t.Context(), d.request(call, "r")); got.Ended() {
			t.Errorf("%s: %+v", call, got)
		}
	}
}

func TestSuggestedLinesAllowOnlyTheirOwnKindOfCall(t *testing.T) {
	d := newDesk(t)
	seen := []string{"git push origin topic", "gh pr comment 1 -b done", "frobnicate status", "curl https://example.com/"}
	s := d.everyday("")
	for _, call := range append(seen, `cat "$F"`, "gh pr merge 1", "pkill node", `eval "$X"`, "sudo apt install jq", "supabase db reset") {
		s.Answer(t.Context(), d.request(call, ""))
	}
	suggestions, err := s.Suggest()
	d.must(err)
	var settings []Setting
	for _, suggestion := range suggestions {
		settings = append(settings, suggestion.Setting)
	}
	s = d.everyday(strings.Join(s.PolicyLines(settings), "\n"))
	d.wantAll(s, "ordinary", seen...)
	d.want(s, "", `rm -rf "$DIR"/*`, "unknown-path", "gh api -X DELETE repos/a/b", "remote-service", "git push --tags", "remote-service",
		"git push -f", "rewrite-history", "frobnicate destroy", "unknown-program", "curl -T a https://example.com/", "listed-host")
	d.want(s, "", "npm install left-pad", "package-install", "supabase db dump", "unknown-program")
	d.want(d.everyday(`gate.rules.remote-service = "allow"`), "", "git push", "ordinary")
}

func TestFewOrdinaryCallsAreStoppedInACheckout(t *testing.T) {
	s, all := newCheckout(t).everyday(""), commands(t, "checkout_ordinary.txt")
	var stopped []string
	for _, command := range all {
		if got := s.review(Request{Tool: "shell", Command: command}).verdict(); got.Decision != capability.Allow {
			stopped = append(stopped, command+": "+got.Rule)
		}
	}
	// Two end processes, one reads the home folder, and one has a function that calls itself.
	if len(stopped) != 4 {
		t.Errorf("%d of %d are stopped:\n%s", len(stopped), len(all), strings.Join(stopped, "\n"))
	}
}

// BenchmarkLargeCheckout has 50,000 committed files.
func BenchmarkLargeCheckout(b *testing.B) {
	d := newCheckout(b)
	for i := range 50_000 {
		d.write(fmt.Sprintf("%s/big/%d/%d.go", d.work, i/100, i), "package a")
	}
	d.commit(d.work, nil)
	s := d.everyday("")
	for _, call := range []string{"go test ./...", "rm -r big/7", "rm -r data", "git restore big/7", "git reset --hard", "rg a"} {
		b.Run(call, func(b *testing.B) {
			for b.Loop() {
				s.review(Request{Tool: "shell", Command: call})
			}
		})
	}
}

func TestALossThatCannotBeJudgedSaysWhy(t *testing.T) {
	d := newCheckout(t)
	says := func(want cause) {
		t.Helper()
		got := d.session("", Options{Preset: Everyday}).Answer(t.Context(), d.request("git status && git reset --hard", ""))
		if !strings.Contains(fmt.Sprintf("%+v", got), string(want)) {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
	d.write(d.work+"/.git/index", "damaged")
	says(isUnread)
	d.must(os.RemoveAll(d.work + "/.git"))
	says(isOutsideGit)
}
