//go:build linux

package check

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func TestEachBadLogCostsOnlyItself(t *testing.T) {
	w := rig.NewWorld(t)
	dir, token := w.Lab.Dir+"/logs", strings.Repeat("q7", 20)
	var good strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&good, "line %d\n", i)
	}
	good.WriteString("Authorization: Bearer " + token + "\n\x1b[2Jred " + strings.Repeat("x", 1000) + "\n")
	if err := errors.Join(
		os.MkdirAll(dir+"/.ssh", 0o755),
		os.WriteFile(dir+"/app-1.log", []byte(good.String()), 0o644),
		os.Symlink("app-1.log", dir+"/app.log"),
		os.WriteFile(dir+"/binary", []byte("quince\x00\n"), 0o644),
		os.WriteFile(dir+"/one-line", bytes.Repeat([]byte("quince "), 100_000), 0o644),
		os.WriteFile(dir+"/closed", []byte("quince\n"), 0o600),
		os.WriteFile(dir+"/.env", []byte("quince\n"), 0o644),
		os.Symlink(".env", dir+"/to-secret"),
		os.WriteFile(dir+"/.ssh/config", []byte("quince\n"), 0o644),
		os.Symlink(".ssh", dir+"/folder"),
		syscall.Mkfifo(dir+"/pipe", 0o644),
	); err != nil {
		t.Fatal(err)
	}
	bad := []string{"binary", "one-line", "closed", "to-secret", "folder/config", "pipe", "missing"}
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}))
	w.Run("probe", "run", "logs", "--json").Fails(1, report.NoFindings)
	w.Run("set", "box", "logs="+dir+"/.env").Exits(2).Says("secret file")
	w.Run("set", "box", "logs=--since").Exits(2)
	w.Run("set", "box", "logs="+dir+"/app.log,no-such-unit,"+dir+"/"+strings.Join(bad, ","+dir+"/")).Exits(0)

	reply := w.Run("probe", "run", "logs", "--json").Exits(1).Omits("quince", token, `\u001b`, strings.Repeat("x", 500))
	if logs := reply.Result().Logs; len(logs) != 1 || len(logs[0].Lines) != 50 || logs[0].Lines[0] != "line 199952" {
		t.Errorf("%.60v", logs)
	}
	for _, name := range bad {
		rig.Finds(t, reply, "log:"+dir+"/"+name, report.Fail, "could not look")
	}
	rig.Finds(t, reply, "log:no-such-unit", report.Fail, "could not look")
	w.Run("probe", "run", "logs").Exits(1).Says("  | line 199999")
}

func TestALockedKeyReadsOnlyTheListedLogs(t *testing.T) {
	w := rig.NewWorld(t)
	account, listed, other := w.Lab.Add(sshtest.Account{}), w.LabFile("cannot reach the database\n"), w.LabFile("quince\n")
	w.Box(account, w.Lab.OpenSSH(sshtest.Options{}))
	w.Write("profiles/web.toml", fmt.Sprintf("version = 1\nlogs = [%q]\n", listed))
	w.Run("set", "box", "use=web").Exits(0)
	w.LockKey(account, strings.NewReplacer())
	w.Run("probe", "run", "logs").Exits(0).Says("cannot reach")
	w.Run("set", "box", "logs="+other).Exits(0)
	w.Run("probe", "run", "logs", "--json").Omits("quince").Fails(1, report.ChecksNotAuthorized)
}
