//go:build linux

package check

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func transitions(w rig.World) (all []string) {
	for _, change := range w.Run("history", "box", "--json").Exits(0).Result().History {
		all = append(all, fmt.Sprintf("%s %s>%s", change.Check, change.From, change.To))
	}
	return all
}

func TestStatusAndHistoryFollowTheDoctors(t *testing.T) {
	w := rig.NewWorld(t)
	server, account, flag := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{}), w.LabFile("")
	w.Box(account, server, "expect.ignore=listeners")
	w.Declare(rig.Check("file", flag, "name", "flag"))
	w.Run("status", "--json").Fails(1, report.NoFindings)
	w.Run("doctor").Exits(0)
	w.Run("status").Exits(0).Says("READY: 1 target", "ago")

	os.Remove(flag)
	w.Lab.Append(w.Lab.Etc+"/group", "films:x:4444:"+account+"\n")
	for range 3 {
		w.Run("doctor").Exits(1).Says("joined group films", "until a person's doctor passes").Omits("--strict")
	}
	logins := server.Logged("Accepted")
	if latest := w.Run("list", "--json").Exits(0).Result().LatestDoctor; latest.Status != report.Fail || latest.Outdated {
		t.Error(latest)
	}
	w.Run("show", "box").Exits(0).Says("latest doctor: fail")
	w.Run("status").Exits(1).Says("FAIL flag", "NOT READY")
	w.Run("history", "--since", "1d").Exits(0).Says("pass → fail", "joined group films")
	w.Run("history", "--since", "1ms").Exits(0).Says("No change")
	w.Run("history", "--since", "7").Exits(2)
	if server.Logged("Accepted") != logins {
		t.Error("status or history logged in")
	}

	pins := w.Read("known_hosts")
	w.Write("known_hosts", "")
	w.Run("doctor").Exits(4)
	w.Run("status", "--json").Fails(1, report.HostKeyUntrusted)
	w.Write("known_hosts", pins)
	w.Lab.Append(flag, "")
	w.Run("doctor").Exits(0)
	got := transitions(w)
	if len(got) != 5 || got[0] != "flag pass>fail" || !strings.HasPrefix(got[1], "drift "+account+">") || !strings.Contains(got[1], "films") ||
		!slices.Equal(got[2:], []string{"doctor fail>fail", "doctor fail>warn", "flag fail>pass"}) {
		t.Errorf("%q", got)
	}

	w.Run("set", "box", "tags=prod").Exits(0)
	w.Run("status").Exits(0).Says("edited since")
	w.Run("doctor").Exits(0)
	w.Run("remove", "box").Exits(0)
	w.Box(account, server)
	w.Run("status", "--json").Fails(1, report.NoFindings)
}

func TestStrictFailsOnAResultThatWasNotRecorded(t *testing.T) {
	for _, blocked := range []string{"state/doctors", "state/audit.jsonl/in-the-way"} {
		t.Run(blocked, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}), "expect.ignore=listeners,drift,disk,tmp,secrets")
			w.Run("doctor", "--strict").Exits(0)
			os.RemoveAll(w.Home + "/" + strings.TrimSuffix(blocked, "/in-the-way"))
			w.Write(blocked, "")
			w.Run("doctor").Exits(0).Says("not recorded")
			w.Run("doctor", "--strict", "--json").Fails(1, report.CheckFailed)
		})
	}
}

func unpack(t *testing.T, path string) string {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if err != nil {
			return text.String()
		}
		fmt.Fprintln(&text, header.Name)
		io.Copy(&text, archive)
	}
}

func TestABundleNamesNobodyAndHoldsNoSecret(t *testing.T) {
	w := rig.NewWorld(t)
	server, account := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{})
	w.Register("quince-gate", account, server.Port, server.Keys[0])
	w.Register("pear", account, server.Port, server.Keys[0], "jump=quince-gate")
	w.Write("profiles/web.toml", "version = 1\n# ask canary-comment\n"+rig.Check("user", "medlar", "level", "warn")+rig.Check("file", "/srv/10.9.8.7/shop.corp"))
	w.Run("set", "pear", "use=web").Exits(0)
	w.Register("far", account, server.Port, server.Keys[0])
	w.Write("targets/far.toml", "proxy_command = ['sh', '-c', 'echo $0 >&2', '-canary%%']\n"+w.Read("targets/far.toml"))
	w.Write("targets/slip.toml", "version = 1\nhost = 'damson'\nuser = 'u'\nProxyCommand = ['tunnel', 'canary']\n")
	owner, owned := w.Lab.Add(sshtest.Account{}), w.LabFile("")
	w.Lab.Run("chown", "--reference", w.Lab.Dir+"/"+owner, owned)
	w.Write("profiles/web.toml", w.Read("profiles/web.toml")+rig.Check("file", "/home/sloe/notes")+rig.Check("file", owned)+
		rig.Check("user", "list", "home", "/srv/rowan"))
	w.Env = append(w.Env, "MY_SETTING=canary-env")
	path := w.Lab.Path("help.tar.gz")

	w.Run("bundle", "pear", "-o", path+"/no/such").Exits(2)
	if server.Logged("Accepted") > 0 {
		t.Error("it logged in before it refused the path")
	}
	w.Run("bundle", "pear", "far", "slip", "-o", path).Exits(0).Says("doctor.json", "trace.txt", "profiles/web.toml")
	text := unpack(t, path)
	hostname, _ := os.Hostname()
	key, _ := os.ReadFile(string(w.Lab.Key))
	secrets := []string{"canary", strings.Split(string(key), "\n")[3]}
	names := []string{account, "quince", "pear", "medlar", "damson", "sloe", owner, "rowan", "10.9.8.7", "shop.corp", "127.0.0.1", server.Keys[0].Fingerprint()[7:]}
	for _, private := range slices.Concat(secrets, names, []string{`"` + hostname + `"`}) {
		if at := strings.Index(text, private); at >= 0 {
			t.Errorf("the bundle holds %q: %.200s", private, text[max(0, at-80):])
		}
	}
	_, user, _ := strings.Cut(text, `"user": "`)
	w.Run("bundle", "pear", "-o", path, "--json").Exits(0).Report()
	if again := unpack(t, path); !strings.Contains(again, "user = '"+user[:13]) || !strings.Contains(again, `"id": "privilege"`) {
		t.Errorf("%.13s is not stable:\n%.3000s", user, again)
	}

	w.Run("bundle", "pear", "far", "slip", "-o", path, "--keep-names").Exits(0)
	text = unpack(t, path)
	if slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(text, s) }) ||
		slices.ContainsFunc(names, func(s string) bool { return !strings.Contains(text, s) }) {
		t.Error(text)
	}
}

