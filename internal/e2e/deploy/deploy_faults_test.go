//go:build linux

package deploy

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// pausingShop has a host on which the script stops before its Nth call of a tool that changes something.
// prepare is run in the server's namespace, with the account's home in $home.
func pausingShop(t *testing.T, prepare string) *shop {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	tools := map[string]string{}
	for _, tool := range []string{"mkdir", "tar", "mv", "ln", "cp", "rmdir"} {
		real := w.Lab.Path(tool)
		w.Lab.Run("cp", testenv.Need(t, tool, "coreutils"), real)
		tools[tool] = `if read -r left 2>/dev/null <~/countdown; then
			echo $((left - 1)) >~/countdown
			echo "${0##*/} $*" >>~/steps
			[ $left != 0 ] || { : >~/paused; while [ -e ~/paused ]; do sleep 0.05; done; }
		fi
		exec ` + real + ` "$@"`
	}
	w.Box(account, w.Prepared("home="+homeOf(w, account)+"\n"+prepare+"\n"+w.StandIns("/usr/bin", tools)))
	return newShop(t, w, account)
}

func (s *shop) pauseAt(step int) {
	path := homeOf(s.World, s.account) + "/countdown"
	os.WriteFile(path, []byte(fmt.Sprintln(step)), 0o666)
	os.Chmod(path, 0o666)
}

func (s *shop) isPaused() bool {
	_, err := os.Stat(homeOf(s.World, s.account) + "/paused")
	return err == nil
}

func (s *shop) resume() {
	os.Remove(homeOf(s.World, s.account) + "/countdown")
	os.Remove(homeOf(s.World, s.account) + "/paused")
}

