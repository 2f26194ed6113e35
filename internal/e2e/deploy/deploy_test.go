//go:build linux

package deploy

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

const deadProgram = "#!/bin/sh\necho \"no database at $GREETING\" >&2\nexit 1\n"

var buildShop sync.Once

func shopBinary(t testing.TB) string {
	path := filepath.Join(filepath.Dir(clitest.Binary(t)), "shop")
	buildShop.Do(func() {
		command := exec.Command("go", "build", "-ldflags=-s", "-o", path, "./testdata/shop")
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	})
	return path
}

// A shop is the app "shop" on the target "box", with a standing approval.
type shop struct {
	rig.World
	t       *testing.T
	account string
	root    string // the app's folder
	port    int
}

func newShop(t *testing.T, w rig.World, account string) *shop {
	s := &shop{World: w, t: t, account: account, root: homeOf(w, account) + "/shop", port: sshtest.FreePort(t)}
	w.Run("set", "box", "tags=prod").Exits(0)
	w.Write("policy.toml", "version = 1\n[deploy]\npreapproved = ['shop:prod']\n")
	s.describe()
	return s
}

func plainShop(t *testing.T) *shop {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	w.Box(account, w.Lab.OpenSSH(sshtest.Options{}))
	return newShop(t, w, account)
}

func homeOf(w rig.World, account string) string { return w.Lab.Dir + "/" + account }

// describe writes the app's file. Each of the lines replaces the usual one for its key.
func (s *shop) describe(lines ...string) {
	for _, usual := range []string{
		"version = 1", "path = '~/shop'", "runner = 'process'", fmt.Sprintf("start = ['bin/shop', '127.0.0.1:%d']", s.port),
		fmt.Sprintf("health = 'http://127.0.0.1:%d/healthz'", s.port), "health_timeout = '3s'", "keep = 2",
	} {
		key, _, _ := strings.Cut(usual, "=")
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, key+"=") }) {
			lines = append(lines, usual)
		}
	}
	s.Write("apps/shop.toml", strings.Join(lines, "\n"))
}

// build makes a release. One whose version begins with "sick" fails its health check, and "dead" exits at once.
func (s *shop) build(version string) string {
	dir := s.Lab.Path("build")
	s.Lab.Append(dir+"/version", version)
	if !strings.HasPrefix(version, "sick") {
		s.Lab.Append(dir+"/healthz", "ok")
	}
	os.Mkdir(dir+"/bin", 0o755)
	if strings.HasPrefix(version, "dead") {
		os.WriteFile(dir+"/bin/shop", []byte(deadProgram), 0o755)
	} else {
		s.Lab.Run("cp", shopBinary(s.t), dir+"/bin/shop")
	}
	return dir
}

func applyArgs(dir string) []string {
	return []string{"deploy", "shop", "box", "--from", dir, "--apply", "--doctor", "--json"}
}

func (s *shop) ends(reply clitest.Reply, want report.DeployOutcome) clitest.Reply {
	s.t.Helper()
	status := map[report.DeployOutcome]int{report.OutcomeDeployed: 0, report.OutcomeUnchanged: 0, report.OutcomePlanned: 0, report.OutcomeRefused: 3}
	wanted, listed := status[want]
	if !listed {
		wanted = 1
	}
	if reply.Exits(wanted).Result().Deploy.Outcome != want {
		s.t.Fatalf("want %s from %v", want, reply)
	}
	return reply
}

func (s *shop) deploy(version string, want report.DeployOutcome) clitest.Reply {
	s.t.Helper()
	return s.ends(s.Run(applyArgs(s.build(version))...), want)
}

func (s *shop) rollBack(flags ...string) {
	s.t.Helper()
	s.ends(s.Run(append([]string{"rollback", "shop", "box", "--apply", "--doctor", "--json"}, flags...)...), report.OutcomeDeployed)
}

func (s *shop) agree(args ...string) {
	s.t.Helper()
	s.AtTerminal(args...).Answer("Type yes", "yes\n").Reply().Exits(0)
}

func (s *shop) get(path string) string {
	_, text := rig.Ask("GET", s.port, path, "")
	return text
}

func (s *shop) serves(version string) {
	s.t.Helper()
	if got := s.get("/version"); got != version {
		s.t.Fatalf("it serves %q, and not %q", got, version)
	}
}

