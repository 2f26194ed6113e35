package fault

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// The words hold only shell syntax and letters that name no program.
func TestAQuotedWordIsOneWordInEveryShell(t *testing.T) {
	words := []string{"", "=q", "$(q)", "`q`", "it's", `q\`, `\'`, "q q", "*", "{q,j}", "~q", "#q", "%1", "é"}
	for seed := range 200 {
		words = append(words, "q"+rapid.StringMatching("[qj '\"\\\\$`;&|<>()*?~#={}\\[\\]-]{1,8}").Example(seed))
	}
	var script strings.Builder
	for _, word := range words {
		script.WriteString(OnClient(`printf '%%s\n' %s`, word).Command + "\n")
	}
	for _, shell := range []string{"dash", "bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			command := exec.Command(testenv.Need(t, shell, shell), "-c", script.String())
			command.Dir = t.TempDir()
			command.Env = []string{"HOME=" + command.Dir, "PATH=/usr/bin:/bin", "LANG=C.UTF-8"}
			out, err := command.Output()
			got := strings.Split(string(out), "\n")
			if err != nil || len(got) != len(words)+1 {
				t.Fatalf("%v: %d lines for %d words", err, len(got)-1, len(words))
			}
			for i, word := range words {
				if got[i] != word {
					t.Errorf("%s came out as %s, not %s", Quote(word), got[i], word)
				}
			}
		})
	}
}

func TestPathsUnderTheHomeKeepTheirTilde(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for path, want := range map[string]string{"/home/me/a b": "~/'a b'", "/home/me/.ssh/id": "~/.ssh/id", "/home/meg/id": "/home/meg/id"} {
		if got := Quote(Tilde(path)); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
