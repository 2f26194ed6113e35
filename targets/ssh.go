package targets

import (
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
)

func (t *Target) validateSSH(c *tomlfile.Checker) {
	c.Require(t.Host != "", "host", "is missing")
	host, ok := netguard.CanonicalHost(t.Host)
	c.Require(ok, "host", "is %q, which is neither a host name nor an IP address", t.Host)
	t.Host = host
	c.Require(t.Port >= 1 && t.Port <= 65535, "port", "is %d, but must be from 1 to 65535", t.Port)
	c.Require(t.User != "", "user", "is missing")
	// Directory services hand out names such as first.last@example.com and DOMAIN\name.
	// Gateways route by names such as deploy:web1 and deploy#web1.
	c.Require(names.IsWord(t.User, 128, `._-@+\:#`), "user",
		`is %q, but may hold only letters, digits and . _ - @ + \ : #`, t.User)
	// sshd logs root:x in as root.
	account, _, _ := strings.Cut(t.User, ":")
	c.Require(account != "root" || t.Manifest.Privilege == capability.PrivilegeRoot,
		"user", "is root, which needs manifest.privilege=root; an unprivileged account is safer")
	c.IfSet(names.Valid(t.Jump), "jump", "is %q, but must be another target's name", t.Jump)
	c.Require(t.Jump != t.Name, "jump", "names the target itself, which makes a cycle")
	c.IfSet(names.IsWord(t.HostKeyAlias, 255, "._-"), "host_key_alias",
		"is %q, but may hold only letters, digits and . _ -", t.HostKeyAlias)
	t.HostKeyAlias = strings.ToLower(t.HostKeyAlias)
	t.validateProxyCommand(c)
	t.validateKeys(c)
	c.IfSet(isRemotePath(t.Workspace), "workspace",
		"is %q, but must be absolute or start with ~/, and hold only letters, digits, spaces and . _ - + = , : @ /",
		t.Workspace)
}

func (t *Target) validateKeys(c *tomlfile.Checker) {
	const rule = "that is absolute or starts with ~/"
	c.IfSet(isLocalPath(t.IdentityFile), "identity_file", "must be a key file's path "+rule)
	c.Require(len(t.IdentityFiles) <= 100, "identity_files", "lists %d files; the limit is 100", len(t.IdentityFiles))
	for _, path := range t.IdentityFiles {
		c.Require(isLocalPath(path), "identity_files", "must hold key files' paths, each one "+rule)
	}
	c.IfSet(isLocalPath(t.CertificateFile), "certificate_file", "must be a certificate's path "+rule)
	isAgent := isLocalPath(t.IdentityAgent) || t.IdentityAgent == "SSH_AUTH_SOCK" || t.IdentityAgent == "none"
	c.IfSet(isAgent, "identity_agent", `must be "SSH_AUTH_SOCK", "none", or a socket's path `+rule)
}

// validateProxyCommand never quotes an argument, which may hold a token.
func (t *Target) validateProxyCommand(c *tomlfile.Checker) {
	const key, example = "proxy_command", `["nc", "%h", "%p"]`
	if len(t.ProxyCommand) == 0 {
		c.IfSet(false, key, "is empty; write a program and its arguments, such as %s, or remove the key", example)
		return
	}
	c.Require(t.Jump == "", key, "can't be set together with jump; remove one of them")
	program := t.ProxyCommand[0]
	isProgram := names.IsWord(program, 255, "._-+") || (isLocalPath(program) && !strings.Contains(program, "%"))
	c.Require(isProgram, key, "must start with a program's bare name, or its path from / or ~/. "+
		"No shell reads it, so give each argument as an item of its own: %s", example)
	withoutTokens := strings.NewReplacer("%%", "", "%h", "", "%p", "", "%r", "")
	for i, argument := range t.ProxyCommand {
		c.Require(!strings.Contains(withoutTokens.Replace(argument), "%"), key,
			"has an unknown token in item %d; there are %%h, %%p and %%r, and %%%% for a percent sign", i+1)
		c.Require(!strings.ContainsFunc(argument, unicode.IsControl), key, "has a control character in item %d", i+1)
	}
}

// isLocalPath refuses relative paths, since nothing is picked up from the working directory.
func isLocalPath(path string) bool {
	return (filepath.IsAbs(path) || strings.HasPrefix(path, "/") || strings.HasPrefix(path, "~/")) &&
		len(path) <= 4096 && !strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) })
}

func isRemotePath(path string) bool {
	return (path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "/")) &&
		len(path) <= 1024 && !strings.HasSuffix(path, " ") &&
		!strings.ContainsFunc(path[1:], func(r rune) bool {
			return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune(" ._-+=,:@/", r)
		})
}