func (s *shop) killAll() {
	for _, pid := range s.Lab.Processes(s.account) {
		syscall.Kill(pid, syscall.SIGKILL)
	}
}

func (s *shop) keeps(count int) {
	s.t.Helper()
	if kept, _ := os.ReadDir(s.root + "/releases"); len(kept) != count {
		s.t.Errorf("it keeps %v", kept)
	}
}

func (s *shop) putEnvFile(text string) {
	s.Lab.Append(s.root+"/shared/app.env", text)
	os.Chmod(s.root+"/shared/app.env", 0o600)
	s.Lab.Run("chown", "-R", "--reference", homeOf(s.World, s.account), s.root)
}

func TestDeployFailSixTimesAndRollBack(t *testing.T) {
	for _, system := range []string{"dash", "bash", "BusyBox"} {
		t.Run(system, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Shell: "/bin/sh"})
			if system == "BusyBox" {
				w.Box(account, w.Lab.DropbearAfter(w.OnlyBusyBox(t)))
			} else {
				w.Box(account, w.Prepared("mount --bind "+testenv.Need(t, system, system)+" /bin/sh"))
			}
			s := newShop(t, w, account)
			const path = `it's $(a) *%h "shop"`
			odd := []string{"", "a b", "$(touch ran)", "it's\n*", `\0101,\c`, "-n"}
			s.root = homeOf(w, account) + "/" + path
			s.describe("path = "+tomlfile.Quote("~/"+path), "env_file = 'shared/app.env'",
				"start = "+tomlfile.List(append([]string{"bin/shop", fmt.Sprint("127.0.0.1:", s.port)}, odd...)))
			s.deploy("1", report.OutcomeRefused).Says("env_file is missing")
			s.putEnvFile("\ufeff# Ours\r\nPART=cana\nGREETING = canary*$(value)\r\n\nQUOTED=\"a \\\"b\\\" \\$c \\d\"")

			s.deploy("sick", report.OutcomeRolledBack).Says("status 404", "nothing is live")
			s.serves("")
			s.deploy("1", report.OutcomeDeployed)
			var seen []string
			json.Unmarshal([]byte(s.get("/self")), &seen)
			if want := append(odd, "canary*$(value)", `a "b" $c \d`); !slices.Equal(seen, want) {
				t.Errorf("the app got %q", seen)
			}
			second := s.build("2")
			long := strings.Repeat("d/", 80) + "-it's\n$(a)"
			w.Lab.Append(second+"/"+long, "odd")
			os.Symlink("../version", second+"/bin/link")
			s.ends(s.Run(applyArgs(second)...), report.OutcomeDeployed)
			if text, _ := os.ReadFile(s.root + "/current/" + long); string(text) != "odd" || s.get("/bin/link") != "2" {
				t.Error("an odd name or a link did not arrive")
			}
			pid := s.get("/pid")
			s.ends(s.Run(applyArgs(second)...), report.OutcomeUnchanged)
			if s.get("/pid") != pid {
				t.Error("an unchanged release was restarted")
			}
			s.killAll()
			s.ends(s.Run(applyArgs(second)...), report.OutcomeDeployed)

			// The way back has the old command, and not this one.
			s.describe("path = "+tomlfile.Quote("~/"+path), "env_file = 'shared/app.env'", "start = ['bin/shop', 'no address']")
			for i := range 6 {
				s.deploy(fmt.Sprint("dead", i), report.OutcomeRolledBack).Says(`no database at [REDACTED]"`).Omits("canary")
				s.serves("2")
			}
			s.keeps(2)
			s.rollBack()
			s.serves("1")
			s.Run("rollback", "shop", "box", "--json").Says("no earlier").Fails(3, report.PolicyDenied)
			s.Run("releases", "shop", "box").Exits(0).Says("live", "kept").Omits("interrupted")
			s.Run("audit").Exits(0).Says("outcome=rolled_back", "approver=policy").Omits("canary")
			if len(s.Lab.Processes(account)) == 0 {
				t.Error("the app did not outlive its connection")
			}
		})
	}
}

