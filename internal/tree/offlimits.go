package tree

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

var (
	// SystemFolders belong to the operating system.
	SystemFolders = strings.Fields(`/etc /usr /bin /sbin /lib /lib32 /lib64 /boot /proc /sys /dev /run /var /root
		/system /library /private/etc /private/var c:/windows c:/programdata`)
	// workFolders lie among the system's, but are where people keep work.
	workFolders = strings.Fields(`/usr/src /usr/local/src /var/tmp /var/www /var/mnt /private/var/tmp
		/private/var/folders /dev/shm /run/media`)
	// StartUpNames are run at boot, at login or on a schedule.
	StartUpNames = pathname.Split(`.bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .zlogin
		.config/fish .config/systemd .config/autostart .ssh/authorized_keys* .ssh/rc launchagents launchdaemons
		etc/cron* spool/cron etc/systemd lib/systemd etc/init.d etc/rc.local etc/profile* etc/ld.so.preload`)
	agentFolders = pathname.Split(".claude .codex .cursor .gemini .windsurf .agents")
)

// OffLimits says why a real folder may not be copied or written as a whole, and is empty if it may. Such a folder's
// secrets and start-up files can't all be told by their names. A folder that the policy lists lifts that only among
// the system's folders, and not if it is as wide as /. Paths have forward slashes.
func OffLimits(folder string, listed []string) (why string) {
	homes := userHomes()
	for _, home := range homes {
		if holdsInAnyCase(folder, home) {
			return "is or holds your home folder"
		}
		if keepsCredentials(home, folder) {
			return "is where your credentials or start-up files are kept"
		}
	}
	inHome := slices.ContainsFunc(homes, func(home string) bool { return home != "/" && holdsInAnyCase(home, folder) })
	isForWork := slices.ContainsFunc(workFolders, func(work string) bool { return holds(work, folder) })
	system := slices.IndexFunc(SystemFolders, func(system string) bool { return holdsInAnyCase(system, folder) })
	if inHome || isForWork || system < 0 {
		return ""
	}
	for _, given := range listed {
		for _, root := range spellings(given) {
			if holds(SystemFolders[system], root) && holds(root, folder) {
				return ""
			}
		}
	}
	return "belongs to the system, and gate.files in policy.toml does not list it"
}

// keepsCredentials reports whether a folder is in one of the home's for credentials or start-up, or could hold one.
func keepsCredentials(home, folder string) bool {
	if !holds(home, folder) || StripAgentWorktree(folder) != folder {
		return false
	}
	rest := strings.TrimPrefix(folder[len(home):], "/")
	if !strings.HasPrefix(rest, ".") && !strings.HasPrefix(rest, "Library") {
		return false
	}
	parts, places := pathname.Elements(rest), slices.Concat(pathname.Credentials, StartUpNames)
	return pathname.Within(places, parts) || slices.ContainsFunc(places, func(place pathname.Pattern) bool {
		return len(parts) < len(place) && slices.EqualFunc(place[:len(parts)], parts, pathname.Fits)
	})
}

// StripAgentWorktree removes folders such as .claude/worktrees from a path. Coding agents keep ordinary checkouts
// there, and the files in those are not the agent's settings.
func StripAgentWorktree(name string) string {
	above, checkout, found := strings.Cut(name, "/worktrees/")
	if found && pathname.Within(agentFolders, pathname.Elements(path.Base(above))) {
		return path.Join(path.Dir(above), checkout)
	}
	return name
}

func userHomes() []string {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return nil
	}
	return spellings(home)
}

// spellings gives a folder as it is given and as it resolves.
func spellings(folder string) []string {
	all := []string{path.Clean(filepath.ToSlash(folder))}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		all = append(all, filepath.ToSlash(resolved))
	}
	return slices.Compact(all)
}

// holds reports whether a path is a folder, or is inside it.
func holds(folder, name string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

func holdsInAnyCase(folder, name string) bool {
	return holds(strings.ToLower(folder), strings.ToLower(name))
}
