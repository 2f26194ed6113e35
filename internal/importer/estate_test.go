package importer

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func TestMain(m *testing.M) {
	// An Ansible import reads the user's own ssh_config and ansible.cfg.
	os.Setenv("HOME", "/nonexistent")
	os.Exit(m.Run())
}

func (d *desk) target(name string) targets.Target {
	d.t.Helper()
	target, err := targets.Parse(name+".toml", d.files[name])
	if err != nil {
		d.t.Fatal(err)
	}
	return target
}

func TestEveryKeyCertificateAndAgentCarriesOver(t *testing.T) {
	d := newDesk(t)
	first, second := d.write("first", ""), d.write("second", "")
	included := d.write("more", "IdentityFile "+second+"\nCertificateFile /certs/%h.pub\nIdentityAgent /run/agent\nBindAddress 192.0.2.7\n")
	plan := d.run(SSHConfig, "Host web\n User ops#web1\n ConnectTimeout 20\n IdentityFile /gone\n IdentityFile "+first+"\n Include "+included, "")
	got := d.target("web")
	if diff := cmp.Diff([]string{first, second, "/gone", "/certs/web.pub", "/run/agent", "ops#web1", "20s"},
		slices.Concat([]string{got.IdentityFile}, got.IdentityFiles, []string{got.CertificateFile, got.IdentityAgent, got.User, got.ConnectTimeout.String()})); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(strings.Join(plan.Notes, "\n"), "BindAddress was not carried over") {
		t.Errorf("the notes are %q", plan.Notes)
	}
}

func TestAProxyCommandThatIsAJumpBecomesOne(t *testing.T) {
	for command, want := range map[string]string{
		"ssh -W %h:%p gate":                                           "gate",
		"ssh -q gate -W [%h]:%p":                                      "gate",
		`exec /usr/bin/ssh -qW "%h:%p" ops@gate 2>/dev/null`:          "gate",
		"ssh -o StrictHostKeyChecking=no -W%h:%p -l eve -p 2200 gate": "gate-eve-2200",
		"ssh gate nc -w 5 %h %p":                                      "gate",
		`sh -c "ssh -W web:22 gate"`:                                  "gate",
		"ssh -W other:22 gate":                                        "",
		"ssh gate nc -x proxy:1080 %h %p":                             "",
		"ssh -W %h:%p $GATE":                                          "",
		"ssh -W %h:%p gate | tee log":                                 "",
	} {
		d := newDesk(t)
		d.run(SSHConfig, "Host web\n ProxyCommand "+command+"\nHost gate\nHost *\n User ops\n", "")
		if want == "" && d.files["web"] != nil {
			t.Errorf("%s: became %s", command, d.files["web"])
		} else if want != "" && d.target("web").Jump != want {
			t.Errorf("%s: the jump is %q", command, d.target("web").Jump)
		}
	}
}

func TestOtherProxyCommandsAreCopiedOnlyOnRequestAndNeverRun(t *testing.T) {
	d := newDesk(t)
	config := fmt.Sprintf(`Host ssm
 ProxyCommand sh -c "aws ssm start-session --target %%h --parameters 'portNumber=%%p' --name %%n-100%%%%"
Host touch
 ProxyCommand touch %[1]s/ran
Host substituted
 ProxyCommand nc $(touch %[1]s/ran) %%p
Host secret
 ProxyCommand tunnel --token k3Jd8s0Qm1Zx9Pq2 %%h
Host wrapped
 ProxyCommand env sh -c "nc %%h %%p"
Host *
 User ops`, d.dir)
	if d.run(SSHConfig, config, ""); len(d.files) > 0 {
		t.Fatalf("without the flag, %d targets were made", len(d.files))
	}
	d.proxies = true
	d.expect(d.run(SSHConfig, config, ""),
		"add ssm ops@ssm through aws ssm start-session --target %h --parameters portNumber=%p --name ssm-100%%",
		"add touch ops@touch through touch …", "skip substituted: it depends on a ProxyCommand (source:6) that needs a shell…",
		"skip secret: it depends on a ProxyCommand (source:8) that seems to hold a secret…",
		"skip wrapped: it depends on a ProxyCommand (source:10) that needs a shell…")
	if _, err := os.Stat(d.dir + "/ran"); err == nil {
		t.Error("a proxy command was run")
	}
}

func TestUnusableLinesOfKnownHostsArePassedOverUnlessTheyMayRevoke(t *testing.T) {
	const config = "Host web\n Port 2200\nHost db\nHost *\n User ops\n"
	d := newDesk(t)
	plan := d.run(SSHConfig, config, "old 1024 35 1234567\nnew ssh-mldsa44 AAAAC3NzaC1tbGRzYTQ0\n"+line("web", "a")+line("db,me@alias,", "b")+line("x:22", "c"))
	if want := line("[web]:2200", "a") + line("db", "b"); d.knownHosts != want || len(plan.Notes) != 3 || !strings.Contains(plan.Notes[2], "known:5") {
		t.Errorf("pinned\n%snoted %q", d.knownHosts, plan.Notes)
	}
	for _, damaged := range []string{"@revoked * ssh-mldsa44 AAAAC3NzaC1tbGRzYTQ0\n", line("@revokd *", "a"), strings.TrimSpace(line("x", "b")) + line("@revoked *", "a")} {
		if _, err := newDesk(t).try(SSHConfig, config, line("web", "a")+damaged); !fault.Is(err, report.ConfigInvalid) {
			t.Errorf("%q: got %v", damaged, err)
		}
	}
}

