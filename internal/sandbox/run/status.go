package run

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/report"
)

// explainStatus is for a command that failed. It names what the sandbox lacks, if that is the likely cause.
func (r *guardedRun) explainStatus(copied *changes.Copy) error {
	status := r.report.ExitCode
	failure := fault.New(report.CommandFailed, r.again(nil),
		"the command exited with status %d%s", status, r.untouched())
	failure.NeedsHuman = false
	switch {
	case status == 127:
		failure.Next = fault.Ours("run --help")
		failure.Details = []string{"Status 127 usually means that the sandbox has no such program. " +
			"A target's mounts, image or rootfs adds one."}
		if python := r.unseenPython(copied); python != "" {
			failure.Details = []string{"The virtualenv's Python is in " + python + ", which the sandbox can't see."}
			failure.Next = fault.Ours("set %s %s", r.job.Name(), "mounts+="+python)
		}
	case r.lacksGoModules():
		failure.Details = []string{"Go tried to download modules, and the network is off. Show it this machine's."}
		// Running go env here would obey the workspace's go.mod, which may name a toolchain to fetch.
		firstPath, _, _ := strings.Cut(os.Getenv("GOPATH"), string(os.PathListSeparator))
		userHome, _ := os.UserHomeDir()
		goPath := cmp.Or(firstPath, filepath.Join(userHome, "go"))
		modules := cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(goPath, "pkg", "mod"))
		failure.Next = fault.Ours("set %s %s %s", r.job.Name(), "mounts+="+modules, "env.GOMODCACHE="+modules)
	}
	return failure
}

func (r *guardedRun) lacksGoModules() bool {
	target := r.job.Target()
	canBeShown := backend.Of(target.Backend).LocalFolders && target.Env["GOMODCACHE"] == ""
	return canBeShown && len(r.hosts) == 0 && strings.Contains(r.report.Stderr, "go: downloading ")
}
