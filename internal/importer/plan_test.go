package importer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	openssh "golang.org/x/crypto/ssh/knownhosts"
	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A desk is a home in memory, and a folder for sources.
type desk struct {
	t             testing.TB
	dir           string
	files         map[string][]byte
	knownHosts    string
	sync, proxies bool
}

func newDesk(t testing.TB) *desk { return &desk{t: t, dir: t.TempDir(), files: map[string][]byte{}} }

func (d *desk) write(name, text string) string {
	path := filepath.Join(d.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
	return path
}

func (d *desk) try(format, text, knownHosts string) (*Plan, error) {
	if knownHosts != "" {
		knownHosts = d.write("known", knownHosts)
	}
	source, err := Read(Request{Format: format, Path: d.write("source", text), KnownHosts: knownHosts, Sync: d.sync, Prune: d.sync, ProxyCommands: d.proxies})
	if err != nil {
		return nil, err
	}
	keys, err := knownhosts.Parse("known_hosts", []byte(d.knownHosts))
	if err != nil {
		d.t.Fatal(err)
	}
	plan, err := source.Plan(d.t.Context(), Home{Names: slices.Collect(maps.Keys(d.files)), Keys: keys,
		File: func(name string) ([]byte, error) { return d.files[name], nil },
		Load: func(name string) (targets.Target, error) { return targets.Parse(name+".toml", d.files[name]) }})
	if err != nil {
		return nil, err
	}
	d.knownHosts += string(plan.KnownHosts)
	for _, item := range plan.Items {
		if item.Action == Add {
			if d.files[item.Name] != nil {
				d.t.Fatalf("%s would be overwritten", item.Name)
			}
		}
		if item.Action == Remove {
			delete(d.files, item.Name)
		} else if item.Action != Skip && item.File != nil {
			d.files[item.Name] = item.File
		}
	}
	return plan, nil
}

func (d *desk) run(format, text, knownHosts string) *Plan {
	d.t.Helper()
	plan, err := d.try(format, text, knownHosts)
	if err != nil {
		d.t.Fatal(err)
	}
	return plan
}

// expect compares each item with one line. A line that ends in … is a prefix.
func (d *desk) expect(plan *Plan, want ...string) {
	d.t.Helper()
	var got []string
	for i, item := range plan.Items {
		line := fmt.Sprintf("skip %s: %s", item.Name, strings.ReplaceAll(item.Reason, d.dir+"/", ""))
		if item.Action != Skip {
			verb := map[Action]string{Add: "add", Keep: "keep", Update: "update", Remove: "remove"}[item.Action]
			arguments := slices.Clone(item.Target.ProxyCommand[min(1, len(item.Target.ProxyCommand)):])
			line = strings.Join(append([]string{verb, item.Name, describe(item.Target)}, append(arguments, item.Target.Tags...)...), " ")
		}
		if i < len(want) && strings.HasSuffix(want[i], "…") && strings.HasPrefix(line, strings.TrimSuffix(want[i], "…")) {
			line = want[i]
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		d.t.Errorf("(-want +got):\n%s", diff)
	}
}

func key(seed string) ssh.PublicKey {
	digest := sha256.Sum256([]byte(seed))
	public, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(digest[:]).Public())
	return public
}

func line(names, seed string) string {
	return names + " " + string(ssh.MarshalAuthorizedKey(key(seed)))
}

func TestJumpHostsBecomeTargets(t *testing.T) {
	d := newDesk(t)
	d.expect(d.run(SSHConfig, `
Host gate
  HostName gate.example
Host inner
  ProxyJump ops@gate
Host a
  ProxyJump gate,inner
Host b
  ProxyJump inner
Host c d
  ProxyJump eve@[2001:db8::1]:2200,gate
Host e
  ProxyJump eve@gate
Host x
  ProxyJump y
Host y
  ProxyJump x
Host proxied
  ProxyCommand false
Host f
  ProxyJump proxied
Host *
  User ops`, ""),
		"add gate ops@gate.example", "add inner ops@inner via gate", "add a ops@a via inner", "add b ops@b via inner",
		"add c ops@c via gate-via-2001-db8-1-eve-2200", "add d ops@d via gate-via-2001-db8-1-eve-2200", "add e ops@e via gate-eve",
		"skip x: its jump host y was skipped…", "skip y: its ProxyJump makes a cycle",
		"skip proxied: it depends on a ProxyCommand (source:19)…", "skip f: its jump host proxied was skipped…",
		"add 2001-db8-1-eve-2200 eve@[2001:db8::1]:2200", "add gate-via-2001-db8-1-eve-2200 ops@gate.example via 2001-db8-1-eve-2200",
		"add gate-eve eve@gate.example")
}

func TestEndlessJumpsAreCutOff(t *testing.T) {
	for _, jump := range []string{"gate", "x%h", "%h,%h", "a%h,b%h", "u%r@web"} {
		d := newDesk(t)
		if _, err := d.try(SSHConfig, "Host web\nHost *\nUser ops\nProxyJump "+jump, ""); len(d.files) > 0 || (err != nil && !fault.Is(err, report.ConfigInvalid)) {
			t.Errorf("%s: %d targets, %v", jump, len(d.files), err)
		}
	}
	text := "User ops\nHost h0\n"
	for i := 1; i <= 10; i++ {
		text += fmt.Sprintf("Host h%d\nProxyJump h%d\n", i, i-1)
	}
	if items := newDesk(t).run(SSHConfig, text, "").Items; items[8].Action != Add || items[9].Reason != "it is more than 8 jumps away" {
		t.Errorf("h8: %+v\nh9: %+v", items[8], items[9])
	}
}

func TestNamesAreMappedAndCollisionsAreSaid(t *testing.T) {
	d := newDesk(t)
	plan := d.run(SSHConfig, "User ops\nHostName a.example\nHost Web web \"My Box\" my/box 日本 ../up", "")
	d.expect(plan, `skip web: the name web goes to "web" in source:3…`, "add web ops@a.example", "add my-box ops@a.example",
		`skip my-box: the name my-box goes to "My Box"…`, "skip 日本: its name has no ASCII…", "add up ops@a.example")
	if origin := plan.Items[2].Origin; !strings.HasPrefix(origin, `"My Box" in `) {
		t.Errorf("the mapping is not said: %s", origin)
	}
}

func TestAMappedNameIsValidAndStable(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		name := validName(rapid.OneOf(rapid.String(), rapid.StringMatching(`[-._ /aZ9]{0,90}`)).Draw(t, "name"))
		if name != "" && (targets.CheckName(name) != nil || validName(name) != name) {
			t.Fatalf("mapped to %q", name)
		}
	})
}

