//go:build linux

package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestAReleaseThatBreaksADeclaredCheckGoesBack(t *testing.T) {
	s := plainShop(t)
	page := func(name string) string { return fmt.Sprintf("http://127.0.0.1:%d/%s", s.port, name) }
	s.Declare(rig.Check("http", page("cart")), rig.Check("http", page("never")))
	s.deploy("1", report.OutcomeDeployed)
	withCart := s.build("2")
	s.Lab.Append(withCart+"/cart", "empty")
	s.ends(s.Run(applyArgs(withCart)...), report.OutcomeDeployed)
	s.deploy("3", report.OutcomeRolledBack).Says("/cart passed before")
	s.serves("2")
	// Only the client can say that the checks pass, so a host that has lost it goes back.
	client := s.Start(applyArgs(s.build("4"))...)
	testenv.Eventually(t, "the switch", func() bool { return s.get("/version") == "4" })
	client.Process.Kill()
	client.Reply()
	s.waitForTheLock()
	s.serves("2")
	s.ends(s.Run("rollback", "shop", "box", "--apply", "--doctor", "--json"), report.OutcomeDeployed).Says("since the rollback")
	s.serves("1")
	s.Run("history").Exits(0).Says("deploy of shop", "rolled back", "rollback of shop")
}

func TestDeclaredChecksGateAServerWithOneSession(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	w.Box(account, w.Lab.OpenSSH(sshtest.Options{Config: []string{"MaxSessions 1"}}))
	s := newShop(t, w, account)
	s.Declare(rig.Check("http", fmt.Sprintf("http://127.0.0.1:%d/cart", s.port)))
	for _, version := range []string{"1", "2"} {
		withCart := s.build(version)
		s.Lab.Append(withCart+"/cart", "empty")
		s.ends(s.Run(applyArgs(withCart)...), report.OutcomeDeployed)
	}
	s.deploy("3", report.OutcomeRolledBack).Says("/cart passed before")
	s.rollBack()
	s.serves("1")
}

func TestADeployAsksForAPassphraseOnce(t *testing.T) {
	s := plainShop(t)
	s.Declare(rig.Check("file", "/etc/passwd"))
	key := s.Lab.Path("key")
	s.Lab.Run("cp", "-p", string(s.Lab.Key), key)
	s.Lab.Run("ssh-keygen", "-p", "-N", "open sesame", "-f", key)
	client := s.AtTerminal("deploy", "shop", "box", "--from", s.build("1"), "--apply", "--doctor", "-i", key)
	reply := client.Answer("Passphrase for", "open sesame\n").Reply().Exits(0)
	if strings.Count(reply.Stdout, "Passphrase for") != 1 {
		t.Errorf("%v", reply)
	}
}

func TestAPruneStaysOutOfAMountedVolume(t *testing.T) {
	w := rig.NewWorld(t)
	account, server := w.Lab.Add(sshtest.Account{}), w.Prepared("true")
	w.Box(account, server)
	s := newShop(t, w, account)
	s.root = homeOf(w, account) + "/my shop"
	s.Write("apps/shop.toml", "version = 1\npath = '~/my shop'\nrunner = 'none'\nkeep = 2\n")
	s.deploy("dead1", report.OutcomeDeployed)
	// The volume holds the very file that the deploy put there, so only the mount tells it apart.
	volume, _ := filepath.EvalSymlinks(s.root + "/current/bin")
	s.Lab.Run("nsenter", "-t", fmt.Sprint(server.Pid()), "-m", "mount", "--bind", volume, volume)
	s.deploy("dead2", report.OutcomeDeployed)
	s.deploy("dead3", report.OutcomeDeployed).Says("still holds bin")
	testenv.WantTree(t, filepath.Dir(volume), map[string]string{"bin": "/", "bin/shop": "*" + deadProgram})
}

