//go:build linux

package rig

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// Finds fails the test unless a check has the status, and each text in its summary.
func Finds(t *testing.T, reply clitest.Reply, id string, status report.Status, texts ...string) {
	t.Helper()
	check := reply.Check(id)
	for _, text := range append(texts, "") {
		if check.Status != status || !strings.Contains(check.Summary, text) {
			t.Errorf("%s is %s: %s; want %s with %q", id, check.Status, check.Summary, status, text)
			return
		}
	}
}

// WantNext checks where a next command is to be run, and a part of it.
func WantNext(t *testing.T, err *report.Error, on report.Source, part string) {
	t.Helper()
	if err.Next.On != on || !strings.Contains(err.Next.Command, part) {
		t.Fatalf("want %q on the %s, got %+v for: %s", part, on, err.Next, err.Message)
	}
	if out, failed := exec.Command("sh", "-nc", err.Next.Command).CombinedOutput(); failed != nil {
		t.Errorf("%q is not shell: %s", err.Next.Command, out)
	}
}

func NamesIn(reply clitest.Reply) string {
	var names []string
	for _, result := range reply.Report().Results {
		names = append(names, result.Target)
	}
	return strings.Join(names, " ")
}

// LeavesNothing waits until the account has no process, and then looks in the temp folder.
func (w World) LeavesNothing(t *testing.T, account string) {
	t.Helper()
	testenv.Eventually(t, account+" has no process", func() bool { return len(w.Lab.Processes(account)) == 0 })
	if left, _ := os.ReadDir(w.Lab.Tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
