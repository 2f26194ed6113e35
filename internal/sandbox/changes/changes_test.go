//go:build unix

package changes

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

// A layout maps paths to contents: "/" is a folder, "-> x" a link, and a leading
// "#!" an executable.
type layout map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (files layout) write(t testing.TB, dir string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		place, content := filepath.Join(dir, name), files[name]
		must(t, os.MkdirAll(filepath.Dir(place), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, place))
		} else if content == "/" {
			must(t, os.MkdirAll(place, 0o755))
		} else if strings.HasPrefix(content, "#!") {
			must(t, os.WriteFile(place, []byte(content), 0o755))
		} else {
			must(t, os.WriteFile(place, []byte(content), 0o644))
		}
	}
}

// become empties a folder and fills it anew, as a lane that downloads does.
func (files layout) become(t testing.TB, dir string) {
	must(t, RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o755))
	files.write(t, dir)
}

func read(t testing.TB, dir string) layout {
	t.Helper()
	files := layout{}
	must(t, filepath.Walk(dir, func(place string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(dir, place)
		switch {
		case err != nil || name == ".":
		case info.IsDir():
			files[name] = "/"
		case info.Mode().IsRegular():
			var data []byte
			data, err = os.ReadFile(place)
			files[name] = string(data)
			if strings.HasPrefix(files[name], "#!") != (info.Mode()&0o100 != 0) {
				files[name] += " with mode " + info.Mode().String()
			}
		default:
			target, _ := os.Readlink(place)
			files[name] = "-> " + target
		}
		return err
	}))
	return files
}

func wantTree(t testing.TB, dir string, want layout) {
	t.Helper()
	if diff := cmp.Diff(want, read(t, dir)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", dir, diff)
	}
}

var testRules = Rules{MaxBytes: 8 << 20, Protected: func(name string) bool { return strings.HasPrefix(name, ".git/hooks/") }}

func isSecret(name string) bool { return filepath.Base(name) == ".env" }

func prepare(t testing.TB, files layout) *Copy {
	t.Helper()
	source := t.TempDir()
	files.write(t, source)
	copied, err := Prepare(context.Background(), source, filepath.Join(t.TempDir(), "copy"), Selection{LeaveOut: isSecret, MaxBytes: 1 << 40})
	must(t, err)
	return copied
}