func TestLostOutputIsNoSuccess(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	w.Run("doctor").Exits(0)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		testenv.Skip(t, "needs /dev/full")
	}
	defer full.Close()
	for _, line := range []string{"authorize box", "audit", "audit --json", "probe show doctor", "status --json", "--help", "watch"} {
		var said strings.Builder
		command := w.Command(strings.Fields(line)...)
		command.Stdout, command.Stderr = full, &said
		command.Run()
		if command.ProcessState.ExitCode() != 1 || !strings.Contains(said.String(), "no space") {
			t.Errorf("%s: %v: %s", line, command.ProcessState, &said)
		}
	}
	w.Run("status", "--report", "html=/dev/full").Exits(1).Says("can't write the html report")

	reader, writer, _ := os.Pipe()
	reader.Close()
	defer writer.Close()
	smoke := w.Command("smoke", "--junit", "out.xml")
	smoke.Stdout = writer
	smoke.Run()
	if smoke.ProcessState.ExitCode() != 1 || !strings.Contains(w.Read("../out.xml"), `failures="0"`) {
		t.Errorf("after a closed pipe: %v", smoke.ProcessState)
	}
	w.Run("audit").Says("smoke    box          allow pass")
}

func TestAHangUpUnderNohupIsIgnored(t *testing.T) {
	w := rig.NewWorld(t)
	server, ready := w.OpenSSHBox(), w.Lab.Path("ready")
	w.Declare(rig.Check("file", ready))
	command := exec.Command(testenv.Need(t, "nohup", "coreutils"), clitest.Binary(t), "doctor", "--wait", "1m")
	command.Env = w.Env
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "a login", func() bool { return server.Logged("Accepted") > 0 })
	command.Process.Signal(syscall.SIGHUP)
	w.Lab.Append(ready, "")
	if err := command.Wait(); err != nil {
		t.Error(err)
	}
}

func TestADoctorOfAnotherSubjectDecidesNothing(t *testing.T) {
	w := rig.NewWorld(t)
	server, account := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{})
	w.Box(account, server)
	// CI gives its key on the command line, and that doctor counts.
	w.Run("doctor", "-i", string(w.Lab.Key)).Exits(0)
	file, pins := w.Read("targets/box.toml"), w.Read("known_hosts")
	for name, edit := range map[string]func(){
		"address": func() { w.Write("targets/box.toml", strings.Replace(file, "127.0.0.1", "127.0.0.2", 1)) },
		"account": func() { w.Write("targets/box.toml", strings.Replace(file, account, "other", 1)) },
		"checks":  func() { w.Declare(rig.Check("file", "/")) },
		"pin":     func() { w.Write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", server.Port, w.Lab.Key.Public())) },
	} {
		w.Run("status").Exits(0)
		edit()
		w.Run("status", "--failed", "--json", "--report", "prometheus=m").Fails(1, report.NoFindings)
		if !strings.Contains(w.Read("../m"), `spark_remote_ready{target="box"} 0`) {
			t.Errorf("with another %s, the metrics are:\n%s", name, w.Read("../m"))
		}
		w.Write("targets/box.toml", file)
		w.Write("known_hosts", pins)
	}
}

func TestDriftSaysWhetherThisDoctorAcceptsIt(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	w.Box(account, w.Lab.OpenSSH(sshtest.Options{}), "expect.ignore=listeners")
	w.Run("doctor").Exits(0)
	w.Lab.Append(w.Lab.Etc+"/group", "films:x:4444:"+account+"\n")
	w.Run("doctor", "--strict").Exits(1).Says("joined group films", "pass a doctor without --strict")
	w.Run("doctor").Exits(0).Says("joined group films", "reported once").Omits("--strict")
	w.Run("doctor").Exits(0).Omits("films")
}
