//go:build linux

package ssh

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestEveryCommandTakesTheSameSelection(t *testing.T) {
	w := rig.NewWorld(t)
	port := sshtest.FreePort(t)
	for _, name := range []string{"web1", "web2", "db1", "gate"} {
		w.Register(name, "me", port, w.Lab.Key)
	}
	w.Run("set", "--all", "--exclude", "web?", "--exclude", "gate", "tags+=data").Exits(0)
	w.Run("set", "web*", "jump=gate").Exits(0)
	wantTargets(t, w, "db1", "--tag", "data")
	wantTargets(t, w, "db1 web1", "*1")
	w.Run("authorize", "web*").Exits(0).Says("# web1\nrestrict,", "# web2\nrestrict,").Omits("# db1")
	rig.WantNext(t, w.Run("doctor", "data", "--json").Fails(2, report.TargetUnknown), report.Client, "doctor --tag data")
	for _, args := range [][]string{
		{"doctor", "x*"}, {"list", "x*"}, {"status", "x*"}, {"authorize", "x*"}, {"remove", "web1", "x*"},
		{"set", "x*", "tags=a"}, {"remove", "--all", "--exclude", "x*"},
	} {
		w.Run(append(args, "--json")...).Fails(2, report.TargetUnknown)
	}
	w.Run("show", "web*").Exits(2)
	w.Run("remove", "gate", "web1").Exits(2).Says("jump host of web2")
	wantTargets(t, w, "db1 gate web1 web2")
	w.Run("remove", "gate", "web*").Exits(0)
	w.Run("remove").Exits(2)
	if wantTargets(t, w, "db1"); !strings.Contains(w.Read("known_hosts"), w.Lab.Key.Public()) {
		t.Error("the pin of db1 is gone")
	}
}

func TestATagNeverChangesATargetWhoseFileIsBroken(t *testing.T) {
	w := rig.NewWorld(t)
	port := sshtest.FreePort(t)
	w.Register("old", "me", port, w.Lab.Key, "tags=retired")
	w.Register("db", "me", port, w.Lab.Key, "tags=prod")
	broken := w.Read("targets/db.toml") + "[expect]\nmin_disk_free = '5'\n"
	w.Write("targets/db.toml", broken)
	w.Run("set", "--tag", "retired", "expect.min_disk_free=1GiB", "--json").Fails(2, report.ConfigInvalid)
	w.Run("remove", "--tag", "retired", "--json").Says("--exclude db").Fails(2, report.ConfigInvalid)
	w.Run("remove", "--tag", "mistyped", "--json").Fails(2, report.ConfigInvalid)
	w.Run("remove", "--tag", "retired", "--exclude", "db").Exits(0)
	if got := w.Read("targets/db.toml"); got != broken {
		t.Errorf("db is now %q", got)
	}
	w.Run("remove", "db").Exits(0)
}

func TestAPruneKeepsTheJumpHostOfABrokenFile(t *testing.T) {
	w := rig.NewWorld(t)
	host := func(name string) string { return "Host " + name + "\n HostName 127.0.0.2\n User me\n" }
	source := w.UserFile("config", host("gate")+host("spare")+host("web"))
	w.Run("import", "ssh-config", source).Exits(0)
	w.Write("targets/db.toml", "version = 1\njump = 'gate'\nhost =\n")
	os.WriteFile(source, []byte(host("web")), 0o644)
	w.Run("import", "ssh-config", source, "--sync", "--prune").Exits(0).Says("may be the jump host of db")
	w.Run("remove", "db").Exits(0)
	wantTargets(t, w, "gate web")
}

