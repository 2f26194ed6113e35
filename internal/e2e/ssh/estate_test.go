//go:build linux

package ssh

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// twoRegions starts two bastions, for which db.internal is a different machine on the same port.
type twoRegions struct {
	rig.World
	account string
	eu, us  *sshtest.Server
}

func newTwoRegions(t *testing.T) twoRegions {
	w := rig.NewWorld(t)
	r := twoRegions{World: w, account: w.Lab.Add(sshtest.Account{}), eu: w.Lab.OpenSSH(sshtest.Options{})}
	r.us = w.Lab.OpenSSH(sshtest.Options{Address: "127.0.0.2", Port: r.eu.Port})
	for gate, address := range map[string]string{"gate-eu": "127.0.0.1", "gate-us": "127.0.0.2"} {
		hosts := w.Lab.Path("hosts")
		w.Lab.Append(hosts, address+" db.internal\n")
		w.Add(gate, r.account, w.Prepared("mount --bind "+hosts+" /etc/hosts"))
	}
	return r
}

func (r twoRegions) addDatabase(region string, server *sshtest.Server) clitest.Reply {
	return r.Run("add", "db-"+region, fmt.Sprintf("%s@db.internal:%d", r.account, server.Port), "-i", string(r.Lab.Key),
		"--jump", "gate-"+region, "--fingerprint", server.Keys[0].Fingerprint())
}

// shareOnePin writes both databases as the first release had them: one address, with both keys pinned.
func (r twoRegions) shareOnePin() {
	for region, server := range map[string]*sshtest.Server{"eu": r.eu, "us": r.us} {
		r.Write("targets/db-"+region+".toml", fmt.Sprintf("version = 1\nhost = 'db.internal'\nport = %d\nuser = %q\nidentity_file = %q\njump = 'gate-%s'\n",
			server.Port, r.account, r.Lab.Key, region))
		r.Lab.Append(r.Home+"/known_hosts", fmt.Sprintf("[db.internal]:%d %s\n", server.Port, server.Keys[0].Public()))
	}
}

func TestOneAddressBehindTwoBastionsIsTwoMachines(t *testing.T) {
	r := newTwoRegions(t)
	r.addDatabase("eu", r.eu).Exits(0)
	r.addDatabase("us", r.us).Exits(0)
	r.addDatabase("us", r.us).Exits(0)
	r.Run("show", "db-us").Says(`host_key_alias = "db-us"`, r.us.Keys[0].Fingerprint())
	r.Run("doctor", "db-eu", "db-us").Exits(0).Omits("same address")
	r.Run("set", "db-eu", "jump=gate-us").Exits(0)
	r.Run("set", "db-us", "jump=gate-eu").Exits(0)
	for _, name := range []string{"db-eu", "db-us"} {
		r.Run("doctor", name, "--json").Fails(4, report.HostKeyChanged)
	}
}

func TestAPinThatTwoRoutesShareIsWarnedOfAndCanBeSeparated(t *testing.T) {
	r := newTwoRegions(t)
	r.shareOnePin()
	r.Run("doctor", "db-eu").Exits(0)
	warning := r.Run("doctor", "db-us", "--json").Exits(0).Check("identity")
	if warning.Status != report.Warn || !strings.Contains(warning.Summary, "db-eu has the same address") {
		t.Fatalf("got %+v", warning)
	}
	paste(r.World, t, warning.Next.Command)
	r.Run("doctor", "db-us", "--json").Fails(4, report.HostKeyUntrusted)
	r.Run("trust", "db-us", "--fingerprint", r.us.Keys[0].Fingerprint()).Exits(0)
	r.Run("doctor", "db-eu", "db-us").Exits(0).Omits("same address")
	r.Run("show", "db-eu").Omits(r.us.Keys[0].Fingerprint())
}

func TestADirectTargetDoesNotQuietlyPassOnAnotherRoutesPin(t *testing.T) {
	r := newTwoRegions(t)
	r.Run("add", "inner", fmt.Sprintf("%s@127.0.0.1:%d", r.account, r.eu.Port), "-i", string(r.Lab.Key),
		"--jump", "gate-eu", "--fingerprint", r.eu.Keys[0].Fingerprint()).Exits(0)
	// Nobody has trusted this one, and its address now leads to the other's machine, as over a VPN.
	r.Write("targets/office.toml", fmt.Sprintf("version = 1\nhost = '127.0.0.1'\nport = %d\nuser = %q\nidentity_file = %q\n",
		r.eu.Port, r.account, r.Lab.Key))
	for range 2 {
		r.Run("doctor", "office").Exits(0).Says("inner has the same address")
	}
}

