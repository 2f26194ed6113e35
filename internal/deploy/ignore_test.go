//go:build unix

package deploy

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/internal/tree"
)

func filesKept(t *testing.T, dir string) (kept []string, err error) {
	rules := newIgnorer(t.Context(), backend.Uploads{IgnoreFile: ".railwayignore", NeverSent: ".git"}, dir)
	err = tree.Walk(t.Context(), dir, func(entry tree.Entry) error {
		isIgnored, err := rules.ignores(entry)
		if isIgnored {
			return fs.SkipDir
		}
		if !entry.Mode.IsDir() {
			kept = append(kept, entry.Name)
		}
		return err
	})
	slices.Sort(kept)
	return kept, err
}

func TestAnIgnoreFileLeavesOutWhatGitDoes(t *testing.T) {
	testenv.Need(t, "git", "git")
	files := map[string]string{}
	for name := range strings.FieldsSeq("a/a/a a/a/b.csv a/b/a a/b.csv b/a b/b/b b.csv #a !a") {
		files[name] = ""
	}
	dir := testenv.Plant(t, files)
	home := testenv.Plant(t, map[string]string{".gitconfig": "[core]\nexcludesFile = ~/everywhere\n"})
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/.gitconfig")
	git := func(args ...string) []string {
		command := exec.Command("git", args...)
		command.Dir, command.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + home}
		out, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		return slices.Sorted(strings.FieldsSeq(string(out)))
	}
	git("init")
	part := rapid.SampledFrom([]string{"a", "b", "*", "**", "*.csv", "?", "[ab]", "[!a]", `\#a`, `\!a`, "b*"})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "/", "!", "!/", "#"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "parts"), "/") +
			rapid.SampledFrom([]string{"", "", "/", "  "}).Draw(t, "end")
	})
	testenv.Property(t, func(r *rapid.T) {
		for _, file := range []string{dir + "/.gitignore", dir + "/a/.gitignore", dir + "/.git/info/exclude", home + "/everywhere"} {
			os.WriteFile(file, []byte(strings.Join(rapid.SliceOfN(line, 0, 3).Draw(r, "lines"), "\n")), 0o644)
		}
		got, err := filesKept(t, dir)
		if want := git("ls-files", "--others", "--exclude-standard"); err != nil || !slices.Equal(got, want) {
			r.Fatalf("got %q, %v; git keeps %q", got, err, want)
		}
	})
}

func TestAnIgnoreFileAboveTheFolderCountsAsWindowsSavedIt(t *testing.T) {
	dir := testenv.Plant(t, map[string]string{".railwayignore": "\ufeff/web/private/\r\n*.csv\r\n", "web/private/a": "", "web/b.csv": "", "web/c": ""})
	if got, err := filesKept(t, dir+"/web"); !slices.Equal(got, []string{"c"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnIgnoreFileThatIsNotUnderstoodStopsTheUpload(t *testing.T) {
	dir := testenv.Plant(t, map[string]string{".railwayignore": "a\nprivate[\n"})
	if _, err := filesKept(t, dir); !strings.Contains(fmt.Sprint(err), ".railwayignore:2") {
		t.Errorf("got %v", err)
	}
}

func TestEachKindOfIgnoreFileHasItsPlace(t *testing.T) {
	for _, test := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"a repository's, above the folder", map[string]string{".git/HEAD": "", ".gitignore": "*.csv"}, "b"},
		{"one that names the folder itself", map[string]string{".git/HEAD": "", ".gitignore": "web/"}, "a.csv b"},
		{"one above the repository", map[string]string{"web/.git/HEAD": "", ".gitignore": "*"}, "a.csv b"},
		{"with no repository", map[string]string{".gitignore": "*", "web/.gitignore": "*.csv"}, ".gitignore b"},
		{"Railway's wins from afar", map[string]string{".railwayignore": "!b", "web/.gitignore": "*"}, "b"},
		{"ripgrep's", map[string]string{".ignore": "b"}, "a.csv"},
		{"a folder of that name", map[string]string{".ignore/notes": "b"}, "a.csv b"},
		{"the template for macOS", map[string]string{"web/.gitignore": "Icon[\r]\n*.csv"}, ".gitignore b"},
		{"a work tree's", map[string]string{
			"web/.git": "gitdir: ../main/trees/web\n", "main/trees/web/commondir": "../..\n", "main/info/exclude": "/b",
		}, "a.csv"},
	} {
		test.files["web/a.csv"], test.files["web/b"] = "", ""
		if got, err := filesKept(t, testenv.Plant(t, test.files)+"/web"); strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, %v", test.name, got, err)
		}
	}
}