func TestATargetThatOnlyLosesTagsIsShownWithItsRoute(t *testing.T) {
	w := rig.NewWorld(t)
	port := sshtest.FreePort(t)
	w.Register("gate", "me", port, w.Lab.Key)
	source := w.UserFile("hosts", "[old]\ndb ansible_host=127.0.0.2 ansible_user=me\n")
	w.Run("add", "db", "me@127.0.0.2", "--host-key", w.Lab.Key.Public()).Exits(0)
	w.Run("import", "ansible", source).Exits(0)
	w.Run("set", "db", "jump=gate").Exits(0)
	os.WriteFile(source, []byte("web ansible_host=127.0.0.3 ansible_user=me\n"), 0o644)
	w.Run("import", "ansible", source, "--sync").Exits(0).Says("updated", "via gate")
}

func TestANextCommandKeepsTheHomeTheKeyAndStrict(t *testing.T) {
	c := newCertified(t)
	c.host("web")
	c.host("db")
	flags := " --identity-env CI_KEY"
	c.Run("--home", c.Home, "doctor", "--all", "--strict", "--identity-env", "CI_KEY").Exits(1).
		Says("spark-remote --home ", " doctor --failed"+flags+" --strict")
	next := c.asCI("doctor", "web").Fails(1, report.AuthRejected).Next.Command
	if line := paste(c.World, t, next); !strings.Contains(line, c.key.Public()) || !strings.Contains(line, "restrict,") {
		t.Errorf("%s printed %s", next, line)
	}
	// A key that is given with -i and rejected may be a retired one.
	c.Run("doctor", "web", "-i", string(c.key), "--json").Omits(c.key.Public()).Fails(1, report.AuthRejected)
	c.Run("smoke", "web", "-i", string(c.key), "--json").Says("-i "+string(c.key)).Fails(3, report.DoctorStale)
	c.Run("doctor", "web", "--identity-env", "a pasted key").Exits(2).Omits("pasted")
}

// The commands are read from the guide, so that it can't drift from what is tested.
func TestTheGuidesRotationLocksNobodyOut(t *testing.T) {
	c := newCertified(t)
	c.host("gate")
	c.host("web", "jump=gate", "tags=prod")
	c.host("lab", "jump=gate")
	c.host("own", "identity_file="+string(c.key))
	old, next := c.UserHome+"/.ssh/old_key", c.UserHome+"/.ssh/next_key"
	paste(c.World, t, fmt.Sprintf("mkdir -p .ssh; cp -p %s %s; ssh-keygen -q -t ed25519 -N '' -f %s", c.Lab.Key, old, next))
	install := func(keys ...sshtest.Key) {
		for name := range c.servers {
			os.Remove(c.keysOf(name))
			for _, key := range keys {
				c.Lab.Append(c.keysOf(name), key.Public()+"\n")
			}
		}
	}
	install(c.Lab.Key, c.key, sshtest.Key(next))
	guide, _ := os.ReadFile("../../../docs/ssh.md")
	recipe := regexp.MustCompile("(?s)## Your own next key.*?```sh\n(.*?)```").FindSubmatch(guide)[1]
	paste(c.World, t, "set -e\n"+string(recipe))
	install(sshtest.Key(next))
	c.Run("doctor", "--all").Exits(0)
	c.Run("doctor", "web", "-i", old, "--json").Fails(1, report.AuthRejected)
}

func TestTrustShowsTheKeyThatItAdded(t *testing.T) {
	w := rig.NewWorld(t)
	w.Register("box", "me", 2200, w.Lab.Key)
	next := w.Lab.NewKey("ed25519", "")
	w.Run("trust", "box", "--host-key", next.Public(), "--add").Exits(0).Says(next.Fingerprint()).Omits(w.Lab.Key.Fingerprint())
}

func TestAProxysPasswordIsNeitherShownNorAudited(t *testing.T) {
	w := rig.NewWorld(t)
	w.Register("box", "me", sshtest.FreePort(t), w.Lab.Key)
	const password = "quincejam"
	w.Env = append(w.Env, "MODAL_TOKEN_SECRET=provider", "RAILWAY_TOKEN=provider", "E2B_API_KEY=provider", "AWS_PROFILE=mine")
	script := `echo \"$0\" $MODAL_TOKEN_SECRET$RAILWAY_TOKEN$E2B_API_KEY $AWS_PROFILE >&2`
	w.Run("set", "box", `proxy_command=["sh", "-c", "`+script+`", "PROXY:%h,proxyauth=me:`+password+`"]`).Exits(0).Omits(password)
	w.Run("doctor", "box", "-v").Exits(1).Says("proxy_command said", "mine").Omits(password, "provider")
	w.Run("show", "box").Exits(0).Says("proxy_command").Omits(password)
	if holders := paste(w, t, "grep -rl "+password+" "+w.Home+"/state; :"); holders != "" {
		t.Errorf("the password is in %s", holders)
	}
}

