package lane

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestTheLoaderHoldsNothingThatALoginShellOrAuthorizedKeysAlters(t *testing.T) {
	if at := strings.IndexAny(loader, "'\"\\\n!"); at >= 0 {
		t.Errorf("it holds %q", loader[at])
	}
}

func TestTheLoaderRunsExactlyWhatWasHashed(t *testing.T) {
	const script = "set -- $t\nprintf '%s|' \"$n\" $# '  *\t\\\\ [a] ~ {a,b}'\n"
	for shell, argv := range map[string][]string{"dash": nil, "bash": {"--posix"}, "busybox": {"sh"}, "zsh": {"--emulate", "sh"}} {
		t.Run(shell, func(t *testing.T) {
			load := func(sent, hashed string) (string, int) {
				command := exec.Command(testenv.Need(t, shell, shell), append(argv, "-c", loader, "sr", "00", fmt.Sprintf("%x", sha256.Sum256([]byte(hashed))))...)
				command.Stdin = bytes.NewReader(payload(sent, "nonce", 5, "a b"))
				out, _ := command.CombinedOutput()
				return strings.TrimPrefix(string(out), "\n"+readyLine+"\n"), command.ProcessState.ExitCode()
			}
			if out, status := load(script, script); out != "nonce|3|  *\t\\\\ [a] ~ {a,b}|" || status != 0 {
				t.Errorf("exit %d, and printed %q", status, out)
			}
			altered := []string{"", script + "echo more\n", strings.Replace(script, "  *", " *", 1), strings.Replace(script, "\n", " ", 1)}
			for _, control := range []string{"\x01", "\x7f", "\x81", "\x88", "\r"} {
				altered = append(altered, strings.Replace(script, "*", control+"*", 1))
			}
			for _, sent := range altered {
				if out, status := load(sent, script); out != "" || status != exitWrongHash {
					t.Errorf("%q: exit %d, and printed %q", sent, status, out)
				}
			}
		})
	}
}
