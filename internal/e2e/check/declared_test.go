//go:build linux

package check

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// An expectation is a check, and what its "STATUS: SUMMARY" must contain.
type expectation struct{ check, want string }

func passes(pairs ...any) expectation { return expectation{rig.Check(pairs...), "pass: "} }

func fails(want string, pairs ...any) expectation { return expectation{rig.Check(pairs...), want} }

// expect asks all the checks in one doctor of "box".
func expect(w rig.World, t testing.TB, all ...expectation) clitest.Reply {
	t.Helper()
	var checks []string
	for i, e := range all {
		checks = append(checks, e.check+fmt.Sprintf("name = 'c%d'\n", i))
	}
	w.Declare(checks...)
	reply := doctorAgain(w)
	outcomes := slices.DeleteFunc(reply.Result().Checks, func(c report.Check) bool { return !c.Declared })
	if len(outcomes) != len(all) {
		t.Fatal(reply)
	}
	for i, e := range all {
		outcome := outcomes[slices.IndexFunc(outcomes, func(c report.Check) bool { return c.ID == fmt.Sprint("c", i) })]
		got := fmt.Sprintf("%s: %s", outcome.Status, outcome.Summary)
		if !strings.Contains(got, e.want) || (outcome.Status == report.Pass) != (e.want == "pass: ") {
			t.Errorf("%s\n got %s\nwant %s", e.check, got, e.want)
		}
	}
	return reply
}

func TestProfilesWaiversAndFreshness(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	closed := sshtest.FreePort(t)
	id := fmt.Sprint("port:", closed)
	many := ""
	for range 9 {
		many += rig.Check("file", w.LabFile(""))
	}
	w.Write("profiles/base.toml", "version = 1\n"+many)
	w.Write("profiles/web.toml", "version = 1\nuse = ['base']\n"+rig.Check("port", closed))
	w.Run("set", "box", "use=wbe").Exits(2).Says("did you mean web")
	w.Run("set", "box", "use=web").Exits(0)
	w.Run("show", "box").Exits(0).Says("profiles/web.toml:4", "profiles/base.toml:3")
	w.Run("profile", "list").Exits(0).Says("web", "10", "builtin/gpu")
	w.Run("doctor", "--junit", "out.xml").Exits(1).Says("9 checks passed", "FAIL  "+id, "expected a listener", "ss -lnp").Omits("file:")
	if junit := w.Read("../out.xml"); strings.Count(junit, `name="file:`) != 9 || !strings.Contains(junit, `failures="1"`) {
		t.Error(junit)
	}
	rig.ConnectAgent(t, w.User).Expect(report.CheckFailed, "doctor", justBox)

	waive := func(until string) {
		w.Declare(fmt.Sprintf("\n[[waive]]\ncheck = %q\nuntil = %s\nreason = 'OPS-12'\n", id, until))
	}
	waive("2020-01-01")
	rig.Finds(t, doctorAgain(w).Exits(1), id, report.Fail, "expired after 2020-01-01")
	waive("2999-01-01")
	rig.Finds(t, doctorAgain(w, "--failed").Exits(0), id, report.Skip, "OPS-12")
	w.Write("profiles/base.toml", "version = 1\n# Only a comment is new.\n"+many)
	w.Run("smoke").Exits(0)
	w.Write("profiles/base.toml", "version = 1\n"+many+"mode = 600\n")
	w.Run("smoke", "--json").Fails(3, report.DoctorStale)
	w.Write("profiles/base.toml", "version = 1\nuse = ['web']")
	doctorAgain(w).Says("cycle").Fails(2, report.ConfigInvalid)
	w.Run("profile", "list").Exits(2).Says("broken", "builtin/sshd")
}

func TestAProfilesWaiverOfNoCheckIsSeenAndFailsNothing(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	profile := "version = 1\n" + rig.Check("file", w.LabFile(""), "name", "nginx")
	w.Write("profiles/web.toml", profile)
	w.Run("set", "box", "use=web", "expect.ignore=listeners,load,clock,disk,filesystems,memory,tmp").Exits(0)
	w.Run("doctor", "--strict").Exits(0).Omits("waive")
	w.Write("profiles/web.toml", profile+"\n[[waive]]\ncheck = 'ngnix'\nuntil = 2999-01-01\nreason = 'OPS-12'\n")
	w.Run("smoke").Exits(0) // The doctor before it still counts.
	w.Run("show", "box").Exits(0).Says("it waives nothing", `the nearest is "nginx"`)
	reply := w.Run("doctor", "--strict", "--json").Exits(0)
	rig.Finds(t, reply, "waiver:ngnix", report.Skip, `the nearest is "nginx"`)
	w.Run("doctor").Exits(0).Says("skip  waiver:ngnix", "profiles/web.toml:")
}

func TestWaitWaitsForAService(t *testing.T) {
	w := rig.NewWorld(t)
	server, ready := w.OpenSSHBox(), w.Lab.Path("ready")
	w.Declare(rig.Check("file", ready))
	waiting := w.Start("doctor", "--wait", "1m", "--json")
	testenv.Eventually(t, "a second attempt", func() bool { return server.Logged("Accepted") > 1 })
	w.Lab.Append(ready, "")
	rig.Finds(t, waiting.Reply().Exits(0), "file:"+ready, report.Pass)
	w.Run("smoke").Exits(0)
}

