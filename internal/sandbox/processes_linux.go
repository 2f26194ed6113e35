package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// Processes is a lane.Sweeper for sandboxes that are processes of this machine.
type Processes struct{ Label Label }

// HostUID is the account that a sandbox's processes really have.
func HostUID() int {
	if os.Geteuid() == 0 {
		return Nobody
	}
	return os.Geteuid()
}

// A member is bubblewrap or the supervisor of one of this target's sandboxes.
type member struct {
	pid int
	lane.Leftover
}

func (p Processes) members() ([]member, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fault.New(report.CleanupUnconfirmed, fault.OnClient("ls /proc"), "can't list processes: %v", err)
	}
	var found []member
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if m, ok := p.member(pid); ok {
				found = append(found, m)
			}
		}
	}
	return found, nil
}

func (p Processes) member(pid int) (member, bool) {
	dir := fmt.Sprintf("/proc/%d", pid)
	info, err := os.Stat(dir)
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != HostUID() {
		return member{}, false
	}
	cmdline, _ := os.ReadFile(dir + "/cmdline")
	label, ok := FindLabel(strings.Split(string(cmdline), "\x00"))
	if !ok || label.Owner != p.Label.Owner || label.Target != p.Label.Target {
		return member{}, false
	}
	leftover := lane.Leftover{ID: fmt.Sprintf("process %d", pid), RunID: label.RunID, Created: info.ModTime()}
	return member{pid, leftover}, true
}

// Leftovers lists one process for each run.
func (p Processes) Leftovers(context.Context) ([]lane.Leftover, error) {
	members, err := p.members()
	var left []lane.Leftover
	for _, m := range members {
		if !slices.ContainsFunc(left, func(seen lane.Leftover) bool { return seen.RunID == m.RunID }) {
			left = append(left, m.Leftover)
		}
	}
	return left, err
}

// Sweep kills the supervisor, on which the kernel ends all else in its sandbox.
func (p Processes) Sweep(ctx context.Context, leftover lane.Leftover) error {
	members, err := p.members()
	if err != nil {
		return err
	}
	for _, m := range members {
		if m.RunID != leftover.RunID {
			continue
		}
		// Looking again once we hold the process rules out a reused id.
		process, _ := os.FindProcess(m.pid)
		defer process.Release()
		if again, ok := p.member(m.pid); ok && again.RunID == m.RunID {
			process.Kill()
		}
		if err := p.AwaitEnd(ctx, process); err != nil {
			return err
		}
	}
	return nil
}

// AwaitEnd takes a zombie for ended: process 1 becomes one only after all the rest.
func (p Processes) AwaitEnd(ctx context.Context, process *os.Process) error {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
		if process.Signal(syscall.Signal(0)) == os.ErrProcessDone || strings.Contains(string(status), "\nState:\tZ") {
			return nil
		}
		if !Sleep(ctx, 5*time.Millisecond) {
			return fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", p.Label.Target),
				"process %d of the sandbox was killed, but has not ended", process.Pid)
		}
	}
}
