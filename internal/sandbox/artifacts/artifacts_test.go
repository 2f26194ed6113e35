//go:build unix

package artifacts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var rules = Rules{MaxBytes: 1000, MaxCount: 40, Protected: func(name string) bool { return name == ".git/config" }}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

func TestPulledFilesAreNeverExecutable(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "new/out")
	shell(t, from, "mkdir -p bin; printf tool >bin/tool; chmod 6777 bin/tool; printf hi >'résumé 1.txt'")
	for range 2 { // the same files may be pulled again
		set, err := Check(t.Context(), from, to, rules)
		if err == nil {
			err = set.Pull(t.Context(), t.TempDir())
		}
		if err != nil {
			t.Fatal(err)
		}
		if tool := set.Files[0]; len(set.Files) != 2 || tool.Path != "bin/tool" || tool.Bytes != 4 || tool.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte("tool"))) {
			t.Errorf("listed %+v", set.Files)
		}
	}
	if info, err := os.Stat(filepath.Join(to, "bin/tool")); err != nil || info.Mode()&^0o644 != 0 {
		t.Errorf("mode %v, %v", info.Mode(), err)
	}
	if got := shell(t, to, "find . -type f | sort | tr '\\n' '\\0' | xargs -0 cat"); got != "toolhi" {
		t.Errorf("pulled %q", got)
	}
}

func TestRefusals(t *testing.T) {
	for script, why := range map[string]string{
		"ln -s /etc/hostname l":                      "is a link",
		"ln -s .. up":                                "is a link",
		"ln good hard":                               "is a link",
		"mkfifo pipe":                                "device, socket or pipe",
		`touch '..\..\x'`:                            "plain name",
		`touch "$(printf 'a\033[2Jb')"`:              "plain name",
		`touch "$(printf 'gpj.\342\200\256exe')"`:    "plain name",
		"touch ./--checkpoint=1":                     "plain name",
		"mkdir -p " + strings.Repeat("d/", 35):       "plain name",
		"mkdir .git; touch .git/config":              "protected",
		"truncate -s 1T sparse":                      "over the cap",
		"truncate -s 600 a b":                        "over the cap",
		"mkdir a; touch $(seq -f a/%g 20) $(seq 20)": "over 40",
	} {
		from := t.TempDir()
		shell(t, from, "echo >good; "+script)
		_, err := Check(t.Context(), from, t.TempDir(), rules)
		if _, refused := errors.AsType[*Refusal](err); refused != (why != "") || (refused && !strings.Contains(err.Error(), why)) {
			t.Errorf("%s: got %v, want %q", script, err, why)
		}
	}
}

func TestNothingIsReplacedOrWrittenThroughALink(t *testing.T) {
	const listing = "find .. | sort; cat z/f 2>&1 || true"
	for _, script := range []string{"mkdir z; echo mine >z/f", "ln -s ../outside z", "mkdir real; ln -s real z", "mkdir z; ln -s ../../outside/f z/f", "echo >z"} {
		from, parent := t.TempDir(), t.TempDir()
		to := filepath.Join(parent, "out")
		shell(t, from, "mkdir a z; echo theirs | tee a/f z/f")
		shell(t, parent, "mkdir out outside")
		// The folder changes after the check, so that Pull must hold alone.
		set, err := Check(t.Context(), from, to, rules)
		if err != nil {
			t.Fatal(err)
		}
		before := shell(t, to, script+"; "+listing)
		_, checkErr := Check(t.Context(), from, to, rules)
		for _, err := range []error{checkErr, set.Pull(t.Context(), t.TempDir())} {
			if refusal, ok := errors.AsType[*Refusal](err); !ok || !refusal.Taken {
				t.Errorf("%s: got %v", script, err)
			}
		}
		if after := shell(t, to, listing); after != before {
			t.Errorf("%s: left\n%s", script, after)
		}
	}
}
