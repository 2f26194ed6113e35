//go:build linux

package ssh

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func TestWrongInputWritesNothing(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	for _, args := range [][]string{
		{"add", "Web", "me@host"}, {"add", "../web", "me@host"}, {"add", "web"}, {"add", "web", "host"}, {"add", "web", "me@host:99999"},
		{"add", "web", "me@$(host)"}, {"add", "web", "root@host"}, {"add", "web", "me@host", "--backend", "telnet"},
		{"add", "web", "me@host", "--set", "prot=1"}, {"add", "web", "me@host", "--fingerprint", ""}, {"add", "web", "me@host", "--insecure"},
		{"add", "web", "me@host", "--jump", "web"}, {"add", "web", "me@host", "--backend", "local"},
		{"set", "web"}, {"doctor", "--timeout", "0"}, {"doctor", "--tag", ""}, {"probe"}, {"probe", "show", "id"}, {"docter"},
	} {
		u.Run(append(args, "--json")...).Fails(2, report.Usage)
		u.Run(args...).Exits(2).Says("next: ")
	}
	for _, args := range [][]string{{"doctor"}, {"doctor", "--all"}, {"smoke", "web"}, {"remove", "web"}, {"set", "web", "port=1"}, {"trust", "web"}} {
		u.Run(append(args, "--json")...).Fails(2, report.TargetUnknown)
	}
	u.Run("add", "web", "me:hunter2@host").Exits(2).Omits("hunter2")
	if _, err := os.Stat(u.Home); err == nil {
		t.Error("the home was created")
	}
}

func TestManagingTargetsNeverConnects(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"LogLevel VERBOSE"}})
	w.Run("add", "web", rig.Address("me", server.Port), "--tag", "prod").Exits(0).Says("spark-remote trust web")
	w.Write("targets/web.toml", "# the front door\n"+w.Read("targets/web.toml"))
	w.Run("set", "web", "expect.commands=git,make").Exits(0)
	w.Run("show", "web").Exits(0).Says("# the front door", `commands = ["git", "make"]`, "non-root")
	w.Run("list").Exits(0).Says("untrusted", "prod")
	w.Run("show", "wbe").Exits(2).Says("did you mean web")
	w.Run("trust", "web", "--json").Fails(4, report.HostKeyUntrusted)
	w.Run("doctor", "--json").Fails(4, report.HostKeyUntrusted)
	w.Run("remove", "web").Exits(0)
	if server.Logged("Connection from") > 0 {
		t.Errorf("the server saw:\n%s", server.Log())
	}
}

func TestARepeatedAddKeepsTrustAndRemoveKeepsASharedPin(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Add("one", "me", server)
	w.Add("two", "you", server)
	pins := w.Read("known_hosts")
	w.Run("add", "one", rig.Address("me", server.Port)).Exits(0)
	w.Run("add", "one", rig.Address("other", server.Port), "--json").Fails(2, report.Usage)
	w.Run("remove", "one").Exits(0).Says("its pin stays")
	if got := w.Read("known_hosts"); got != pins || strings.Count(got, server.Keys[0].Public()) != 1 {
		t.Errorf("known_hosts went from %q to %q", pins, got)
	}
	if w.Run("remove", "two").Exits(0); w.Read("known_hosts") != "" {
		t.Errorf("still pinned: %s", w.Read("known_hosts"))
	}
}

func TestSetChangesEveryTargetOrNone(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	u.Run("add", "web", "me@web.invalid").Exits(0)
	u.Run("add", "box", "--backend", "local").Exits(0)
	before := u.Read("targets/web.toml")
	if u.Run("set", "web", "box", "port=2222").Exits(2); u.Read("targets/web.toml") != before {
		t.Error("web was changed")
	}
}

func TestOneBrokenFileHidesNoOtherTarget(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Register("good", w.Lab.Anyone(), server.Port, server.Keys[0], "tags=prod")
	w.Write("targets/bad.toml", "version = 1\nhots = \"web\"\n")
	w.Write("targets/._good.toml", "\x00\x05")
	w.Run("list").Exits(2).Says("good", "bad.toml:2", `"host"`)
	w.Run("doctor", "good").Exits(0)
	results := w.Run("doctor", "--tag", "prod", "--json").Exits(2).Report().Results
	if len(results) != 2 || results[0].Error.Code != report.ConfigInvalid || results[1].Error != nil {
		t.Errorf("results: %+v", results)
	}
	w.Run("remove", "bad").Exits(0)
}

func TestNothingIsPickedUpFromTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	u.Write("../targets/web.toml", "version = 1\nhost = \"web.invalid\"\nuser = \"me\"\n")
	u.Run("doctor", "web", "--json").Fails(2, report.TargetUnknown)
	u.Run("--home", ".", "doctor", "web").Exits(4).Says(fmt.Sprintf("spark-remote --home %s trust web", u.UserHome))
}

func TestSetChangesNothingWhileKnownHostsIsDamaged(t *testing.T) {
	user := clitest.New(t)
	user.Run("add", "web", "deploy@web.example").Exits(0)
	before := user.Read("targets/web.toml")
	user.Write("known_hosts", "junk\n")
	user.Run("set", "web", "tags=prod").Exits(2).Says("known_hosts:1")
	if after := user.Read("targets/web.toml"); after != before {
		t.Errorf("it failed, and wrote:\n%s", after)
	}
}