func TestTheManifestBoundsWhatACheckMayAsk(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.OpenSSHBox()
	secret := w.Lab.Path("app") + "/.env"
	w.Lab.Append(secret, "A=canary-content\n")
	w.Declare(rig.Check("file", secret, "lacks", "DEBUG"))
	doctorAgain(w).Says("secret_access").Fails(3, report.PolicyDenied)
	w.Run("set", "box", "manifest.secrets=named-env", "manifest.network=off").Exits(0)
	doctorAgain(w, "-v").Exits(0).Omits("canary-content")
	w.Declare(rig.Check("dns", "localhost"))
	doctorAgain(w).Says("network_read").Fails(3, report.PolicyDenied)
	if logins := server.Logged("Accepted"); logins != 1 {
		t.Errorf("there were %d logins", logins)
	}
}

func TestALockedKeyAsksOnlyItsOwnQuestions(t *testing.T) {
	for _, kind := range []string{"OpenSSH", "Dropbear"} {
		t.Run(kind, func(t *testing.T) {
			w := rig.NewWorld(t)
			account, config := w.Lab.Add(sshtest.Account{}), w.LabFile("pin = 4711\n")
			w.Box(account, w.StartServer(kind))
			refused := func(checks ...string) {
				t.Helper()
				w.Declare(checks...)
				rig.WantNext(t, doctorAgain(w).Fails(1, report.ChecksNotAuthorized), report.Client, "authorize box")
			}
			w.LockKey(account, strings.NewReplacer())
			refused(rig.Check("file", config, "contains", "pin"))
			w.LockKey(account, strings.NewReplacer())
			doctorAgain(w).Exits(0)
			// What the client judges by itself may change.
			expect(w, t, fails("its mode", "file", config, "contains", "pin", "mode", "0600"), passes("ssh_offers", "publickey"))
			refused(rig.Check("file", config, "contains", "pin = 4"))
			refused(rig.Check("file", config, "contains", "pin"), rig.Check("user", "root"))
			w.Run("learn", "box", "--json").Fails(1, report.ChecksNotAuthorized)
			probe, _ := probes.Lookup("declared")
			w.LockKey(account, strings.NewReplacer(probe.SHA256(), rig.SomeNonce))
			refused(rig.Check("file", config))
		})
	}
}

func TestSSHOffersSeesTheWholeOfferWithOneLogin(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.OpenSSHBox("PasswordAuthentication yes", "Ciphers +aes128-cbc")
	w.Run("set", "box", "use=builtin/sshd").Exits(0)
	reply := doctorAgain(w).Exits(1)
	rig.Finds(t, reply, "sshd-no-password", report.Fail)
	rig.Finds(t, reply, "sshd-no-cbc", report.Fail, "aes128-cbc")
	if len(reply.Result().Probes) != 1 || server.Logged("Accepted") != 1 || server.Logged("Failed")+server.Logged("preauth") > 0 {
		t.Errorf("%v ran, and the server logged\n%s", reply.Result().Probes, server.Log())
	}
}

func TestAStockDebianServerPassesTheBuiltInProfiles(t *testing.T) {
	w := rig.NewWorld(t)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}), "use=builtin/baseline,builtin/sshd")
	rig.Finds(t, doctorAgain(w).Exits(0), "sshd-no-sha1-mac", report.Warn)
	w.Run("set", "box", "use=builtin/gpu").Exits(0)
	w.Run("profile", "show", "builtin/gpu").Exits(0).Says("nvidiactl")
}

func TestALearnedProfileAndAGossfilePass(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	w.OpenSSHBox()
	database, err := net.Listen("tcp", "127.0.0.1:5432")
	if err != nil {
		t.Fatal(err)
	}
	w.Write("profiles/seen.toml", w.Run("learn", "box").Exits(0).Says("read-only").Stdout)
	gossfile := w.UserFile("goss.yaml", "user:\n  root: {exists: true, uid: 0}\ncommand:\n  queue: {exit-status: 0}\n")
	for range 2 {
		w.Run("import", "goss", gossfile, "--profile", "old", "--json").Exits(0).Says("queue").Report()
	}
	w.Run("import", "goss", gossfile, "--profile", "seen").Exits(2).Says("left as it is")
	w.Run("set", "box", "use=seen,old").Exits(0)
	rig.Finds(t, doctorAgain(w).Exits(0), "user:root", report.Pass)
	database.Close()
	rig.Finds(t, doctorAgain(w).Exits(1), "port:5432", report.Fail)
}

func TestASandboxAnswersItsSubjects(t *testing.T) {
	p := rig.NewProject(t)
	expect(rig.World{User: p.User}, t,
		passes("file", "/bin/sh"), passes("mount", "/tmp"), passes("sysctl", "kernel.ostype"), passes("file", p.Dir, "absent", true))
}

func TestOnModalSmokeAsksTheDeclaredChecks(t *testing.T) {
	c := rig.NewCloud(t)
	c.Write("targets/cloud.toml", c.Read("targets/cloud.toml")+rig.Check("file", "/no/such/file"))
	rig.Finds(t, c.Run("doctor", "--json").Exits(0), "file:/no/such/file", report.Skip, "smoke")
	c.WantSandboxes(0, 0)
	rig.Finds(t, c.Run("smoke", "--json").Exits(1), "file:/no/such/file", report.Fail, "does not exist")
}