func TestThePlanChangesNothingAndAnApprovalCoversOnlyIt(t *testing.T) {
	s := plainShop(t)
	approver := s.Lab.NewKey("ed25519", "")
	s.Write("policy.toml", fmt.Sprintf("version = 1\n[run]\napprovers = [%q]\n[deploy]\npreapproved = ['shop:staging', 'other:prod']\n"+
		"[gate.files]\nsecret = ['*.vault']\n", approver.Public()))
	dir := s.build("1")
	key, _ := os.ReadFile(string(approver))
	for name, text := range map[string]string{".env": "A=b", ".git/config": "", "conf/plain-name": string(key), ".env.example": "", "x.vault": ""} {
		s.Lab.Append(dir+"/"+name, text)
	}
	plan := s.Run("deploy", "shop", "box", "--from", dir).Exits(0).Says("left out    .env, .git, x.vault, conf/plain-name", "starts ./bin/shop", "not undone")
	if !strings.HasPrefix(plan.Stdout, "dry-run") {
		t.Error(plan)
	}
	approve := func() {
		t.Helper()
		request := strings.Fields(s.Run(applyArgs(dir)...).Fails(3, report.ApprovalRequired).Next.Command)[2]
		s.agree("approve", request, "-i", string(approver))
	}
	approve()
	s.Lab.Append(dir+"/version", "b")
	approve()
	s.Run("set", "box", "expect.commands=sh").Exits(0)
	s.Run(applyArgs(dir)...).Fails(3, report.ApprovalRequired)
	if _, err := os.Stat(s.root); err == nil {
		t.Fatal("the host was changed")
	}
	approve()
	s.Run("doctor").Exits(0)
	os.Remove(s.Home + "/state/doctors/box.json")
	s.Run("deploy", "shop", "box", "--from", dir, "--apply", "--json").Fails(3, report.DoctorStale)
	s.ends(s.Run(applyArgs(dir)...), report.OutcomeDeployed)
	s.serves("1b")
	if s.get("/.env") == "A=b" || strings.Contains(s.get("/conf/plain-name"), "PRIVATE") {
		t.Error("a secret was sent")
	}
	s.Run("deploy", "shop", "box", "--from", s.build("2")).Exits(0).Says("way back    spark-remote rollback shop box --to ")
	s.agree("deploy", "shop", "box", "--from", s.build("2"), "--apply")
	s.serves("2")
}

func TestABrokenServiceIsAReasonToDeploy(t *testing.T) {
	s := plainShop(t)
	s.Declare(rig.Check("port", s.port))
	s.Run("doctor").Exits(1)
	s.Run("smoke").Exits(3)
	s.ends(s.Run("deploy", "shop", "box", "--from", s.build("1"), "--apply", "--json"), report.OutcomeDeployed)
	s.killAll()
	s.deploy("2", report.OutcomeDeployed)
	s.Run("set", "box", "expect.commands=no-such-tool").Exits(0)
	s.deploy("3", report.OutcomeNotStarted)
	s.Run("deploy", "shop", "box", "--from", s.build("3"), "--apply", "--json").Fails(3, report.DoctorStale)
	s.serves("2")
}

func TestAPublicPortMustBeDeclaredAndApproved(t *testing.T) {
	w := rig.NewWorld(t)
	shopBinary(t)
	w.OwnNetwork(t)
	account := w.Lab.Add(sshtest.Account{})
	w.Box(account, w.Lab.OpenSSH(sshtest.Options{}))
	s := newShop(t, w, account)
	s.deploy("1", report.OutcomeDeployed)
	public := sshtest.FreePort(t)
	start := fmt.Sprintf("start = ['bin/shop', '127.0.0.1:%d,0.0.0.0:%d']", s.port, public)
	s.describe(start)
	s.deploy("2", report.OutcomeRolledBack).Says(fmt.Sprint("opened port ", public))
	s.describe(start, fmt.Sprintf("public_ports = [%d]", public))
	s.deploy("2", report.OutcomeRefused).Says("manifest.inbound=public")
	s.Run("set", "box", "manifest.inbound=public").Exits(0)
	s.deploy("2", report.OutcomeRefused).Says("approval_required")
	s.keeps(1)
	s.agree("deploy", "shop", "box", "--from", s.build("2"), "--apply", "--doctor")
	s.deploy("3", report.OutcomeDeployed)
	s.keeps(2)
}

