package judge

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

func judgeTmp(x exam) report.Check {
	f, s := x.folder("tmp", "/tmp"), x.space("tmp")
	switch {
	case !f.known:
		return x.stuck(false, fault.OnTarget("ls -ld %s", f.path), f.path)
	case !f.isDir:
		return x.fail(fault.OnTarget("sudo mkdir -m 1777 %s", f.path), "there is no folder %s", f.path)
	case f.readOnly:
		return x.fail(showReadOnly(f.path), "%s is mounted read-only", f.path)
	case !f.writable || !f.enterable:
		return x.fail(x.openTmp(f.path), "this account can't write to %s", f.path)
	case !x.done("tmp"):
		return x.stuck(false, fault.OnTarget("df %s", f.path), "df "+f.path)
	case s.known && s.full():
		return x.fail(whatFills(f.path), "%s is full", f.path)
	case s.noInodes():
		return x.fail(whatHoldsInodes(f.path), "%s is out of inodes", f.path)
	case f.noexec:
		next := fault.OnTarget("sudo mount -o remount,exec %s", f.path)
		return x.warn(next, "%s is mounted noexec, which breaks many installers and builds", f.path)
	case !s.known:
		return x.skip("%s is writable, but df gave no figures for it", f.path)
	case s.low():
		return x.warn(whatFills(f.path), "%s is nearly full: %v free of %v", f.path, s.free, s.size)
	case s.fewInodes():
		return x.warn(whatHoldsInodes(f.path), "%s is nearly out of inodes: %d left", f.path, s.freeInodes)
	}
	return x.pass("%s is writable, %v free", f.path, s.free)
}

// openTmp opens the shared folder to everyone, as it should be, and any other only to this account.
func (x exam) openTmp(path string) report.Next {
	if path == "/tmp" || path == "/var/tmp" {
		return fault.OnTarget("sudo chmod 1777 %s", path)
	}
	return x.takeOver(path)
}

// takeOver gives a folder to the account. One at the top, such as /srv, is the system's, and is only shown.
func (x exam) takeOver(path string) report.Next {
	if strings.Count(strings.TrimRight(path, "/"), "/") < 2 {
		return fault.OnTarget("ls -ld %s", path)
	}
	return fault.OnTarget("sudo chown %[1]s %[2]s && sudo chmod u+rwx %[2]s", x.user(), path)
}