func TestTwoTargetsWithOneFolderAreRefused(t *testing.T) {
	s := plainShop(t)
	s.Write("apps/shop.toml", "version = 1\npath = '~/shop'\nrunner = 'none'\n")
	s.deploy("dead1", report.OutcomeDeployed)
	other := s.Prepared("mount --bind " + s.LabFile("11111111-2222-3333-4444-555555555555\n") + " /proc/sys/kernel/random/boot_id")
	s.Register("twin", s.account, other.Port, other.Keys[0], "tags=prod")
	s.Run("deploy", "shop", "box", "twin", "--from", s.build("dead2"), "--apply", "--doctor").Says("the very same folder")
	if live, _ := os.ReadFile(s.root + "/current/version"); string(live) != "dead1" {
		t.Errorf("%s is live", live)
	}
	s.keeps(1)
}

func TestTwoCommandsOnTwoMachinesWithOneFolderSeeEachOther(t *testing.T) {
	s := pausingShop(t, "")
	s.Write("apps/shop.toml", "version = 1\npath = '~/shop'\nrunner = 'none'\n")
	s.deploy("dead0", report.OutcomeDeployed)
	other := s.Prepared("mount --bind " + s.LabFile("11111111-2222-3333-4444-555555555555\n") + " /proc/sys/kernel/random/boot_id")
	s.Register("twin", s.account, other.Port, other.Keys[0], "tags=prod")
	first := s.startUntil(commitAmong(s.stepsOf(s.build("dead1"))), s.build("dead2"))
	s.Run("deploy", "shop", "twin", "--from", s.build("dead3"), "--apply", "--doctor", "--json").Fails(3, report.DeployLocked)
	s.resume()
	s.ends(first.Reply(), report.OutcomeDeployed)
	if live, _ := os.ReadFile(s.root + "/current/version"); string(live) != "dead2" {
		t.Errorf("%s is live", live)
	}
}

func TestAFleetThatStoppedHalfWayAgreesAgain(t *testing.T) {
	s := plainShop(t)
	s.Write("apps/shop.toml", "version = 1\npath = '~/shop'\nrunner = 'none'\nkeep = 2\n")
	server, second := s.Lab.OpenSSH(sshtest.Options{}), s.Lab.Add(sshtest.Account{})
	s.Register("second", second, server.Port, server.Keys[0], "tags=prod")
	secondRoot := homeOf(s.World, second) + "/shop"
	fleet := func(command string, flags ...string) clitest.Reply {
		return s.Run(append([]string{command, "shop", "--tag", "prod", "--apply", "--doctor"}, flags...)...)
	}
	serve := func(want string) {
		t.Helper()
		a, _ := os.ReadFile(s.root + "/current/version")
		b, _ := os.ReadFile(secondRoot + "/current/version")
		if got := string(a) + " " + string(b); got != want {
			t.Fatalf("they serve %s", got)
		}
	}
	fleet("deploy", "--from", s.build("dead1"), "--label", "v 1").Exits(0)
	if plan := fleet("deploy", "--from", s.build("dead2")).Exits(0); strings.Count(plan.Stdout, "live now") != 1 {
		t.Errorf("the plans are not grouped: %v", plan)
	}
	s.Lab.Append(s.Home+"/targets/second.toml", "\n[[check]]\nfile = '~/shop/current/version'\ncontains = ['dead2']\n")
	s.Write("apps/shop.toml", "version = 1\npath = '~/shop'\nrunner = 'none'\nkeep = 2\nhealth_timeout = '1s'\n")
	for _, version := range []string{"dead3", "dead4"} {
		fleet("deploy", "--from", s.build(version)).Exits(1).Says("To make them agree: spark-remote rollback shop box second --to")
	}
	serve("dead4 dead2")
	fleet("rollback").Exits(0)
	serve("dead2 dead2")

	s.Register("gone", second, sshtest.FreePort(t), server.Keys[0], "tags=prod")
	s.Run("releases", "shop", "second").Exits(0).Says("v 1")
	fleet("rollback", "--to", "v 1").Says("gone")
	serve("dead2 dead1")
}