func TestWhatCannotBeAReleaseOrAnApp(t *testing.T) {
	s := plainShop(t)
	for want, spoil := range map[string]func(dir string){
		"leads out":      func(dir string) { os.Symlink("/etc/passwd", dir+"/out") },
		"a link that":    func(dir string) { os.Symlink(".", dir+"/a"); os.Symlink("a/..", dir+"/b") },
		"a pipe":         func(dir string) { syscall.Mkfifo(dir+"/fifo", 0o644) },
		"setuid":         func(dir string) { os.Chmod(dir+"/version", os.ModeSetuid|0o755) },
		"not executable": func(dir string) { os.Chmod(dir+"/bin/shop", 0o644) },
		"past the limit": func(dir string) { os.Truncate(dir+"/version", 5<<30) },
		"holds no file":  func(dir string) { os.RemoveAll(dir); s.Lab.Append(dir+"/.env", "") },
	} {
		dir := s.build("dead")
		spoil(dir)
		s.ends(s.Run(applyArgs(dir)...), report.OutcomeRefused).Says(want)
	}
	s.ends(s.Run(applyArgs(s.UserHome)...), report.OutcomeRefused).Says("home folder")
	dir := s.build("dead")
	for _, line := range []string{
		"path = '/'", "path = '~'", "path = '~/.'", "path = '~/a/..'", "path = 'shop'", "runner = 'docker'", "start = ['/bin/sh']", "start = ['../x']",
		"start = ['bin/shop', '--password', 'hunter2-canary']", "health = 'http://example.com/'", "health = 'tcp://127.0.0.1'", "keep = 0",
		"env_file = '../.ssh/id'", "public_ports = [0]", "health_timeout = 30", "health_host = 'a b'",
		"shared = ['/var']", "shared = ['a/../..']", "shared = ['a/b', './a/']", "shared = ['bin']", "shared = ['']",
		"env = {API_TOKEN = 'canary'}", "env = {DB = 'postgres://a:hunter2-canary@b/c'}", "env = {'A B' = 'c'}",
	} {
		s.describe(line)
		s.Run(applyArgs(dir)...).Says("shop.toml:1").Omits("canary").Fails(2, report.ConfigInvalid)
	}
	s.Lab.Append(s.root+"/theirs", "")
	for _, path := range []string{"~/shop", homeOf(s.World, s.account)} {
		s.describe("path = " + tomlfile.Quote(path))
		s.ends(s.Run(applyArgs(dir)...), report.OutcomeRefused).Says("not a folder that we made")
	}
	s.Run("probe", "run", "deploy", "box").Exits(2)
	s.Run("probe", "show", "deploy").Exits(0).Says("go_back")
}

func TestALockedKeyDeploysOnlyItsOwnApp(t *testing.T) {
	s := plainShop(t)
	lock := func(flags ...string) {
		os.WriteFile(s.Lab.AuthorizedKeys, []byte(s.Run(append([]string{"authorize", "box"}, flags...)...).Exits(0).Stdout), 0o644)
	}
	lock()
	s.deploy("1", report.OutcomeRefused).Says("authorize box --deploy shop")
	lock("--deploy", "shop")
	s.deploy("1", report.OutcomeDeployed)
	// An earlier version's line has the same grant, and other scripts.
	line, _ := os.ReadFile(s.Lab.AuthorizedKeys)
	earlier := string(line)
	for _, script := range lane.DeployScripts() {
		earlier = strings.Replace(earlier, script.SHA256(), strings.Repeat("0", 64), 1)
	}
	os.WriteFile(s.Lab.AuthorizedKeys, []byte(earlier), 0o644)
	s.deploy("2", report.OutcomeRefused).Says("are never run", "authorize box --deploy shop")
	s.keeps(1)
	lock("--deploy", "shop")
	s.describe("path = '~/other'")
	s.deploy("2", report.OutcomeRefused).Says("authorize box --deploy shop")
}