func diffOf(t testing.TB, copied *Copy) *Diff {
	t.Helper()
	diff, err := copied.Diff(context.Background())
	must(t, err)
	return diff
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func TestPrepareLeavesOutSecretsAndFollowsNoLink(t *testing.T) {
	outside, source := t.TempDir(), t.TempDir()
	layout{"private": "canary"}.write(t, outside)
	layout{"a/.env": "secret", "a/run": "#!x", "out": "-> " + outside, "empty": "/"}.write(t, source)
	must(t, syscall.Mkfifo(filepath.Join(source, "pipe"), 0o600))
	then := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	must(t, os.Chtimes(filepath.Join(source, "a/run"), then, then))

	copied, err := Prepare(t.Context(), source, filepath.Join(t.TempDir(), "copy"), Selection{LeaveOut: isSecret, MaxBytes: 1 << 40})
	must(t, err)
	wantTree(t, copied.Dir, layout{"a": "/", "a/run": "#!x", "out": "-> " + outside, "empty": "/"})
	if want := []string{"a/.env", "pipe"}; !slices.Equal(copied.LeftOut, want) {
		t.Errorf("left out %q, want %q", copied.LeftOut, want)
	}
	if info, _ := os.Stat(filepath.Join(copied.Dir, "a/run")); !info.ModTime().Equal(then) {
		t.Errorf("the copy's time is %v", info.ModTime())
	}
	if list := diffOf(t, copied).List(); len(list) != 0 {
		t.Errorf("an untouched copy has changes: %v", list)
	}
}

func TestDiffGoesByContents(t *testing.T) {
	copied := prepare(t, layout{"forged": "aaa", "touched": "x", "mode": "x", "gone/f": "x", "hollow": "/", "keep/.env": "s", "keep/f": "x"})
	shell(t, copied.Dir, `cp -p forged was; printf bbb >forged; touch -r was forged; rm was; touch touched; chmod g+w touched
		chmod +x mode; rm -r gone hollow keep; mkdir -p new/deep bare; echo >new/deep/f; chmod 0 new/deep/f new/deep`)
	want := []report.Change{
		{Path: "bare/", Kind: "added"}, {Path: "forged", Kind: "modified"}, {Path: "gone/f", Kind: "deleted"},
		{Path: "hollow/", Kind: "deleted"}, {Path: "keep/f", Kind: "deleted"}, {Path: "mode", Kind: "modified"},
		{Path: "new/deep/f", Kind: "added"},
	}
	diff := diffOf(t, copied)
	if diff := cmp.Diff(want, diff.List()); diff != "" {
		t.Fatal(diff)
	}
	must(t, diff.Apply(t.Context(), testRules, t.TempDir()))
	if got := read(t, copied.Source); got["keep/.env"] != "s" || got["forged"] != "bbb" || got["gone"] != "" {
		t.Errorf("after apply: %v", got)
	}
}

func TestApplyRefusesAndLandsNothing(t *testing.T) {
	for script, why := range map[string]string{
		"echo >.git/hooks/pre-commit":    "protected path",
		"rm -r .git":                     "protected path",
		"mkdir " + stagePrefix + "x":     "protected path",
		"ln -s .git/hooks/old note":      "link to a protected path",
		"echo >a/.env":                   "left out",
		"rm -r a; echo >a":               "left out",
		"mkfifo pipe":                    "device, socket or pipe",
		"echo >s; chmod u+s s":           "setuid",
		"ln -s /etc/hostname l":          "leads out",
		"ln -s ../../x a/l":              "leads out",
		"ln -s . dot; ln -s dot/../x l":  "leads out",
		"ln -s outside/x l":              "leads out",
		"truncate -s 1T sparse":          "over the cap",
		"truncate -s 5M one; ln one two": "over the cap",
	} {
		t.Run(script, func(t *testing.T) {
			copied := prepare(t, layout{"data": "before", ".git/hooks/old": "x", "a/.env": "s", "outside": "-> " + t.TempDir()})
			before := read(t, copied.Source)
			shell(t, copied.Dir, "echo after >data; "+script)
			err := diffOf(t, copied).Apply(t.Context(), testRules, t.TempDir())
			if _, ok := errors.AsType[*Refusal](err); !ok || !strings.Contains(err.Error(), why) {
				t.Errorf("got %v, want a refusal with %q", err, why)
			}
			wantTree(t, copied.Source, before)
		})
	}
}

func TestApplyReplacesALinkAndNotItsTarget(t *testing.T) {
	outside := t.TempDir()
	layout{"f": "theirs"}.write(t, outside)
	copied := prepare(t, layout{"dir": "-> " + outside, "file": "-> " + outside + "/f"})
	after := layout{"dir": "/", "dir/f": "ours", "file": "ours"}
	after.become(t, copied.Dir)
	must(t, diffOf(t, copied).Apply(t.Context(), testRules, t.TempDir()))
	wantTree(t, copied.Source, after)
	wantTree(t, outside, layout{"f": "theirs"})
}

func TestApplyDoesNotWidenAccess(t *testing.T) {
	copied := prepare(t, layout{"private": "x"})
	must(t, os.Chmod(filepath.Join(copied.Source, "private"), 0o600))
	shell(t, copied.Dir, "echo y >private; echo >new; chmod 777 private new")
	must(t, diffOf(t, copied).Apply(t.Context(), testRules, t.TempDir()))
	for name, most := range map[string]fs.FileMode{"private": 0o700, "new": 0o755} {
		if info, _ := os.Stat(filepath.Join(copied.Source, name)); info.Mode()&^most != 0 || info.Mode()&0o100 == 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestUsersChangeIsAConflict(t *testing.T) {
	for _, script := range []string{
		"cp -p edit was; printf mine >edit; touch -r was edit; rm was", "rm edit", "echo mine >drop", "echo mine >new",
		"echo mine >old/extra", "mv sub elsewhere; ln -s elsewhere sub", "rm -r sub",
	} {
		t.Run(script, func(t *testing.T) {
			copied := prepare(t, layout{"edit": "orig", "drop": "orig", "old/f": "orig", "sub/f": "orig", "z": "orig"})
			layout{"edit": "theirs", "new": "theirs", "sub/f": "orig", "sub/g": "theirs", "z": "theirs"}.become(t, copied.Dir)
			shell(t, copied.Source, script)
			mine := read(t, copied.Source)
			err := diffOf(t, copied).Apply(t.Context(), testRules, t.TempDir())
			if _, ok := errors.AsType[*Conflict](err); !ok {
				t.Errorf("got %v, want a conflict", err)
			}
			wantTree(t, copied.Source, mine)
		})
	}
}

func TestUsersOtherChangesAreKept(t *testing.T) {
	copied := prepare(t, layout{"a": "orig", "b": "orig"})
	layout{"a": "theirs", "b": "orig"}.become(t, copied.Dir)
	layout{"b": "mine", "c": "mine"}.write(t, copied.Source)
	must(t, diffOf(t, copied).Apply(t.Context(), testRules, t.TempDir()))
	wantTree(t, copied.Source, layout{"a": "theirs", "b": "mine", "c": "mine"})
}

func TestEndlessNestingIsAnErrorAndIsRemoved(t *testing.T) {
	copied := prepare(t, layout{})
	must(t, os.MkdirAll(filepath.Join(copied.Dir, strings.Repeat("d/", tree.MaxDepth+5)), 0o755))
	if _, err := copied.Diff(t.Context()); !errors.Is(err, tree.ErrTooDeep) {
		t.Errorf("got %v", err)
	}
	must(t, os.Chmod(filepath.Join(copied.Dir, "d/d"), 0))
	must(t, RemoveAll(copied.Dir))
}