func TestRemovingOneOfTwoRoutesLeavesNoPinOfItsMachine(t *testing.T) {
	r := newTwoRegions(t)
	r.shareOnePin()
	r.Run("remove", "db-eu").Exits(0).Says("trust db-us")
	r.Run("set", "db-us", "jump=gate-eu").Exits(0)
	r.Run("doctor", "db-us", "--json").Fails(4, report.HostKeyUntrusted)
}

func TestAPinFollowsItsMachineAndIsNotLeftAtAnOldAddress(t *testing.T) {
	user, lab := clitest.New(t), sshtest.New(t)
	key := lab.Key
	trust := func(name string) string { return user.Run("show", name, "--json").Check("identity").Summary }
	user.Run("add", "web", "u@192.0.2.1", "--host-key", key.Public()).Exits(0)
	user.Run("add", "twin", "v@192.0.2.1").Exits(0)
	user.Run("set", "twin", "host=192.0.2.9").Exits(0).Says("stays, for web")
	user.Run("set", "web", "host_key_alias=web").Exits(0)
	user.Run("set", "web", "host=192.0.2.2").Exits(0)
	user.Run("add", "next", "u@192.0.2.1").Exits(0)
	if !strings.Contains(trust("web"), key.Fingerprint()) || trust("next") != "not trusted yet" {
		t.Errorf("web is %q, and next is %q", trust("web"), trust("next"))
	}

	// A target that moves to an address of another route does not gain that route's pin.
	user.Run("add", "inner", "u@10.0.0.5", "--jump", "web", "--host-key", key.Public()).Exits(0)
	user.Run("set", "next", "host=10.0.0.5").Exits(0)
	if trust("next") != "not trusted yet" {
		t.Errorf("next is %q", trust("next"))
	}
	user.Run("set", "inner", "host=10.0.0.6").Exits(0).Says("old address was removed")
	user.Run("audit", "--json").Says("unpinned=" + key.Fingerprint())
}

func TestAHostCertificateIsCheckedUnderTheAlias(t *testing.T) {
	w := rig.NewWorld(t)
	authority, key := w.Lab.NewKey("ed25519", ""), w.Lab.NewKey("ed25519", "")
	w.Lab.Run("ssh-keygen", "-q", "-s", string(authority), "-h", "-I", "db", "-n", "db-eu", string(key)+".pub")
	server := w.Lab.OpenSSH(sshtest.Options{Keys: []sshtest.Key{key}, Config: []string{"HostCertificate " + string(key) + "-cert.pub"}})
	w.Register("box", w.Lab.Anyone(), server.Port, key, "host_key_alias=db-eu")
	w.Write("known_hosts", "@cert-authority db-* "+authority.Public()+"\n")
	w.Run("doctor").Exits(0).Says("certified by")
	w.Run("set", "box", "host_key_alias=db-us").Exits(0)
	w.Run("doctor", "--json").Fails(4, report.HostKeyUntrusted)
}

func TestAHostKeyIsPinnedBeforeBootStagedAndRetired(t *testing.T) {
	w := rig.NewWorld(t)
	first, second, port := w.Lab.NewKey("ed25519", ""), w.Lab.NewKey("ed25519", ""), sshtest.FreePort(t)
	w.Run("add", "box", rig.Address(w.Lab.Anyone(), port), "-i", string(w.Lab.Key), "--set", rig.AnyPrivilege(), "--host-key", first.Public()).Exits(0)
	waiting := w.Start("doctor", "--wait", "1m")
	server := w.Lab.OpenSSH(sshtest.Options{Port: port, Keys: []sshtest.Key{first}})
	waiting.Reply().Exits(0)

	w.Run("trust", "box", "--host-key", second.Public(), "--json").Says("--add", "--replace").Fails(2, report.Usage)
	w.Run("trust", "box", "--host-key", "[box]:22 "+second.Public()+" root@box\r\n", "--add").Exits(0)
	w.Run("show", "box").Says(first.Fingerprint(), second.Fingerprint())
	w.Run("doctor").Exits(0)
	server.Stop()
	w.Lab.OpenSSH(sshtest.Options{Port: port, Keys: []sshtest.Key{second}})
	w.Run("doctor").Exits(0)
	w.Run("trust", "box", "--host-key", second.Public(), "--replace").Exits(0)
	w.Run("show", "box").Omits(first.Fingerprint())
	w.Run("audit", "--json").Says("pin="+second.Fingerprint(), "replaced="+first.Fingerprint())

	private, _ := os.ReadFile(string(first))
	for text, cause := range map[string]string{
		string(private): "private key", first.Fingerprint(): "--fingerprint", first.Public()[:40]: "cut short",
		first.Public() + "\n" + second.Public(): "several", "@revoked * " + first.Public(): "known_hosts",
	} {
		w.Run("trust", "box", "--add", "--host-key", text).Exits(2).Says(cause).Omits(strings.Fields(string(private))[5])
	}
}

