package gate

import (
	"path"
	"slices"
	"strings"
)

// Patterns match whole elements anywhere in a path, and cover what lies below. Case is ignored, as the usual file
// systems of macOS and Windows ignore it.
var (
	secretNames = patterns(`.env .env.* .env-* .env_* *.env .envrc .dev.vars .netrc _netrc .pgpass .my.cnf .npmrc .pypirc
		.git-credentials .htpasswd .vault-token .vault_pass* .s3cfg .boto .modal.toml .ssh .aws .gnupg .kube .azure .docker/config.json
		id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx *.keytab *.tfstate *.tfstate.backup
		credentials.json .credentials.json credentials.toml service-account*.json service_account*.json client_secret*.json
		secrets.json secrets.yml secrets.yaml secrets.toml .secrets kubeconfig *.kubeconfig`)
	// A file is no secret if its own name says that it is a template, public, or source code.
	harmlessNames = patterns(`*.example *.sample *.template *.dist *.tmpl *.tpl *.defaults *.schema *.example.* *.sample.* *.template.*
		example.* sample.* template.* *.pub *.md *.go *.ts *.js *.py *.rs
		cert.pem *-cert.pem *.cert.pem *_cert.pem ca.pem cacert.pem ca-*.pem chain.pem fullchain.pem public*.pem *public.pem *.pub.pem public.key`)
	// Each of these makes some program run code or grant something, later and unasked.
	protectedNames = patterns(`.git .gitconfig .agents .codex .claude .claude.json .cursor .gemini .windsurf .continue .aider.conf.yml
		.opencode opencode.json .mcp.json .vscode/settings.json .vscode/tasks.json .vscode/mcp.json .idea/workspace.xml .ripgreprc .spark-remote
		.bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .zlogin`)
	agentFolders = patterns(".claude .codex .cursor .gemini .windsurf .agents")
	memoryNames  = patterns("agents.md claude.md claude.local.md gemini.md memory.md .cursorrules .windsurfrules copilot-instructions.md")

	// These count outside the workspace, and straight inside a user's home folder.
	credentialNames = patterns(`.ssh .aws .gnupg .kube .azure .docker .oci .config/gcloud .config/gh .config/op .config/rclone .netrc .git-credentials .npmrc
		.pypirc .pgpass .my.cnf .modal.toml .vault-token .terraform.d .password-store .local/share/keyrings library/keychains .mozilla
		.config/google-chrome .config/chromium .cargo/credentials* .claude/.credentials.json .codex/auth.json .*_history
		etc/shadow* etc/gshadow* etc/sudoers* etc/ssh/ssh_host_* etc/ssl/private run/secrets proc/*/environ proc/*/mem proc/*/task proc/kcore`)
	startUpNames = patterns(`.bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .zlogin .config/fish .config/systemd .config/autostart
		.ssh/authorized_keys* .ssh/rc launchagents launchdaemons etc/cron* spool/cron etc/systemd lib/systemd etc/init.d etc/rc.local etc/profile* etc/ld.so.preload`)
	accountNames = patterns("etc/sudoers* etc/passwd etc/shadow etc/group etc/pam.d etc/doas.conf")
	diskNames    = patterns("dev/sd* dev/hd* dev/vd* dev/xvd* dev/nvme* dev/mmcblk* dev/disk* dev/rdisk* dev/mapper dev/md* dev/mem proc/sysrq-trigger")
)

// A pattern is the elements of a relative path, each of which may have wildcards.
type pattern []string

func patterns(list string) []pattern { return compile(strings.Fields(list)) }

func compile(texts []string) []pattern {
	var all []pattern
	for _, text := range texts {
		all = append(all, elements(text))
	}
	return all
}

// elements also drops the dots and spaces that Windows ignores at the end of a name.
func elements(name string) []string {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '/' })
	for i, part := range parts {
		parts[i] = strings.TrimRight(part, ". ")
	}
	return parts
}

// within reports whether some run of the elements fits one of the patterns.
func within(list []pattern, parts []string) bool {
	for start := range parts {
		for _, p := range list {
			if len(p) <= len(parts)-start && slices.EqualFunc(p, parts[start:start+len(p)], fits) {
				return true
			}
		}
	}
	return false
}

// fits is path.Match, with short cuts: a run holds every file of a workspace against every pattern.
func fits(pattern, name string) bool {
	if pattern == "" || name == "" {
		return pattern == name
	}
	// A name that is itself a pattern fits if it is aimed at hidden files or keys. Others, such as *.json, are too wide to tell.
	if (name[0] == '.' || strings.HasPrefix(name, "id_")) && strings.ContainsAny(name, "*?[") {
		if ok, _ := path.Match(name, strings.TrimSuffix(pattern, "*")); ok {
			return true
		}
	}
	special := func(c byte) bool { return c == '*' || c == '?' || c == '[' || c == ']' || c == '\\' }
	if first, last := pattern[0], pattern[len(pattern)-1]; !special(first) && first != name[0] || !special(last) && last != name[len(name)-1] {
		return false
	}
	ok, _ := path.Match(pattern, name)
	return ok
}

// IsSecret reports whether a path, relative to a workspace and with forward slashes, is a secret file or inside a
// folder of secrets.
func (g *Gate) IsSecret(name string) bool { return g.isSecret(elements(name)) }

func (g *Gate) isSecret(parts []string) bool {
	return within(secretNames, parts) && !within(harmlessNames, parts[len(parts)-1:]) || within(g.secret, parts)
}

// IsProtected reports whether such a path must never be written or removed. Secret files are protected too.
func (g *Gate) IsProtected(name string) bool { return g.isProtected(elements(name)) }

func (g *Gate) isProtected(parts []string) bool {
	return within(protectedNames, parts) || within(g.protected, parts) || g.isSecret(parts)
}

// Telling is the old name of StripAgentWorktree.
func Telling(name string) string { return StripAgentWorktree(name) }

// StripAgentWorktree removes folders such as .claude/worktrees from a path. Coding agents keep ordinary checkouts
// there, and the files in those are not the agent's settings.
func StripAgentWorktree(name string) string {
	if above, checkout, ok := strings.Cut(name, "/worktrees/"); ok && within(agentFolders, elements(path.Base(above))) {
		return path.Join(path.Dir(above), checkout)
	}
	return name
}
