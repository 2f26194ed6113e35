package judge

import (
	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func workspacePath(t targets.Target, _ evidence.Memory) string { return t.Workspace }

func noWorkspace(t targets.Target) string {
	if t.Workspace == "" {
		return "none is declared"
	}
	return ""
}

func judgeWorkspace(x exam) report.Check {
	declared, user := x.Target.Workspace, x.user()
	// The expanded path is right in a command whoever runs it; ~ is right only for this account.
	f := x.folder("workspace", declared)
	filesystem := x.Target.Manifest.Filesystem
	writes := filesystem != capability.FilesystemNone && filesystem != capability.FilesystemTemp
	switch {
	case !x.done("workspace") || !f.known:
		return x.stuck(true, fault.OnTarget("ls -ld %s", f.path), declared)
	case !f.exists:
		next := fault.OnTarget("sudo install -d -o %s %s", user, f.path)
		return x.fail(next, "%s does not exist, or %s can't reach it", declared, user)
	case !f.isDir:
		return x.fail(fault.Ours("set %s workspace=FOLDER", x.Target.Name), "%s is not a folder", declared)
	case !f.readable || !f.enterable:
		next := fault.OnTarget("ls -ld %s; id %s", f.path, user)
		return x.fail(next, "%s can't enter and list %s", user, declared)
	case !writes:
		return x.pass("%s is readable; the manifest allows no writes there", declared)
	case f.readOnly:
		return x.fail(showReadOnly(f.path), "%s is mounted read-only", declared)
	case !f.writable:
		next := x.takeOver(f.path)
		return x.fail(next, "%s can't write to %s", user, declared)
	}
	return x.pass("%s is writable", declared)
}