func TestPinsAreCopiedForTargetsThatHaveNone(t *testing.T) {
	user, lab := clitest.New(t), sshtest.New(t)
	other := lab.NewKey("ed25519", "")
	user.Run("add", "pinned", "u@192.0.2.1", "--host-key", lab.Key.Public()).Exits(0)
	user.Run("add", "bare", "u@192.0.2.2:2222").Exits(0)
	user.Run("add", "unknown", "u@192.0.2.3").Exits(0)
	known := lab.Path("known")
	lab.Append(known, "192.0.2.1,192.0.2.2 "+other.Public()+"\n")
	user.Run("trust", "--all", "--known-hosts", known).Exits(4).Says("unknown: not trusted", "the pin was left as it is")
	user.Run("show", "pinned").Says(lab.Key.Fingerprint()).Omits(other.Fingerprint())
	user.Run("show", "bare").Says(other.Fingerprint())
	user.Run("trust", "bare", "unknown").Exits(2).Says("one name")
}

func TestOneLockedKeyFromAVariableServesAnEstate(t *testing.T) {
	w := rig.NewWorld(t)
	account, ci := w.Lab.Add(sshtest.Account{}), w.Lab.NewKey("ed25519", "")
	gate, inner, other := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.OpenSSH(sshtest.Options{}), w.Lab.OpenSSH(sshtest.Options{})
	w.Add("gate", account, gate)
	w.Run("authorize", "gate", "--jump").Exits(2).Says("no tunnel to permit")
	w.Add("web", account, inner, "--jump", "gate")
	w.Run("authorize", "gate").Exits(0).Says("jump host of web", "--jump", w.Lab.Key.Fingerprint())
	line := w.Run("authorize", "gate", "--jump", "-i", string(ci)+".pub").Exits(0).Says(ci.Fingerprint()).Stdout
	if want := fmt.Sprintf(`restrict,port-forwarding,permitopen="127.0.0.1:%d",command="`, inner.Port); !strings.HasPrefix(line, want) {
		t.Fatalf("the line is %s", line)
	}
	os.WriteFile(w.Lab.AuthorizedKeys, []byte(line), 0o644)

	// The proxy command shows what a child process inherits.
	private, _ := os.ReadFile(string(ci))
	secret := strings.Fields(string(private))[7]
	w.Env = append(w.Env, "CI_KEY="+strings.TrimSpace(string(private)))
	w.Run("set", "gate", `proxy_command=["sh", "-c", "env >\"$HOME/inherited\"; exec busybox nc \"$0\" \"$1\"", "%h", "%p"]`).Exits(0)
	w.Run("smoke", "--all", "--doctor", "--identity-env", "CI_KEY", "-v").Exits(0).Says("from $CI_KEY").Omits(secret)
	if inherited := w.Read("../inherited"); inherited == "" || exec.Command("grep", "-rqF", "-e", secret, w.UserHome).Run() == nil {
		t.Errorf("the key reached a file or a child: %s", inherited)
	}
	w.Register("other", account, other.Port, other.Keys[0], "jump=gate")
	w.Run("doctor", "other", "--json", "-i", string(ci)).Says("authorize --jump").Fails(1, report.JumpForbidden)
	listen := fmt.Sprint(sshtest.FreePort(t), ":127.0.0.1:9")
	out, _ := plainSSH(w, t, ci, account, gate.Port, "-o", "ExitOnForwardFailure=yes", "-R", listen).CombinedOutput()
	if !strings.Contains(string(out), "remote port forwarding failed") {
		t.Errorf("the locked key may listen on the jump host: %s", out)
	}
	w.Run("doctor", "web", "--identity-env", string(private)).Exits(2).Omits(secret)
	w.Run("doctor", "web", "-i", string(private)).Exits(2).Omits(secret)
	w.Run("doctor", "web", "--identity-env", "UNSET", "--json").Fails(1, report.KeyMissing)
}

