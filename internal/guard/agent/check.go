package agent

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// longestSilence is how long an agent may work after the hook's last call before the hook counts as dead.
const longestSilence = time.Hour

// NoteCall records that the agent has called the hook. It only informs Check, so a failure stops no call.
func (a Agent) NoteCall(home state.Home) {
	path, now := a.statePath(home, ".called"), time.Now()
	if os.Chtimes(path, now, now) != nil {
		home.StateDir("agents")
		os.WriteFile(path, nil, 0o600)
	}
}

// Check says whether the hook is installed, trusted and called, and whether the other MCP servers are as they were
// pinned.
func (a Agent) Check(ctx context.Context, home state.Home, program string) ([]report.Check, error) {
	r, err := a.record(home).Read()
	if err != nil {
		return nil, err
	}
	hook := a.entries(a.folder(), Setup{})[0]
	file, err := readSettings(hook.file)
	if _, isJSON := hook.place.(jsonHook); isJSON && err == nil {
		_, err = file.find()
	}
	if err != nil {
		return nil, err
	}
	checks := []report.Check{a.checkInstalled(hook, file, r)}
	if checks[0].Status == report.Pass {
		checks = append(checks, a.checkTrusted(hook), a.checkCalled(home))
	}
	servers, err := a.otherServers(program, r.Program)
	return append(checks, a.checkPins(ctx, servers, r.Pins)...), err
}

func (a Agent) checkInstalled(hook entry, file settingsFile, r record) report.Check {
	install := fault.Ours("agent install %s", a.Name)
	if !hook.place.isIn(file) {
		return fault.Failed("installed", install, "%s has no hook of ours", fault.Tilde(hook.file))
	}
	if _, err := exec.LookPath(r.Program); err != nil && r.Program != "" {
		return fault.Failed("installed", install,
			"the hook starts %s, which is gone, so it blocks every call", fault.Tilde(r.Program))
	}
	return fault.Passed("installed", "the hook is in %s", fault.Tilde(hook.file))
}

func (a Agent) checkTrusted(hook entry) report.Check {
	if a.untrusted != nil {
		if why := a.untrusted(a.folder(), hook); why != "" {
			return fault.Failed("trusted", fault.Ours("agent check %s", a.Name), "%s", why)
		}
	}
	return fault.Passed("trusted", "neither the user's settings nor this project's turn it off")
}

// checkCalled tells a quiet hook from a dead one by the agent's own files.
func (a Agent) checkCalled(home state.Home) report.Check {
	again := fault.Ours("agent check %s", a.Name)
	const try = "restart the agent, and have it run one command"
	called, err := os.Stat(a.statePath(home, ".called"))
	if err != nil {
		return fault.Failed("called", again, "the hook has not been called since it was installed; %s", try)
	}
	last := called.ModTime().Format(time.DateTime)
	if worked := newestIn(a.sessions(a.folder())); worked.Sub(called.ModTime()) > longestSilence {
		return fault.Failed("called", again,
			"the agent was at work at %s, but the hook's last call was at %s; %s",
			worked.Format(time.DateTime), last, try)
	}
	return fault.Passed("called", "its last call was at %s", last)
}

func newestIn(folder string) (newest time.Time) {
	filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(newest) {
			newest = info.ModTime()
		}
		return nil
	})
	return newest
}
