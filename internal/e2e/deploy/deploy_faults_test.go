//go:build linux

package deploy

import (
	"fmt"
	"maps"
	"net"
	"os"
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
func pausingShop(t *testing.T) *shop {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	tools := map[string]string{}
	for _, tool := range []string{"mkdir", "tar", "mv", "ln"} {
		real := w.Lab.Path(tool)
		w.Lab.Run("cp", testenv.Need(t, tool, "coreutils"), real)
		tools[tool] = `if read -r left 2>/dev/null <~/countdown; then
			echo $((left - 1)) >~/countdown
			[ $left != 0 ] || { : >~/paused; while [ -e ~/paused ]; do sleep 0.05; done; }
		fi
		exec ` + real + ` "$@"`
	}
	w.Box(account, w.Prepared(w.StandIns("/usr/bin", tools)))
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

// The steps of a good deploy: each folder, link and rename, and the unpacking. The last is the commit.
const deploySteps = 13

func TestKillTheClientOrTheScriptAtEveryStep(t *testing.T) {
	for _, victim := range []string{"client", "script"} {
		t.Run(victim, func(t *testing.T) {
			s := pausingShop(t)
			s.deploy("first", report.OutcomeDeployed)
			good, interruptions := "first", 0
			for step := range deploySteps {
				version := fmt.Sprint(step)
				s.pauseAt(step)
				client := s.Start(applyArgs(s.build(version))...)
				testenv.Eventually(t, "step "+version, s.isPaused)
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
			// No step is left after those.
			s.pauseAt(deploySteps)
			s.deploy("last", report.OutcomeDeployed)
			s.keeps(2)
		})
	}
}

func TestARollbackStopsAnInterruptedFirstRelease(t *testing.T) {
	s := pausingShop(t)
	s.pauseAt(deploySteps - 1)
	client := s.Start(applyArgs(s.build("1"))...)
	testenv.Eventually(t, "the commit", s.isPaused)
	s.killScript()
	s.ends(client.Reply(), report.OutcomeUnknown)
	s.resume()
	s.serves("1")
	s.rollBack()
	s.serves("")
	s.keeps(0)
}

func TestTheHostGoesBackAloneAndHoldsTheLockMeanwhile(t *testing.T) {
	s := pausingShop(t)
	s.deploy("1", report.OutcomeDeployed)
	s.pauseAt(deploySteps - 2)
	client := s.Start(applyArgs(s.build("sick"))...)
	testenv.Eventually(t, "the switch", s.isPaused)
	client.Process.Kill()
	client.Reply()
	s.Run(applyArgs(s.build("3"))...).Fails(3, report.DeployLocked)
	s.resume()
	s.waitForTheLock()
	s.serves("1")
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
}