func TestAnOldProcessCannotAnswerForTheNew(t *testing.T) {
	s := plainShop(t)
	s.deploy("1", report.OutcomeDeployed)
	other := sshtest.Listen(t, func(c net.Conn) { fmt.Fprint(c, "HTTP/1.0 200 OK\r\n\r\n") })
	s.describe(fmt.Sprintf("health = 'http://127.0.0.1:%d/'", other))
	s.deploy("sick", report.OutcomeRolledBack).Says("another process holds")
	s.serves("1")
	s.killAll()
	s.deploy("sick", report.OutcomeRefused).Says("another process holds")

	// A release that leaves its session is still found and stopped.
	s.describe(fmt.Sprintf("start = ['bin/daemon', '127.0.0.1:%d']", s.port), fmt.Sprintf("health = 'tcp://127.0.0.1:%d'", s.port))
	for _, version := range []string{"2", "3"} {
		dir := s.build(version)
		os.WriteFile(dir+"/bin/daemon", []byte("#!/bin/sh\nsetsid bin/shop \"$1\" &\n"), 0o755)
		s.ends(s.Run(applyArgs(dir)...), report.OutcomeDeployed)
		s.serves(version)
	}

	// One that also drops its environment can't be stopped, and its answer does not count.
	dir := s.build("4")
	os.WriteFile(dir+"/bin/daemon", []byte("#!/bin/sh\nsetsid env -i bin/shop \"$1\" &\nsleep 300\n"), 0o755)
	s.ends(s.Run(applyArgs(dir)...), report.OutcomeRollbackFailed).Says("another process holds")

	s.killAll()
	os.Remove(s.root + "/.spark-remote-shop/state")
	s.describe()
	s.deploy("5", report.OutcomeRefused).Says("record of releases is missing")
	s.keeps(2)
}

func TestAFleetIsStagedFirstAndStopsAtAFailure(t *testing.T) {
	s := plainShop(t)
	s.Write("apps/shop.toml", "version = 1\npath = '~/shop'\nrunner = 'process'\nstart = ['run']\n")
	server, roots := s.Lab.OpenSSH(sshtest.Options{}), map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		account := s.Lab.Add(sshtest.Account{})
		s.Register(name, account, server.Port, server.Keys[0], "tags=prod")
		roots[name] = homeOf(s.World, account) + "/shop"
	}
	roll := func(script string) (outcomes string) {
		dir := s.Lab.Path("build")
		os.Mkdir(dir, 0o755)
		os.WriteFile(dir+"/run", []byte("#!/bin/sh\n"+script+"\nexec sleep 300\n"), 0o755)
		for _, result := range s.Run("deploy", "shop", "a", "b", "c", "--from", dir, "--apply", "--doctor", "--parallel", "1", "--json").Report().Results {
			link, _ := os.Readlink(roots[result.Target] + "/current")
			outcomes += fmt.Sprintf("%s %t, ", result.Deploy.Outcome, link == "releases/"+result.Deploy.Live)
		}
		return outcomes
	}
	if got := roll(""); got != "deployed true, deployed true, deployed true, " {
		t.Fatal(got)
	}
	s.Lab.Append(roots["b"]+"/shared/broken", "")
	if got := roll("[ ! -e ../../shared/broken ] || exit 1"); got != "deployed true, rolled_back true, not_started true, " {
		t.Error(got)
	}
	os.Chmod(roots["c"]+"/releases", 0o555)
	if got := roll(": 3"); got != "not_started true, not_started true, not_started true, " {
		t.Error(got)
	}
	os.Chmod(roots["c"]+"/releases", 0o755)
	s.Run("set", "c", "tags=").Exits(0)
	if got := roll(": 4"); got != "not_started true, not_started true, refused true, " {
		t.Error(got)
	}
}

func TestTheSwitchWorksWithOtherMvs(t *testing.T) {
	for program, debian := range map[string]string{"coreutils": "rust-coreutils", "toybox": "toybox"} {
		t.Run(debian, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{})
			w.Box(account, w.Prepared(w.StandIns("/usr/bin", map[string]string{
				"mv": "exec " + testenv.Need(t, program, debian) + ` mv "$@"`,
			})))
			s := newShop(t, w, account)
			s.describe("shared = ['version']")
			s.deploy("1", report.OutcomeDeployed)
			s.describe()
			s.deploy("2", report.OutcomeDeployed)
			s.deploy("dead", report.OutcomeRolledBack)
			s.serves("2")
			s.rollBack()
			s.serves("1")
		})
	}
}