func TestAProxysBareArgumentIsInNoListingAndNoImport(t *testing.T) {
	user := clitest.New(t)
	config := filepath.Join(t.TempDir(), "config")
	source := func(password string) {
		os.WriteFile(config, []byte("Host box\n HostName 127.0.0.1\n User me\n ProxyCommand tunnel %h "+password+"\n"), 0o600)
	}
	source("quincejam")
	user.Run("import", "ssh-config", config, "--proxy-commands", "--json").Exits(0).Says("will run tunnel").Omits("quincejam")
	user.Run("show", "box", "--json").Exits(0).Says("tunnel").Omits("quincejam")
	user.Run("list", "--json").Exits(0).Omits("quincejam")
	source("damsonjam")
	user.Run("import", "ssh-config", config, "--proxy-commands", "--json").Says("other arguments").Omits("quincejam", "damsonjam")
}

func TestAProxyEndsWhenWeAreKilled(t *testing.T) {
	w := rig.NewWorld(t)
	mark := w.Lab.Path("pid")
	w.Register("box", "me", sshtest.FreePort(t), w.Lab.Key, "connect_timeout=1m",
		`proxy_command=["sh", "-c", "echo $$ >`+mark+`; exec sleep 100"]`)
	doctor := w.Command("doctor", "box", "--timeout", "1m")
	doctor.Start()
	var pid int
	testenv.Eventually(t, "the proxy runs", func() bool {
		text, _ := os.ReadFile(mark)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	doctor.Process.Kill()
	doctor.Wait()
	testenv.Eventually(t, "the proxy has ended", func() bool {
		status, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/stat"))
		return err != nil || strings.Contains(string(status), ") Z ")
	})
}

func TestRemoveTakesOnlyTheTargetsOwnCachesAndCertificates(t *testing.T) {
	c := newCertified(t)
	for _, name := range []string{"web", "web2"} {
		c.Register(name, "me", 2200, c.Lab.Key)
		c.Write("state/caches/"+name+"/project/token", "secret")
	}
	c.authorize("--all").Exits(0)
	c.Run("remove", "web").Exits(0)
	c.certificate("web2@*")
	c.certificate("*")
	if left, _ := filepath.Glob(c.Home + "/state/caches/*/*/token"); len(left) != 1 || !strings.Contains(left[0], "web2") {
		t.Errorf("left %q", left)
	}
}

func TestAVersionLineThatIsTooLongIsNamed(t *testing.T) {
	w := rig.NewWorld(t)
	w.Doctor(w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{Config: []string{"VersionAddendum " + strings.Repeat("x", 250)}})).
		Says("version line is too long", "255").Fails(1, report.NotSSH)
	port := sshtest.Listen(t, func(conn net.Conn) { fmt.Fprint(conn, strings.Repeat("x", 300)) })
	w.Register("other", "me", port, w.Lab.Key)
	w.Run("doctor", "other").Exits(1).Says("not in SSH")
}

func TestAStartUpFileThatRunsTmuxIsNamed(t *testing.T) {
	w := rig.NewWorld(t)
	tmux := testenv.Need(t, "tmux", "tmux")
	account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "exec " + tmux + " new-session -A -s main\n"}})
	err := w.Doctor(account, w.Lab.OpenSSH(sshtest.Options{})).Says("runs tmux").Fails(1, report.ShellUnusable)
	rig.WantNext(t, err, report.Target, ".bashrc")
}
