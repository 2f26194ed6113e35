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
	reply.Says("shows the file's mode, owner and group", "stops at what is missing", "sudo usermod -aG GROUP ACCOUNT")
	rig.Finds(t, reply, "log:no-such-unit", report.Fail, "could not look")
	w.Run("probe", "run", "logs").Exits(1).Says("  | line 199999", "NOT DONE").Omits("READY")
}

func TestALogIsReadAsServicesReallyWriteIt(t *testing.T) {
	w := rig.NewWorld(t)
	dir := w.Lab.Dir + "/shared/log"
	long := "é boom postgres://app:" + strings.Repeat("q7", 10) + "@db/app" + strings.Repeat(" é", 3000)
	if err := errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(dir+"/long.log", []byte(long+"\nsum 1+\nThe end.\n"), 0o644),
		os.WriteFile(dir+"/truncated.log", append(make([]byte, 100_000), "after the hole\n"...), 0o644),
		os.WriteFile(dir+"/access.log.20270102", []byte("by a hard link\n"), 0o644),
		os.Link(dir+"/access.log.20270102", dir+"/access"),
		os.WriteFile(dir+"/messages", []byte("by a linked folder\n"), 0o644),
		os.Symlink(dir, w.Lab.Dir+"/current"),
	); err != nil {
		t.Fatal(err)
	}
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}))
	w.Run("set", "box", "logs="+dir+"/").Exits(2).Says("ends in a slash")
	w.Run("set", "box", fmt.Sprintf("logs=%s/long.log,%[1]s/truncated.log,%[1]s/access,%s/current/messages", dir, w.Lab.Dir)).Exits(0)
	w.Run("probe", "run", "logs").Exits(0).Omits("q7").
		Says("| é boom postgres://app:[REDACTED]@db/app é é", "| sum 1+\n", "| The end.\n", "| after the hole", "| by a hard link", "| by a linked folder")
}

// The holder of a locked key need not use our client, so this reads what the host sends.
func TestAHostSendsNoSecretFileThatALogLeadsTo(t *testing.T) {
	w := rig.NewWorld(t)
	dir := w.Lab.Dir + "/logs"
	secret := func(name string) error { return os.WriteFile(dir+"/"+name, []byte("quince\n"), 0o644) }
	if err := errors.Join(
		os.MkdirAll(dir+"/.kube", 0o755), os.MkdirAll(dir+"/run/secrets", 0o755),
		os.WriteFile(dir+"/good.log", []byte("medlar\n"), 0o644),
		secret(".kube/config"), os.Symlink(".kube", dir+"/hidden"),
		secret("run/secrets/db"), os.Symlink("run/secrets", dir+"/mounted"),
		secret("server.key"), os.Symlink("server.key", dir+"/server"),
		secret("app.log.pem"), os.Symlink("app.log.pem", dir+"/app.log"),
		secret(".env"), os.Link(dir+"/.env", dir+"/hard.log"),
	); err != nil {
		t.Fatal(err)
	}
	account, sent := w.Lab.Add(sshtest.Account{}), w.LabFile("")
	os.Chmod(sent, 0o666)
	w.Box(account, w.Lab.OpenSSH(sshtest.Options{}))
	names := []string{"good.log", "hidden/config", "mounted/db", "server", "app.log", "hard.log"}
	w.Run("set", "box", "logs="+dir+"/"+strings.Join(names, ","+dir+"/")).Exits(0)
	w.LockKey(account, strings.NewReplacer(`command="exec `, `command="`, `" ssh-`, ` | tee -a `+sent+`" ssh-`))
	w.Run("probe", "run", "logs").Exits(1).Says("it leads to a secret file", "hard link").Omits("list that path")
	if text, _ := os.ReadFile(sent); !bytes.Contains(text, []byte("medlar")) || bytes.Contains(text, []byte("quince")) {
		t.Errorf("the host sent:\n%s", text)
	}
}

func TestALogThatBecomesALinkAfterItsChecksIsNotRead(t *testing.T) {
	w := rig.NewWorld(t)
	dir := w.Lab.Dir + "/logs"
	w.Lab.Run("mkdir", "-m", "777", dir)
	w.Lab.Run("cp", "/usr/bin/readlink", dir)
	w.Lab.Append(dir+"/app.log", "medlar\n")
	w.Lab.Append(dir+"/.env", "quince\n")
	// This readlink swaps the log as soon as it has told where the log leads.
	swapping := w.LabFile(fmt.Sprintf("#!/bin/sh\n%s/readlink \"$@\"\n[ \"$2\" != %[1]s/app.log ] || ln -sf .env \"$2\"\n", dir))
	os.Chmod(swapping, 0o755)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared("mount --bind "+swapping+" /usr/bin/readlink"), "logs="+dir+"/app.log")
	w.Run("probe", "run", "logs").Exits(1).Says("it was replaced").Omits("quince")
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
