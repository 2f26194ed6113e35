//go:build linux

package check

import (
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func TestMainJob(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Add("box", w.Lab.Anyone(), server)
	w.Run("smoke", "--json").Fails(3, report.DoctorStale)
	before, _ := os.Stat(w.Lab.Tmp)
	for mode, args := range [][]string{{"doctor"}, {"smoke", "--dry-run"}, {"cleanup", "--dry-run"}} {
		if reply := w.Run(args...).Exits(0); !strings.HasPrefix(reply.Stdout, []string{"read-only", "dry-run", "dry-run"}[mode]) {
			t.Errorf("wrong first word from %v", reply)
		}
	}
	if after, _ := os.Stat(w.Lab.Tmp); !after.ModTime().Equal(before.ModTime()) {
		t.Error("a doctor or a dry run wrote in the temp folder")
	}
	if reply := w.Run("smoke", "box").Exits(0).Says("risk:", "last doctor").Omits("\x1b"); !strings.HasPrefix(reply.Stdout, "mutating") {
		t.Errorf("wrong first word from %v", reply)
	}
	logins := server.Logged("Accepted publickey")
	result := w.Run("smoke", "box", "--doctor", "--json").Exits(0).Result()
	if got := server.Logged("Accepted publickey") - logins; got != 1 {
		t.Errorf("smoke --doctor logged in %d times", got)
	}
	if result.Cleanup != report.Confirmed || result.Identity.HostKey != server.Keys[0].Fingerprint() || len(result.Probes) != 2 {
		t.Errorf("result: %+v", result)
	}
	if left, _ := os.ReadDir(w.Lab.Tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
