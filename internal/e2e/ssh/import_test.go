//go:build linux

package ssh

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/importer"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

// configuration is every file of the home that people edit.
func configuration(w rig.World) map[string]string {
	files := map[string]string{}
	fs.WalkDir(os.DirFS(w.Home), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "state/") {
			files[name] = w.Read(name)
		}
		return nil
	})
	return files
}

func wantImported(t *testing.T, reply clitest.Reply, added, existing, skipped, pinned int) {
	t.Helper()
	var document struct{ Import importer.Summary }
	json.Unmarshal([]byte(reply.Exits(0).Stdout), &document)
	if got := document.Import; got.Added != added || got.Existing != existing || got.Skipped != skipped || got.Pinned != pinned {
		t.Fatalf("want %d added, %d existing, %d skipped and %d pinned from %v", added, existing, skipped, pinned, reply)
	}
}

func TestImportedSSHConfigReachesHostsAndRunsNothing(t *testing.T) {
	w := rig.NewWorld(t)
	account, gate, inner := w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}), w.Lab.OpenSSH(sshtest.Options{})
	ran := filepath.Join(w.UserHome, "ran")
	w.UserFile(".ssh/conf.d/gate", fmt.Sprintf("Host Gate\n  Port %d\n", gate.Port))
	config := w.UserFile(".ssh/config", fmt.Sprintf(`Include %s/.ssh/conf.d/*
Host inner
  Port %d
  ProxyJump Gate
Host piped
  ProxyCommand touch %[3]s
Host matched
Match originalhost matched exec "touch %[3]s"
  Port 2
Host *
  HostName 127.0.0.1
  User %s
  IdentityFile %s
`, w.UserHome, inner.Port, ran, account, w.Lab.Key))
	known := w.UserFile("known", fmt.Sprintf("[127.0.0.1]:%d %s\n[127.0.0.1]:%d %s\n", gate.Port, gate.Keys[0].Public(), inner.Port, inner.Keys[0].Public()))
	w.Lab.Run("ssh-keygen", "-q", "-H", "-f", known)

	reply := w.Run("import", "ssh-config", config, "--known-hosts", known, "--dry-run").Exits(0).Says("ProxyCommand", "Match exec", "2 to add")
	if _, err := os.Stat(w.Home); err == nil || !strings.HasPrefix(reply.Stdout, "dry-run") {
		t.Fatalf("a dry run made the home, or did not say what it is: %v", reply)
	}
	wantImported(t, w.Run("import", "ssh-config", config, "--json"), 2, 0, 2, 0)
	w.Run("doctor", "inner", "--json").Fails(4, report.HostKeyUntrusted)
	wantImported(t, w.Run("import", "ssh-config", config, "--known-hosts", known, "--json"), 0, 2, 2, 2)
	if _, err := os.Stat(ran); err == nil || gate.Logged("127.0.0.1 port") > 1 {
		t.Errorf("an import ran a command or connected: %s", gate.Log())
	}
	w.Run("set", "inner", rig.AnyPrivilege()).Exits(0)
	if via := w.Run("doctor", "inner", "--json").Exits(0).Result().Identity.Via; !slices.Equal(via, []string{"gate"}) {
		t.Errorf("via %v", via)
	}

	files, log := configuration(w), w.Read("state/audit.jsonl")
	wantImported(t, w.Run("import", "ssh-config", config, "--known-hosts", known, "--json"), 0, 2, 2, 0)
	if !maps.Equal(files, configuration(w)) || log != w.Read("state/audit.jsonl") {
		t.Error("repeating an import changed the home")
	}
	w.Run("audit", "--target", "gate").Exits(0).Says("import")
	w.Run("audit", "verify").Exits(0)
}

func TestImportedInventoryHasTagsAndNoPasswords(t *testing.T) {
	w := rig.NewWorld(t)
	const password = "orchard-lantern-41"
	for name, text := range map[string]string{
		"hosts":     "[web]\nweb[1:2].example.com ansible_password=" + password + "\n[prod:children]\nweb\n[prod:vars]\nansible_user=deploy\n",
		"hosts.yml": "prod:\n  vars: {ansible_user: deploy}\n  children:\n    web:\n      hosts:\n        web[1:2].example.com: {ansible_password: " + password + "}\n",
	} {
		os.RemoveAll(w.Home)
		w.Run("import", "ansible", w.UserFile(name, text)).Exits(0).Says("2 added", "spark-remote trust web1.example.com").Omits(password)
		results := w.Run("list", "--json").Exits(0).Report().Results
		if len(results) != 2 || results[1].Identity.User != "deploy" || !slices.Equal(results[1].Tags, []string{"prod", "web"}) {
			t.Errorf("%s gave %+v", name, results)
		}
		if strings.Contains(fmt.Sprint(configuration(w))+w.Read("state/audit.jsonl"), password) {
			t.Errorf("the password of %s was copied", name)
		}
	}
}

