package gate

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// workFolders lie among the system's, but are where people keep work.
var workFolders = strings.Fields("/usr/src /usr/local/src /var/tmp /var/www /var/mnt /private/var/tmp " +
	"/private/var/folders /dev/shm /run/media")

// OffLimits says why a run may not copy a real folder or, if it writes, land files there; it is empty if a run may.
// Such a folder's secrets and start-up files can't all be told by their names. A root in gate.files lifts that only
// among the system's folders, and not if it is as wide as /.
func (g *Gate) OffLimits(folder string, writes bool) (why string) {
	r := &review{Gate: g, scope: g.newScope("")}
	for _, home := range r.scope.homes {
		rest, _ := below(home, folder)
		switch parts := pathname.Elements(rest); {
		case belowAny([]string{folder}, home):
			return "is or holds your home folder"
		case r.isHomeDotfile(folder) && (meetsAny(pathname.Credentials, parts) || meetsAny(startUpNames, parts)):
			return "is where your credentials or start-up files are kept"
		}
	}
	system := r.systemFolder(folder)
	listed := slices.ContainsFunc(r.scope.roots, func(listed root) bool {
		permits := listed.writable || !writes
		return permits && inAny([]string{system}, listed.path) && inAny([]string{listed.path}, folder)
	})
	if system != "" && !listed && !inAny(workFolders, folder) {
		return "belongs to the system, and gate.files in policy.toml does not list it"
	}
	return ""
}

// meetsAny reports whether a folder is in one that a pattern names, or could hold it.
func meetsAny(list []pathname.Pattern, folder []string) bool {
	return pathname.Within(list, folder) || slices.ContainsFunc(list, func(p pathname.Pattern) bool {
		return len(folder) < len(p) && slices.EqualFunc(p[:len(folder)], folder, pathname.Fits)
	})
}
