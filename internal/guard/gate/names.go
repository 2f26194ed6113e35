package gate

import (
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// Patterns match whole elements anywhere in a path, and cover what lies below. Case is ignored, as the usual file
// systems of macOS and Windows ignore it.
var (
	// Each of these makes some program run code or grant something, later and unasked.
	protectedNames = pathname.Split(`.git .gitconfig .agents .codex .claude .claude.json .cursor .gemini .windsurf
		.continue .aider.conf.yml .opencode opencode.json opencode.jsonc .config/opencode .copilot .github/hooks
		.github/copilot .github/mcp.json .mcp.json .vscode/settings.json .vscode/tasks.json .vscode/mcp.json
		.idea/workspace.xml .ripgreprc .spark-remote .bashrc .bash_profile .bash_login .bash_logout .profile
		.zshrc .zshenv .zprofile .zlogin`)
	agentFolders = pathname.Split(".claude .codex .cursor .gemini .windsurf .agents")
	memoryNames  = pathname.Split("agents.md claude.md claude.local.md gemini.md memory.md .cursorrules " +
		".windsurfrules copilot-instructions.md")

	startUpNames = pathname.Split(`.bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .zlogin
		.config/fish .config/systemd .config/autostart .ssh/authorized_keys* .ssh/rc launchagents launchdaemons
		etc/cron* spool/cron etc/systemd lib/systemd etc/init.d etc/rc.local etc/profile* etc/ld.so.preload`)
	accountNames = pathname.Split("etc/sudoers* etc/passwd etc/shadow etc/group etc/pam.d etc/doas.conf")
	diskNames    = pathname.Split("dev/sd* dev/hd* dev/vd* dev/xvd* dev/nvme* dev/mmcblk* dev/disk* dev/rdisk* " +
		"dev/mapper dev/md* dev/mem proc/sysrq-trigger")
)

// IsSecret reports whether a path, relative to a workspace and with forward slashes, is a secret file or inside a
// folder of secrets.
func (g *Gate) IsSecret(name string) bool { return g.isSecret(pathname.Elements(name)) }

func (g *Gate) isSecret(parts []string) bool {
	return pathname.OrItsOriginal(parts, func(parts []string) bool {
		if pathname.Within(g.secret, parts) {
			return true
		}
		return pathname.Within(pathname.Secret, parts) && !pathname.Within(pathname.Harmless, parts[len(parts)-1:])
	})
}

// IsListedSecret reports whether the policy's gate.files.secret covers such a path.
func (g *Gate) IsListedSecret(name string) bool {
	return pathname.OrItsOriginal(pathname.Elements(name), func(parts []string) bool {
		return pathname.Within(g.secret, parts)
	})
}

// IsProtected reports whether such a path must never be written or removed. Secret files are protected too.
func (g *Gate) IsProtected(name string) bool { return g.isProtected(pathname.Elements(name)) }

func (g *Gate) isProtected(parts []string) bool {
	return pathname.Within(protectedNames, parts) || pathname.Within(g.protected, parts) || g.isSecret(parts)
}

// StripAgentWorktree removes folders such as .claude/worktrees from a path. Coding agents keep ordinary checkouts
// there, and the files in those are not the agent's settings.
func StripAgentWorktree(name string) string {
	above, checkout, ok := strings.Cut(name, "/worktrees/")
	if ok && pathname.Within(agentFolders, pathname.Elements(path.Base(above))) {
		return path.Join(path.Dir(above), checkout)
	}
	return name
}