func TestImportedSparkTargetKeepsItsTrust(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.UserFile(".spark/config/ssh_known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", server.Port, server.Keys[0].Public()))
	entry := fmt.Sprintf(`{"schema_version": 1, "targets": {"box": {"host": "127.0.0.1", "port": %d, "user": %q, "identity_file": %q,
		"host_key_status": "trusted", "host_key_fingerprint": "FINGERPRINT"}}}`, server.Port, w.Lab.Anyone(), w.Lab.Key)
	w.UserFile(".spark/config/ssh_targets.json", strings.Replace(entry, "FINGERPRINT", w.Lab.Key.Fingerprint(), 1))
	wantImported(t, w.Run("import", "spark", "--json"), 1, 0, 0, 0)
	w.UserFile(".spark/config/ssh_targets.json", strings.Replace(entry, "FINGERPRINT", server.Keys[0].Fingerprint(), 1))
	wantImported(t, w.Run("import", "spark", "--json"), 0, 1, 0, 1)
	w.Run("set", "box", rig.AnyPrivilege()).Exits(0)
	w.Run("doctor", "box").Exits(0)
}

func TestAFailedImportChangesNothing(t *testing.T) {
	w := rig.NewWorld(t)
	w.Register("old", "someone", 2201, w.Lab.Key)
	before := configuration(w)
	good := w.UserFile("good", "Host old\n  User other\nHost one two\n  User deploy\n")
	known := w.UserFile("known", "one "+w.Lab.Key.Public()+"\n")
	fails := func(status int, code report.Code, text string, args ...string) {
		t.Helper()
		w.Run(append([]string{"import", "--json"}, args...)...).Says(text).Fails(status, code)
		if !maps.Equal(before, configuration(w)) {
			t.Fatalf("import %q changed the home: %v", args, configuration(w))
		}
	}
	fails(2, report.ConfigInvalid, "bad:4", "ssh-config", w.UserFile("bad", "Host one\n  User deploy\nHost two\n  Port many\n"))
	fails(2, report.ConfigInvalid, "cut:2", "ssh-config", good, "--known-hosts", w.UserFile("cut", "one "+w.Lab.Key.Public()+"\n@revoked two ssh-ed25519 AAAA\n"))
	fails(2, report.ConfigInvalid, "loop", "ssh-config", w.UserFile("loop", "Include "+w.UserHome+"/loop\n"))
	fails(2, report.ConfigInvalid, "10000", "ansible", w.UserFile("huge", "web[1:999999999]\n"))
	fails(2, report.ConfigInvalid, "nowhere", "spark", "nowhere")
	fails(2, report.Usage, "ansible", "puppet")
	fails(2, report.Usage, "empty", "ssh-config", good, "--known-hosts", "")

	// With no audit log, no change is made.
	log := filepath.Join(w.Home, "state", "audit.jsonl")
	os.Remove(log)
	os.MkdirAll(log, 0o700)
	fails(1, report.StateUnavailable, "audit.jsonl", "ssh-config", good, "--known-hosts", known)
	os.Remove(log)

	// The pins are written, the targets can't be, and the pins are taken back.
	folder := filepath.Join(w.Home, "targets")
	os.RemoveAll(folder)
	os.Symlink("gone", folder)
	before = configuration(w)
	fails(1, report.StateUnavailable, "targets", "ssh-config", good, "--known-hosts", known)
}

func TestImportsSideBySideAddEachTargetOnce(t *testing.T) {
	w := rig.NewWorld(t)
	var runs []*clitest.Running
	for i := range 4 {
		runs = append(runs, w.Start("import", "ansible", w.UserFile(fmt.Sprint("hosts", i), fmt.Sprintf("web[%d:%d] ansible_user=deploy\n", i, i+5))))
	}
	for _, run := range runs {
		run.Reply().Exits(0)
	}
	if files, records := len(configuration(w)), strings.Count(w.Read("state/audit.jsonl"), `"outcome":"pass"`); files != 9 || records != 9 {
		t.Errorf("9 hosts made %d files and %d records", files, records)
	}
}

func TestImportShowsASourceOnlyAsText(t *testing.T) {
	w := rig.NewWorld(t)
	path := w.UserFile("targets.json", `{"schema_version": 1, "targets": {"a\u001b[2J\nforged": {"host": "x\u001b]0;t\u0007", "user": "u"}, "\u001b[H": {}}}`)
	w.Run("import", "spark", path).Exits(0).Says("2 skipped").Omits("\x1b", "\a", "\nforged")
}