func TestAnExistingTargetIsNeverReplacedOrUsedAsAnotherHop(t *testing.T) {
	d := newDesk(t)
	d.run(SSHConfig, "User ops\nHost gate same", "")
	d.files["broken"] = []byte("?")
	d.expect(d.run(SSHConfig, "User ops\nHost same broken\nHost gate\nHostName b.example\nHost web\nProxyJump gate", ""),
		"keep same ops@same", "skip broken: a target of that name exists…",
		"skip gate: a target of that name exists, and was left as it is: that one is ops@gate, this one ops@b.example. To follow the source, add --sync",
		"skip web: its jump host gate was skipped…")
}

func TestRootIsAddedOnlyOnPurpose(t *testing.T) {
	d := newDesk(t)
	text := "Host gate\nUser root\nPort 2200\nIdentityFile \"/my key\"\nHost web\nUser ops\nProxyJump gate"
	plan := d.run(SSHConfig, text, "")
	d.expect(plan, "skip gate: it logs in as root…", "skip web: its jump host gate was skipped…")
	if got, want := plan.Items[0].Next.Command, "spark-remote add gate root@gate:2200 -i '/my key' --set identity_agent=SSH_AUTH_SOCK --set manifest.privilege=root"; got != want {
		t.Errorf("next = %s, want %s", got, want)
	}
	d.files["gate"] = []byte("version = 1\nhost = 'gate'\nport = 2200\nuser = 'root'\nmanifest.privilege = 'root'")
	d.expect(d.run(SSHConfig, text, ""), "keep gate root@gate:2200", "add web ops@web via gate")
}