func TestRevokedHostKeysCarryOverOrStopTheImport(t *testing.T) {
	keygen := testenv.Need(t, "ssh-keygen", "openssh-client")
	files := newDesk(t)
	list := files.write("list", "# lost\r\n"+strings.TrimSpace(line("", "a"))+" root@web\r\n")
	krl := func(name, specification string) string {
		if out, err := exec.Command(keygen, "-k", "-f", files.dir+"/"+name, files.write("spec", specification)).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return files.dir + "/" + name
	}
	for path, works := range map[string]bool{
		list: true, krl("whole", line("key:", "a")): true, krl("hashed", line("sha256:", "a")): false,
		files.write("cut", "ssh-ed25519 AAAA\n"): false, files.dir + "/missing": false,
	} {
		d := newDesk(t)
		plan, err := d.try(SSHConfig, "Host web\n User ops\nMatch exec true\n RevokedHostKeys "+path, line("web", "a"))
		if works && (err != nil || d.knownHosts != line("@revoked *", "a") || len(plan.Items[0].Trust.Pins) > 0) {
			t.Errorf("%s: %v, with the pins\n%s", path, err, d.knownHosts)
		}
		if !works && (err == nil || !strings.Contains(err.Error(), "RevokedHostKeys")) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestTwoRoutesToOneAddressNeverShareAPin(t *testing.T) {
	const config = "Host db-eu\n ProxyJump eu\nHost db-us\n ProxyJump us\nHost db-*\n HostName 10.0.0.5\nHost *\n User ops\n"
	d := newDesk(t)
	plan := d.run(SSHConfig, config, line("10.0.0.5", "eu")+line("10.0.0.5", "us"))
	if d.target("db-eu").HostKeyAlias != "db-eu" || d.target("db-us").HostKeyAlias != "db-us" || d.knownHosts != "" {
		t.Errorf("made\n%s\n%s\n%s", d.files["db-eu"], d.files["db-us"], d.knownHosts)
	}
	if problem := plan.Items[0].Trust.Problem; !strings.Contains(problem, "several machines' keys") {
		t.Errorf("the problem is %q", problem)
	}
	d = newDesk(t)
	if d.run(SSHConfig, config, line("@cert-authority *", "ca")); d.target("db-eu").HostKeyAlias != "" {
		t.Error("a certified host got an alias, which its certificate does not name")
	}
}

func TestSyncFollowsTheSourceAndKeepsWhatTheUserSet(t *testing.T) {
	d := newDesk(t)
	const vars = "[all:vars]\nansible_user=ops\n"
	d.run(Ansible, "gate\ngone\n[old]\nweb ansible_host=192.0.2.1\n"+vars, line("192.0.2.1", "a"))
	d.files["web"], _, _ = targets.Edit("web.toml", d.files["web"], targets.Setting{Key: "tags+", Value: "mine"}, targets.Setting{Key: "identity_file", Value: "/locked"})
	d.files["own"] = []byte("version = 1\nhost = 'own'\nuser = 'ops'\njump = 'gate'\n")
	changed := "own ansible_port=2200\n[new]\nweb ansible_host=192.0.2.1 ansible_user=app\n" + vars
	d.expect(d.run(Ansible, changed, ""), "skip own: a target of that name exists…", "skip web: a target of that name exists…")
	d.sync = true
	d.expect(d.run(Ansible, changed, line("192.0.2.1", "b")),
		"skip own: a target of that name exists, and was left as it is, because this source did not make it…",
		"update web app@192.0.2.1 mine new", "remove gone ops@gone")
	if d.target("web").IdentityFile != "/locked" || d.knownHosts != line("192.0.2.1", "a") || d.files["gate"] == nil {
		t.Errorf("web is\n%s\nand the pins are\n%s", d.files["web"], d.knownHosts)
	}
	d.expect(d.run(Ansible, changed, ""), "skip own: …", "keep web app@192.0.2.1 mine new")
}

func TestAnAnsibleHostIsResolvedThroughSSHConfigAndGainsItsGroups(t *testing.T) {
	d := newDesk(t)
	t.Setenv("HOME", d.dir)
	os.Mkdir(d.dir+"/.ssh", 0o700)
	const config = "Host web\n HostName 10.0.0.5\n ProxyJump gate\nHost gate\n HostName gate.example\n Port 2200\nHost *\n User ops\n"
	d.write(".ssh/config", config)
	d.run(SSHConfig, config, "")
	d.expect(d.run(Ansible, `[prod]
web
db ansible_user=pg ansible_ssh_common_args='-o ProxyCommand="ssh -W %h:%p -q gate"'
`, ""), "keep web ops@10.0.0.5 via gate prod", "add db pg@db via gate prod", "keep gate ops@gate.example:2200")
}
