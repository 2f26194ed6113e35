//go:build linux

package deploy

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// workerWorld has an app with the process runner.
func workerWorld(t *testing.T, more string) *world {
	w := newWorld(t)
	w.describe("runner = 'process'\nstart = ['serve']\nenv_file = 'shared/app.env'\n" + more)
	w.write("shared/app.env", "")
	t.Cleanup(func() {
		process, _ := os.Readlink(w.path(".spark-remote-shop/process"))
		if pid, err := strconv.Atoi(strings.Split(process, "-")[0]); err == nil {
			syscall.Kill(-pid, syscall.SIGKILL)
		}
	})
	return w
}

func program(script string) map[string]string {
	return map[string]string{"serve": "#!/bin/sh\n" + script + "\n"}
}

func TestAnEditedEnvFileIsAChangeAndNoLogIsLost(t *testing.T) {
	t.Parallel()
	w := workerWorld(t, "env = {PLAIN = 'a $b'}\n")
	app := program(`echo "$PLAIN $COLOUR"; exec sleep 300`)
	for _, colour := range []string{"red", "tan"} {
		w.write("shared/app.env", "COLOUR="+colour)
		w.deployed(app)
		w.want(w.release(app), report.OutcomeUnchanged, "")
	}
	// Its helper lives on, but the app has exited.
	w.want(w.release(program("sleep 300 &\necho failed")), report.OutcomeRolledBack, report.DeployFailed)
	w.holds("app.log.1", "failed\n")
	logs, _ := filepath.Glob(w.path("logs/*"))
	if len(logs) != 2 {
		t.Fatal(logs)
	}
	w.holds("logs/"+filepath.Base(logs[0]), "a $b red\n")
	w.holds("logs/"+filepath.Base(logs[1]), "a $b tan\n")
}

func TestWorkersThatOutliveTheirMasterAreStopped(t *testing.T) {
	t.Parallel()
	w := workerWorld(t, "")
	w.deployed(program("env -i sleep 300 &\necho $$ $! >../../shared/pids\nwait"))
	pids, _ := os.ReadFile(w.path("shared/pids"))
	var master, worker int
	fmt.Sscan(string(pids), &master, &worker)
	isGone := func(pid int) bool {
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		return err != nil
	}
	syscall.Kill(master, syscall.SIGKILL)
	testenv.Eventually(t, "the master is gone", func() bool { return isGone(master) })
	w.deployed(program("exec sleep 300"))
	if !isGone(worker) {
		syscall.Kill(worker, syscall.SIGKILL)
		t.Error("the old worker still runs")
	}
}

func TestTheLogTailMasksEverySpelling(t *testing.T) {
	t.Parallel()
	w := workerWorld(t, "")
	asJSON := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted[1 : len(quoted)-1])
	}
	// Each has the word plum, which no spelling hides by itself.
	for _, value := range []string{`plum<u&m"7\z`, "a+plum/c=d e", `it's [plum]^$.*`, "жé-plum😀", "100%25plum%"} {
		password := value + "2"
		spellings := []string{
			value, asJSON(value), asJSON(asJSON(value)), url.QueryEscape(value), url.QueryEscape(url.PathEscape(value)),
			html.EscapeString(value), fault.Quote(value), strconv.QuoteToASCII(value),
			strings.ReplaceAll(password, "plum", "plums"), "a-plum-in-a-document",
		}
		address := url.URL{Scheme: "pg", User: url.UserPassword("shop", spellings[8]), Host: "db"}
		w.write("shared/app.env", fmt.Sprintf("A=%s\nB=%s\nC={\"k\": \"a-plum-in-a-document\"}\n",
			strings.ReplaceAll(value, `\`, `\\`), &address))
		result := w.release(program("cat <<'END'\nsaw " + strings.Join(spellings, " here\nsaw ") + " here\nEND\nexit 1"))
		if len(result.Deploy.Log) != len(spellings) {
			t.Fatalf("%q, with %+v", result.Deploy.Log, result.Error)
		}
		for _, line := range result.Deploy.Log {
			if strings.Contains(line, "plum") || !strings.HasPrefix(line, "saw ") || !strings.HasSuffix(line, " here") {
				t.Errorf("of %q, the log shows %s", value, line)
			}
		}
	}
}
