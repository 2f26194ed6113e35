package tree

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// maxBundle is many times the size of a system's bundle of root certificates.
const maxBundle = 8 << 20

var (
	// Each of these makes some program run code or grant something, later and unasked.
	protectedNames = pathname.Split(`.git .gitconfig .agents .codex .claude .claude.json .cursor .gemini .windsurf
		.continue .aider.conf.yml .opencode opencode.json opencode.jsonc .config/opencode .copilot .github/hooks
		.github/copilot .github/mcp.json .mcp.json .vscode/settings.json .vscode/tasks.json .vscode/mcp.json
		.idea/workspace.xml .ripgreprc .spark-remote .bashrc .bash_profile .bash_login .bash_logout .profile
		.zshrc .zshenv .zprofile .zlogin etc/claude-code etc/codex etc/gemini-cli`)
	// hookNames are those of them that can turn an agent's hooks off, and our own home.
	hookNames = pathname.Split(`.claude/settings* .claude.json .codex/*.toml .codex/*.json .cursor/*.json
		.gemini/*.json .windsurf/*.json .copilot/*.json .claude/hooks .codex/hooks .cursor/hooks .gemini/hooks
		.copilot/hooks .github/hooks .claude/plugins .opencode/plugin* .opencode/*.json* opencode.json opencode.jsonc
		.config/opencode .github/copilot .github/mcp.json .mcp.json .vscode/mcp.json .spark-remote etc/claude-code
		etc/codex etc/gemini-cli`)
	settingsFolders = pathname.Split(".claude .codex .cursor .gemini .windsurf .copilot .opencode")
)

// Rules tell from names what is secret or protected. HoldsPrivateKey finds secrets in contents.
//
// Patterns match whole elements anywhere in a path, and cover what lies below. Case is ignored, as the usual file
// systems of macOS and Windows ignore it.
type Rules struct {
	secret, protected []pathname.Pattern
}

// NewRules adds the patterns of the policy's gate.files to the built-in ones.
func NewRules(secret, protected []string) Rules {
	return Rules{secret: pathname.Compile(secret), protected: pathname.Compile(protected)}
}

// IsProtected reports whether a path must never be written or removed. Secret files are protected too.
func (r Rules) IsProtected(name string) bool {
	parts := pathname.Elements(name)
	return pathname.Within(protectedNames, parts) || pathname.Within(r.protected, parts) || r.IsSecret(name)
}

// IsGuarded reports whether a protected path holds a secret or hooks, or is one that the policy lists.
func (r Rules) IsGuarded(name string) bool {
	parts := pathname.Elements(name)
	isAgentsFolder := pathname.Within(settingsFolders, parts[max(0, len(parts)-1):])
	return isAgentsFolder || pathname.Within(hookNames, parts) || pathname.Within(r.protected, parts) || r.IsSecret(name)
}

// IsSecret reports whether a path names a secret file, or lies in a folder of secrets.
func (r Rules) IsSecret(name string) bool {
	return pathname.OrItsOriginal(pathname.Elements(name), func(parts []string) bool {
		if pathname.Within(r.secret, parts) {
			return true
		}
		return pathname.Within(pathname.Secret, parts) && !pathname.Within(pathname.Harmless, parts[len(parts)-1:])
	})
}

// IsListedSecret reports whether the policy's own patterns cover a path.
func (r Rules) IsListedSecret(name string) bool {
	isListed := func(parts []string) bool { return pathname.Within(r.secret, parts) }
	return pathname.OrItsOriginal(pathname.Elements(name), isListed)
}

// A Filter applies Rules to the names below one folder. It is safe for concurrent use.
type Filter struct {
	rules Rules
	dir   string
	home  string // the name of our home with a slash after it, or "" if that is elsewhere

	linkedSecrets func() []fs.FileInfo // looked for once, and only if a file has two names
}

// Below takes the real, absolute paths of a folder and of spark-remote's home.
func (r Rules) Below(dir, home string) Filter {
	filter := Filter{rules: r, dir: dir}
	if name, err := filepath.Rel(dir, home); err == nil && filepath.IsLocal(name) {
		filter.home = filepath.ToSlash(name) + "/"
	}
	filter.linkedSecrets = sync.OnceValue(filter.findLinkedSecrets)
	return filter
}

// LeavesOut reports whether a name is that of a secret or of our home. The folder's own name counts, since a pattern
// such as .docker/config.json may begin there.
func (f Filter) LeavesOut(name string) bool {
	if f.inHome(name) {
		return true
	}
	return f.rules.IsSecret(f.withFolder(name)) && !f.IsPublicBundle(name)
}

// IsBarred reports whether a name is in our home, or is covered by the policy's own patterns.
func (f Filter) IsBarred(name string) bool {
	return f.inHome(name) || f.rules.IsListedSecret(f.withFolder(name))
}

// IsPublicBundle reports whether a file holds only certificates, and nothing but its ending .pem suggests a secret.
func (f Filter) IsPublicBundle(name string) bool {
	stem, isPEM := strings.CutSuffix(strings.ToLower(f.withFolder(name)), ".pem")
	if !isPEM || f.inHome(name) || f.rules.IsSecret(stem+".crt") || f.rules.IsListedSecret(stem+".pem") {
		return false
	}
	place := filepath.Join(f.dir, name)
	info, err := os.Lstat(place)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxBundle {
		return false
	}
	text, err := os.ReadFile(place)
	return err == nil && onlyCertificates(text)
}

func (f Filter) withFolder(name string) string { return path.Join(filepath.Base(f.dir), name) }

func (f Filter) inHome(name string) bool {
	name += "/"
	return f.home != "" && len(name) >= len(f.home) && strings.EqualFold(name[:len(f.home)], f.home)
}
