//go:build linux

package ssh

import (
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func wantLogin(t *testing.T, w rig.World, name, host, tags string) {
	t.Helper()
	result := w.Run("list", name, "--json").Exits(0).Result()
	if got := strings.Join(result.Tags, ","); result.Identity.Host != host || got != tags {
		t.Errorf("%s is at %s with the tags %q, want %s and %q", name, result.Identity.Host, got, host, tags)
	}
}

func TestAVaultedFileCostsNoTargetItsAddressOrPin(t *testing.T) {
	w := rig.NewWorld(t)
	const vault = "$ANSIBLE_VAULT;1.1;AES256\n6162\n"
	inventory := w.UserFile("site/hosts", "[old]\ndb ansible_user=u ansible_host=127.0.0.7\nweb ansible_user=u ansible_host=127.0.0.2\n")
	w.UserFile("site/host_vars/db.yml", "ansible_host: 127.0.0.8\n")
	w.Run("import", "ansible", inventory, "--known-hosts", w.UserFile("known", "127.0.0.8 "+w.Lab.Key.Public()+"\n")).Exits(0)
	w.UserFile("site/host_vars/db.yml", vault)
	w.UserFile("site/group_vars/all/vault.yml", vault)
	w.UserFile("site/hosts", "[new]\ndb ansible_user=u ansible_host=127.0.0.7\nweb ansible_user=u ansible_host=127.0.0.3\n")
	w.Run("import", "ansible", inventory, "--sync", "--prune").Exits(0).Says("db: its login was left as it is", "db.yml")
	wantLogin(t, w, "db", "127.0.0.8", "new")
	w.Run("show", "db").Says(w.Lab.Key.Fingerprint())
	// The group's file is weaker than the host's own line, so it hides nothing of that.
	wantLogin(t, w, "web", "127.0.0.3", "new")

	os.RemoveAll(w.UserHome + "/site/host_vars")
	os.Symlink("unmounted", w.UserHome+"/site/host_vars")
	w.Run("import", "ansible", inventory, "--sync").Exits(2)
}

func TestAnIncludeThatCannotBeReadCostsNoTarget(t *testing.T) {
	w := rig.NewWorld(t)
	w.UserFile("volume/work.conf", "Host work\n HostName 127.0.0.3\nHost other\n HostName 127.0.0.4\n")
	os.Symlink("volume", w.UserHome+"/link")
	config := w.UserFile("config", "Include ~/link/*.conf\nHost other\n HostName 127.0.0.2\nHost *\n User u\n")
	w.Run("import", "ssh-config", config).Exits(0)
	os.Rename(w.UserHome+"/volume", w.UserHome+"/unmounted")
	w.Run("import", "ssh-config", config, "--sync", "--prune").Exits(0).Says("work stays")
	wantLogin(t, w, "work", "127.0.0.3", "")
	wantLogin(t, w, "other", "127.0.0.4", "")
	os.Mkdir(w.UserHome+"/volume", 0o755)
	w.Run("import", "ssh-config", config, "--sync", "--prune").Exits(0)
	wantTargets(t, w, "other")
	wantLogin(t, w, "other", "127.0.0.2", "")
}

func TestEachSourceTakesBackOnlyWhatItGave(t *testing.T) {
	w := rig.NewWorld(t)
	const web = "web ansible_host=127.0.0.3 ansible_user=u\n"
	follow := func(file, text string) clitest.Reply {
		return w.Run("import", "ansible", w.UserFile(file, text), "--sync", "--prune").Exits(0)
	}
	config := w.UserFile("config", "Host web\n HostName 127.0.0.3\n User u\n")
	w.Run("import", "ssh-config", config).Exits(0)
	w.Run("set", "web", "tags+=mine").Exits(0)
	w.Run("import", "ansible", w.UserFile("a/hosts", "[front]\n"+web+"[both]\nweb\n[mine]\nweb\n")).Exits(0)
	follow("b/hosts", "[both]\n"+web)
	w.Run("import", "ssh-config", config, "--sync", "--prune").Exits(0)
	wantLogin(t, w, "web", "127.0.0.3", "mine,both,front")
	follow("a/hosts", "[back]\n"+web).Says("1 updated")
	wantLogin(t, w, "web", "127.0.0.3", "mine,both,back")
	follow("b/hosts", "db ansible_host=127.0.0.4 ansible_user=u\n")
	wantLogin(t, w, "web", "127.0.0.3", "mine,back")
	follow("a/hosts", "[back]\n"+web).Says("0 updated")
}

func TestAnSSHConfigThatCannotBeReadMovesNoAnsibleHost(t *testing.T) {
	w := rig.NewWorld(t)
	config := w.UserFile(".ssh/config", "Host db\n HostName 127.0.0.8\n")
	inventory := w.UserFile("hosts", "db ansible_user=u\n")
	w.Run("import", "ansible", inventory).Exits(0)
	os.Remove(config)
	os.Symlink("unmounted", config)
	w.Run("import", "ansible", inventory, "--sync").Exits(0).Says("could not be read")
	wantLogin(t, w, "db", "127.0.0.8", "")
}