func TestAnsibleHosts(t *testing.T) {
	d, password := newDesk(t), rand.Text()
	plan := d.run(Ansible, strings.ReplaceAll(`
gate ansible_host=192.0.2.1
[Web_EU]
web[1:2] ansible_password=SECRET ansible_become_pass=SECRET
old ansible_host=new.example ansible_ssh_host=old.example ansible_ssh_port=2200 ansible_ssh_common_args=
far ansible_ssh_common_args="-4 -J eve@edge.example:2200,eve@inner"
[prod:children]
Web_EU
[odd]
win ansible_connection=winrm
cmd ansible_ssh_common_args='-o ProxyCommand="sshpass -p SECRET ssh -W %h:%p gate"'
leak ansible_user="{{ ansible_password }}" ansible_password=SECRET
bad ansible_port=http
[joined]
run-on
[joined:vars]
ansible_private_key_file=/key ansible_password=SECRET
[all:vars]
ansible_user=ops
ansible_ssh_common_args='-oProxyJump=ops@192.0.2.1'
`, "SECRET", password), "")
	d.expect(plan, "add gate ops@192.0.2.1", "add web1 ops@web1 via gate prod web_eu", "add web2 ops@web2 via gate prod web_eu",
		"add old ops@old.example:2200 prod web_eu", "add far ops@far via inner-eve-via-edge.example-eve-2200 prod web_eu",
		"skip win: its ansible_connection is winrm, not ssh", "skip cmd: it depends on a ProxyCommand…",
		"skip leak: ansible_user (source:12) is a secret", "skip bad: port must be a whole number…", "skip run-on: ansible_private_key_file runs on…",
		"add edge.example-eve-2200 eve@edge.example:2200", "add inner-eve-via-edge.example-eve-2200 eve@inner via edge.example-eve-2200")
	for _, item := range plan.Items {
		if all := fmt.Sprintf("%+v %+v %s", *item, *item.host, item.File); strings.Contains(all, password) {
			t.Errorf("the password is in %s", all)
		}
	}
	if !slices.Contains(plan.Notes, `the group "Web_EU" becomes the tag web_eu`) {
		t.Errorf("notes: %q", plan.Notes)
	}
}

func TestPinsComeFromTheNamedFile(t *testing.T) {
	d := newDesk(t)
	text := `User ops
Host plain twin
  HostName plain.example
Host hashed
  HostName 2001:db8::1
  Port 2200
Host aliased
  HostKeyAlias shared
  Port 2200
Host signed.ca.example excluded.ca.example stolen missing`
	known := line("plain.example,unrelated", "a") + line("plain.example", "b") + line("plain.example", "a") +
		line(openssh.HashHostname("[2001:db8::1]:2200"), "c") + line(openssh.HashHostname("2001:db8::1"), "other port") +
		line("shared", "d") + line("@cert-authority *.ca.example,!excluded.*", "ca") +
		line("stolen", "lost") + line("@revoked elsewhere", "lost") + line("@revoked *", "unused")
	if d.run(SSHConfig, text, ""); d.knownHosts != "" {
		t.Fatalf("pins from nowhere: %s", d.knownHosts)
	}
	want := line("@revoked *", "lost") + line("@revoked *", "unused") + line("plain.example", "a") + line("plain.example", "b") +
		line("[2001:db8::1]:2200", "c") + line("shared", "d") + line("@cert-authority signed.ca.example", "ca")
	for range 2 {
		plan := d.run(SSHConfig, text, known)
		if diff := cmp.Diff(want, d.knownHosts); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
		if problem := plan.Items[6].Trust.Problem; !strings.Contains(problem, "revoked") {
			t.Errorf("stolen: %q", problem)
		}
	}
}

func TestAnExistingPinIsNeverReplacedOrAddedTo(t *testing.T) {
	d := newDesk(t)
	d.knownHosts = line(openssh.HashHostname("changed"), "old") + line("more", "a") + line("retired", "r") + line("@revoked *", "r") +
		line("@cert-authority *.example", "ca") + line("doomed", "d")
	before := d.knownHosts
	plan := d.run(SSHConfig, "User ops\nHost changed more retired signed.example reused doomed",
		line("changed", "new")+line("more", "a")+line("more", "b")+line("retired", "new")+line("signed.example", "new")+
			line("reused", "r")+line("@revoked *", "d")+line("doomed", "new"))
	if want := before + line("@revoked *", "d"); d.knownHosts != want {
		t.Errorf("known_hosts gained:\n%s", plan.KnownHosts)
	}
	for i, want := range []string{"another host key", "", "pinned host key is revoked", "another host key", "is revoked", "pinned host key is revoked"} {
		if got := plan.Items[i].Trust.Problem; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: %q, want %q", plan.Items[i].Name, got, want)
		}
	}
}

func sparkEntry(name, status, seed string) string {
	return fmt.Sprintf(`%q: {"name": %[1]q, "host": "%[1]s.example", "user": "ops", "port": 2200, "identity_file": null,
"remote_workspace": "~/spark-live", "host_key_status": %q, "host_key_fingerprint": %q, "created_at": "2026-01-02T03:04:05Z"}`,
		name, status, ssh.FingerprintSHA256(key(seed)))
}