func TestAProxyCommandIsBoundedRedactedAndKilled(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	proxy := func(argv ...string) { w.Run("set", "box", "proxy_command="+tomlfile.List(argv)).Exits(0) }
	proxy(testenv.Need(t, "busybox", "busybox-static"), "nc", "%h", "%p")
	w.Run("smoke", "--doctor").Exits(0)
	w.Run("show", "box").Says(`busybox", "[hidden]"`)

	proxy("sh", "-c", "printf 'session expired\\nAPI_TOKEN=%%s\\n' k3Jd8s0Qm1Zx9$$ >&2; yes | head -c 9999999 >&2; exit 3")
	failure := w.Run("doctor", "--json").Says("exit status 3", "said: session expired").Fails(1, report.ProxyFailed)
	if said := strings.Join(failure.Details, ""); strings.Contains(said, "k3Jd") || len(said) > 8<<10 {
		t.Errorf("it said %.300s", said)
	}
	proxy("no-such-program")
	w.Run("doctor", "--json").Says("no-such-program").Fails(1, report.ProxyFailed)

	proxy("sh", "-c", `trap "" TERM; sleep 300 & echo $! >"$HOME/child"; wait`)
	childIsGone := func() bool {
		status, _ := os.ReadFile("/proc/" + strings.TrimSpace(w.Read("../child")) + "/status")
		return len(status) == 0 || strings.Contains(string(status), "State:\tZ")
	}
	w.Run("doctor", "--json", "--timeout", "1s").Fails(1, report.NoBanner)
	testenv.Eventually(t, "a timeout has ended the child", childIsGone)
	os.Remove(w.UserHome + "/child")
	running := w.Start("doctor")
	testenv.Eventually(t, "the child runs", func() bool { return w.Read("../child") != "" })
	running.Process.Signal(os.Interrupt)
	running.Reply().Exits(130)
	testenv.Eventually(t, "an interrupt has ended the child", childIsGone)

	for _, bad := range []string{"nc %h %p", "./nc", "%h", "nc,%d"} {
		w.Run("set", "box", "proxy_command="+bad).Exits(2).Says("proxy_command")
	}
	w.Run("add", "gate", "u@192.0.2.1").Exits(0)
	w.Run("set", "box", "jump=gate").Exits(2).Says("together with jump")
}

func TestShardsSplitASelectionAndListsAreEditedByTag(t *testing.T) {
	w := rig.NewWorld(t)
	port := sshtest.FreePort(t)
	for i := range 12 {
		w.Register(fmt.Sprint("t", i), "u", port, w.Lab.Key)
	}
	shard := func(part string, flags ...string) []string {
		return strings.Fields(rig.NamesIn(w.Run(append([]string{"doctor", "--all", "--json", "--shard", part}, flags...)...)))
	}
	all := slices.Concat(shard("1/3"), shard("2/3"), shard("3/3"))
	if slices.Sort(all); len(slices.Compact(all)) != 12 || len(all) != 12 {
		t.Errorf("the shards hold %v", all)
	}
	first := shard("1/3")
	if got := shard("1/3", "--exclude", first[0]); !slices.Equal(got, first[1:]) {
		t.Errorf("without %s, shard 1 is %v; it was %v", first[0], got, first)
	}
	w.Run("doctor", first[0], "--shard", "2/3").Exits(0).Says("read-only", "0 targets")
	w.Run("doctor", "--all", "--shard", "0/3").Exits(2)
	w.Run("doctor", "--all", "--exclude", "t99", "--json").Fails(2, report.TargetUnknown)

	w.Run("set", "t1", "t2", "tags+=prod,old").Exits(0)
	w.Run("set", "--tag", "prod", "tags-=old", "expect.ports+=22", "expect.ports+=443,22").Exits(0)
	if got := rig.NamesIn(w.Run("list", "--tag", "prod", "--json")); got != "t1 t2" {
		t.Errorf("the tag is on %s", got)
	}
	w.Run("show", "t2").Says(`tags = ["prod"]`, "ports = [22, 443]")
	w.Run("set", "--tag", "old", "port=1", "--json").Fails(2, report.TargetUnknown)
	w.Run("set", "t1", "port+=1").Exits(2).Says("not a list")
	w.Run("set", "t1", "expect.colour=red").Exits(2).Says("commands, min_disk_free")
}