func (s *shop) killScript() {
	for _, pid := range s.Lab.Processes(s.account) {
		if line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); !strings.HasPrefix(string(line), "./bin/shop") {
			syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func (s *shop) waitForTheLock() {
	testenv.Eventually(s.t, "the lock is free", func() bool { return !strings.Contains(s.Run("releases", "shop", "box").Stdout, "at work") })
}

// stepsOf runs a deploy to its end, and returns each call that made a folder, a link, a copy or a rename, or unpacked.
func (s *shop) stepsOf(dir string) []string {
	s.t.Helper()
	path := homeOf(s.World, s.account) + "/steps"
	os.Remove(path)
	s.pauseAt(1000)
	s.ends(s.Run(applyArgs(dir)...), report.OutcomeDeployed)
	s.resume()
	text, _ := os.ReadFile(path)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func commitAmong(steps []string) int {
	return slices.IndexFunc(steps, func(step string) bool { return strings.HasSuffix(step, "/state") })
}

// startUntil returns once the script has stopped before that step.
func (s *shop) startUntil(step int, dir string) *clitest.Running {
	s.pauseAt(step)
	client := s.Start(applyArgs(dir)...)
	testenv.Eventually(s.t, fmt.Sprint("step ", step), s.isPaused)
	return client
}

func TestKillTheClientOrTheScriptAtEveryStep(t *testing.T) {
	for _, victim := range []string{"client", "script"} {
		t.Run(victim, func(t *testing.T) {
			s := pausingShop(t, "")
			s.deploy("zero", report.OutcomeDeployed)
			commit := commitAmong(s.stepsOf(s.build("first")))
			good, interruptions := "first", 0
			for step := range commit + 1 {
				version := fmt.Sprint(step)
				client := s.startUntil(step, s.build(version))
				if victim == "client" {
					client.Process.Kill()
					client.Reply()
				} else {
					s.killScript()
					s.ends(client.Reply(), report.OutcomeUnknown)
				}
				s.resume()
				s.waitForTheLock()
				if s.Run("releases", "shop", "box", "--json").Result().Deploy.Interrupted {
					interruptions++
					s.Run("doctor").Exits(0).Says("a deploy of shop was interrupted")
					s.Run("cleanup", "box").Exits(0).Says("a deploy of shop was interrupted")
					s.rollBack()
					s.Run("doctor").Exits(0).Omits("interrupted")
				} else if victim == "client" && s.get("/version") == version {
					good = version
				}
				s.serves(good)
			}
			if (interruptions > 0) != (victim == "script") || (good != "first") != (victim == "client") {
				t.Errorf("%d interruptions, and %s is live", interruptions, good)
			}
			s.deploy("last", report.OutcomeDeployed)
			s.keeps(2)
		})
	}
}

func TestARollbackStopsAnInterruptedFirstRelease(t *testing.T) {
	s := pausingShop(t, "")
	commit := commitAmong(s.stepsOf(s.build("0")))
	s.killAll()
	os.RemoveAll(s.root)
	client := s.startUntil(commit, s.build("1"))
	s.killScript()
	s.ends(client.Reply(), report.OutcomeUnknown)
	s.resume()
	s.serves("1")
	s.rollBack()
	s.serves("")
	s.keeps(0)
}

func TestTheHostGoesBackAloneAndHoldsTheLockMeanwhile(t *testing.T) {
	s := pausingShop(t, "")
	s.deploy("0", report.OutcomeDeployed)
	client := s.startUntil(commitAmong(s.stepsOf(s.build("1")))-1, s.build("sick"))
	client.Process.Kill()
	client.Reply()
	s.Run(applyArgs(s.build("3"))...).Fails(3, report.DeployLocked)
	s.resume()
	s.waitForTheLock()
	s.serves("1")
}

// This proxy, like nc without -N, keeps its output open until it can't pass on its input.
func TestALostHostIsNoticedBehindAProxyThatLingers(t *testing.T) {
	s := pausingShop(t, "")
	s.deploy("0", report.OutcomeDeployed)
	s.Run("set", "box", `proxy_command=["bash", "-c", "exec 3<>/dev/tcp/$0/$1; cat <&3 & cat >&3", "%h", "%p"]`).Exits(0)
	client := s.startUntil(commitAmong(s.stepsOf(s.build("1"))), s.build("2"))
	s.killAll()
	s.ends(client.Reply(), report.OutcomeUnknown).Says("connection was lost")
}

func TestOfDeploysThatPlannedTogetherOnlyOneSwitches(t *testing.T) {
	s := plainShop(t)
	s.deploy("first", report.OutcomeDeployed)
	var dirs []string
	for i := range 4 {
		dirs = append(dirs, s.build(fmt.Sprint(i)))
	}
	var clients []*clitest.Running
	for _, dir := range dirs {
		clients = append(clients, s.Start(applyArgs(dir)...))
	}
	replaced := map[string]int{}
	for _, client := range clients {
		reply := client.Reply()
		if d := reply.Result().Deploy; d.Outcome == report.OutcomeDeployed {
			replaced[d.Previous]++
		} else {
			s.ends(reply, report.OutcomeRefused)
		}
	}
	if len(replaced) == 0 || slices.Max(slices.Collect(maps.Values(replaced))) > 1 {
		t.Errorf("these releases were replaced: %v", replaced)
	}
}

// A cutter ends a connection after so many bytes from the client.
type cutter struct {
	net.Conn
	left int64
}

func (c *cutter) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if c.left -= int64(n); c.left < 0 {
		c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

func TestACutUploadOrAFullDiskLeavesTheOldReleaseLive(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	home := homeOf(w, account)
	server := w.Prepared(fmt.Sprintf("mkdir %[1]s/shop; mount -t tmpfs -o size=40m,mode=777,nr_inodes=200 none %[1]s/shop", home))
	var allowance atomic.Int64
	allowance.Store(1 << 40)
	port := sshtest.Listen(t, func(client net.Conn) { sshtest.Relay(&cutter{client, allowance.Load()}, server.Port, 0) })
	w.Register("box", account, port, server.Keys[0])
	s := newShop(t, w, account)
	s.deploy("1", report.OutcomeDeployed)

	allowance.Store(1 << 20)
	s.deploy("2", report.OutcomeUnknown)
	allowance.Store(1 << 40)
	s.waitForTheLock()
	large, many := s.build("3"), s.build("4")
	os.WriteFile(large+"/data", make([]byte, 50<<20), 0o644)
	s.ends(s.Run(applyArgs(large)...), report.OutcomeNotStarted).Says("free space")
	for i := range 300 {
		s.Lab.Append(fmt.Sprint(many, "/", i), "")
	}
	s.ends(s.Run(applyArgs(many)...), report.OutcomeNotStarted).Says("disk is full")
	s.serves("1")

	// This one fills the disk during its own switch.
	greedy := s.build("5")
	os.WriteFile(greedy+"/bin/shop", []byte("#!/bin/sh\ncat /dev/zero >../../shared/full\n"), 0o755)
	s.ends(s.Run(applyArgs(greedy)...), report.OutcomeRolledBack)
	s.serves("1")

	// A full disk does not stop a rollback.
	inServer := func(script string) {
		exec.Command("nsenter", "-t", fmt.Sprint(server.Pid()), "-m", "sh", "-c", script).Run()
	}
	inServer("rm " + s.root + "/shared/full")
	s.deploy("6", report.OutcomeDeployed)
	inServer("cat /dev/zero >" + s.root + "/shared/full")
	s.rollBack()
	s.serves("1")
}

func TestDataSurvivesAKillAtEveryStepOfItsMove(t *testing.T) {
	// A bind mount is another file system to rename(2), and the test can still look into it.
	const mountShared = "mkdir -p -m 777 $home/shop $home/shop/shared; mount --bind $home/shop/shared $home/shop/shared"
	for _, test := range []struct {
		name, prepare string
		killsClient   bool
	}{
		{name: "of the script, in a rename"},
		{name: "of the script, in a copy", prepare: mountShared},
		{name: "of the client", killsClient: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := pausingShop(t, test.prepare)
			site := func(version string) string {
				dir := s.Lab.Path("build")
				s.Lab.Append(dir+"/version", version)
				s.Lab.Append(dir+"/uploads/.keep", "")
				return dir
			}
			begin := func() {
				old, _ := filepath.Glob(s.root + "/shared/*")
				for _, path := range append(old, s.root+"/releases", s.root+"/current", s.root+"/.spark-remote-shop") {
					os.RemoveAll(path)
				}
				s.Write("apps/shop.toml", "version = 1\npath = '~/shop'\nrunner = 'none'\n")
				s.ends(s.Run(applyArgs(site("1"))...), report.OutcomeDeployed)
				for _, name := range []string{"uploads/photo", "app.db", "app.db-wal"} {
					s.Lab.Append(s.root+"/current/"+name, "the only copy")
					s.Lab.Run("chown", "--reference", homeOf(s.World, s.account), s.root+"/current/"+name)
				}
				s.Write("apps/shop.toml", "version = 1\npath = '~/shop'\nrunner = 'none'\nshared = ['app.db', 'uploads']\n")
			}
			wantData := func(step string) {
				// SQLite looks for its log beside the file that a link leads to.
				database, _ := filepath.EvalSymlinks(s.root + "/current/app.db")
				for _, path := range []string{s.root + "/current/uploads/photo", database, database + "-wal"} {
					if text, err := os.ReadFile(path); string(text) != "the only copy" {
						t.Fatalf("after a kill before %q: %v", step, err)
					}
				}
			}
			begin()
			steps := s.stepsOf(site("2"))
			copied := regexp.MustCompile(`cp -a \S+/uploads `).MatchString(strings.Join(steps, "\n"))
			if copied != (test.prepare != "") {
				t.Fatalf("the steps were %q", steps)
			}
			first := slices.IndexFunc(steps, func(step string) bool { return strings.HasSuffix(step, "/pending") })
			for step := first + 1; step <= commitAmong(steps); step++ {
				begin()
				client := s.startUntil(step, site("2"))
				if test.killsClient {
					client.Process.Kill()
					client.Reply()
					s.resume()
					s.waitForTheLock()
					s.ends(s.Run(applyArgs(site("2"))...), report.OutcomeUnchanged)
					wantData(steps[step])
					continue
				}
				s.killScript()
				client.Reply()
				s.resume()
				s.rollBack()
				wantData(steps[step])
				s.ends(s.Run(applyArgs(site("2"))...), report.OutcomeDeployed)
				wantData(steps[step])
			}
		})
	}
}