func TestASparkPinNeedsTrustAndTheRecordedFingerprint(t *testing.T) {
	d := newDesk(t)
	d.write(sparkKeys, line("[good.example]:2200", "a")+line("[good.example]:2200", "extra")+line("[swapped.example]:2200", "b")+
		line("[unsure.example]:2200", "a")+line("@revoked *", "r"))
	plan := d.run(Spark, `{"schema_version": 1, "targets": {`+strings.Join([]string{
		sparkEntry("good", "trusted", "a"), sparkEntry("swapped", "trusted", "a"), sparkEntry("unsure", "unverified", "a"), sparkEntry("good", "trusted", "b"),
		`"typed": {"host": 7}`, `"twice": {"host": "a", "Host": "b"}`, `"shell": {"host": "a; id", "user": "ops"}`,
	}, ",\n")+"}}", line("[swapped.example]:2200", "c"))
	d.expect(plan, "add good ops@good.example:2200", "add swapped ops@swapped.example:2200", "add unsure ops@unsure.example:2200",
		`skip good: the name good goes to "good" in source:1…`, "skip typed: its host must not be a JSON number",
		`skip twice: line 10 gives its "Host" a second time`, `skip shell: host is "a; id"…`)
	if want := line("@revoked *", "r") + line("[good.example]:2200", "a"); d.knownHosts != want {
		t.Errorf("known_hosts:\n%s", d.knownHosts)
	}
	if got := plan.Items[0].Target.Workspace; got != "~/spark-live" {
		t.Errorf("workspace = %q", got)
	}
}

func TestUnusableSourcesAreRefused(t *testing.T) {
	for _, c := range [][4]string{
		{Spark, "{\n\"targets\": {,}}", "", "source:2: not valid JSON"},
		{Spark, "", "", "not valid JSON"},
		{Spark, `{"schema_version": 2, "targets": []}`, "", "schema_version is 2"},
		{Spark, `{"targets": {}}`, "", "not Spark's"},
		{Spark, `[]`, "", "not Spark's"},
		{SSHConfig, "Host *\nUser ops", "", "names no host"},
		{SSHConfig, "Host a", "\n@revoked * ssh-ed25519 AAAA", "known:2: the key is damaged"},
	} {
		if _, err := newDesk(t).try(c[0], c[1], c[2]); !fault.Is(err, report.ConfigInvalid) || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[3])
		}
	}
}

func TestTheLimitCountsExistingTargets(t *testing.T) {
	d := newDesk(t)
	for i := range maxTargets - 1 {
		d.files[fmt.Sprint("t", i)] = nil
	}
	if _, err := d.try(SSHConfig, "User ops\nHost a b", ""); err == nil || !strings.Contains(err.Error(), "10001 targets") {
		t.Fatalf("got %v", err)
	}
}

// fuzz holds every format to this: what is added is valid and not root, has its
// jump host, and a second import changes nothing.
func fuzz(f *testing.F, format string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "include") {
			t.Skip("an Include could read any file on this machine")
		}
		d, known := &desk{t: t, dir: dir, files: map[string][]byte{}}, line("*", "a")
		if _, err := d.try(format, text, known); err != nil {
			if !fault.Is(err, report.ConfigInvalid) {
				t.Fatalf("not a config_invalid error: %v", err)
			}
			return
		}
		for name, file := range d.files {
			if target, err := targets.Parse(name+".toml", file); err != nil || target.User == "root" || (target.Jump != "" && d.files[target.Jump] == nil) {
				t.Fatalf("%s: %v\n%s", name, err, file)
			}
		}
		added := len(d.files)
		if again := d.run(format, text, known); len(d.files) != added || len(again.KnownHosts) > 0 {
			t.Fatal("a second import changed something")
		}
	})
}

func FuzzSpark(f *testing.F) {
	fuzz(f, Spark, `{"schema_version": 1, "targets": {`+sparkEntry("a", "trusted", "a")+`, "b": null}}`)
}

func FuzzSSHConfig(f *testing.F) {
	fuzz(f, SSHConfig, "User u\nHost a B\nProxyJump v@c:2,d\nHost c\nHostName ::1\nIdentityFile k%h\nMatch final host d\nPort 3")
}

func FuzzAnsible(f *testing.F) {
	fuzz(f, Ansible, "a[1:2] ansible_user=u ansible_ssh_args='-J u@b,c:2 -o Port=3 -i k'\n[G]\nb:22 ansible_user=u")
}
