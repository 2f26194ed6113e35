package targets

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/backend"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/text/tomlfile"
	"github.com/spark-remote/spark-remote/report"
)

const nameRule = "1 to 63 of a-z 0-9 . _ -, starting with a letter or digit"

// CheckName returns a *report.Error unless name can name a target or a tag.
func CheckName(name string) error {
	if !validName(name) {
		return fault.New(report.Usage, fault.Ours("list"), "%q is not a valid name: use %s", name, nameRule)
	}
	return nil
}

func validName(name string) bool {
	return isWord(name, 63, "._-") && isAlnum(rune(name[0])) && name == strings.ToLower(name)
}

// isWord reports whether text is 1 to limit ASCII letters, digits and extra
// characters, and can't be taken for an option.
func isWord(text string, limit int, extra string) bool {
	return text != "" && len(text) <= limit && text[0] != '-' &&
		!strings.ContainsFunc(text, func(r rune) bool { return !isAlnum(r) && !strings.ContainsRune(extra, r) })
}

func isAlnum(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// A checker keeps the first problem that it is told of.
type checker struct {
	file *tomlfile.File
	err  error
}

func (c *checker) require(ok bool, key, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = c.file.Errorf(key, format, args...)
	}
}

// ifSet is require for a key that may be left out.
func (c *checker) ifSet(ok bool, key, format string, args ...any) {
	c.require(ok || !c.file.Has(key), key, format, args...)
}

func oneOf[T ~string](c *checker, key string, value T, allowed ...T) {
	if slices.Contains(allowed, value) {
		return
	}
	c.require(false, key, "is %q, but must be one of: %s", value, strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ", "))
}

func (t *Target) validate(file *tomlfile.File) error {
	c := &checker{file: file}
	c.require(t.Version == version, "version", "must be given, as version = %d", version)
	oneOf(c, "backend", t.Backend, backend.Names()...)
	row := backend.Of(t.Backend)
	for _, key := range file.Keys() {
		c.require(row.Takes(key), key, "does not apply to the %s backend", t.Backend)
	}
	for _, tag := range t.Tags {
		c.require(validName(tag), "tags", "holds %q; a tag is %s", tag, nameRule)
	}
	validateManifest(c, t.Manifest)
	if row.Kind == backend.Host {
		t.validateSSH(c)
	} else {
		t.validateSandbox(c)
	}
	t.Expect.validate(c)
	return c.err
}

func validateManifest(c *checker, m capability.Manifest) {
	oneOf(c, "manifest.filesystem", m.Filesystem, capability.FilesystemNone, capability.FilesystemTemp,
		capability.FilesystemWorkspace, capability.FilesystemProject, capability.FilesystemHost)
	oneOf(c, "manifest.network", m.Network, capability.NetworkOff, capability.NetworkAllowlist, capability.NetworkOn)
	oneOf(c, "manifest.secrets", m.Secrets, capability.SecretsNone, capability.SecretsNamedEnv, capability.SecretsProvider, capability.SecretsHostEnv)
	oneOf(c, "manifest.persistence", m.Persistence, capability.PersistenceEphemeral, capability.PersistenceSession, capability.PersistenceNamedTarget)
	oneOf(c, "manifest.privilege", m.Privilege, capability.PrivilegeNonRoot, capability.PrivilegeRootlessContainer, capability.PrivilegeSudoGated, capability.PrivilegeRoot)
	oneOf(c, "manifest.inbound", m.Inbound, capability.InboundNone, capability.InboundAuthenticated, capability.InboundPublic)
	oneOf(c, "manifest.cost", m.Cost, capability.CostFreeLocal, capability.CostBoundedCloud, capability.CostMeteredCloud)
}

func (t *Target) validateSSH(c *checker) {
	c.require(t.Host != "", "host", "is missing")
	host, ok := canonicalHost(t.Host)
	c.require(ok, "host", "is %q, which is neither a host name nor an IP address", t.Host)
	t.Host = host
	c.require(t.Port >= 1 && t.Port <= 65535, "port", "is %d, but must be from 1 to 65535", t.Port)
	c.require(t.User != "", "user", "is missing")
	// Directory services hand out names such as first.last@example.com and DOMAIN\name.
	c.require(isWord(t.User, 128, `._-@+\`), "user", `is %q, but may hold only letters, digits and . _ - @ + \`, t.User)
	c.require(t.User != "root" || t.Manifest.Privilege == capability.PrivilegeRoot,
		"user", "is root, which needs manifest.privilege=root; an unprivileged account is safer")
	c.ifSet(validName(t.Jump), "jump", "is %q, but must be another target's name", t.Jump)
	c.require(t.Jump != t.Name, "jump", "names the target itself, which makes a cycle")
	c.ifSet(isLocalPath(t.IdentityFile), "identity_file", "must be a key file's path that is absolute or starts with ~/")
	c.ifSet(isRemotePath(t.Workspace), "workspace",
		"is %q, but must be absolute or start with ~/, and hold only letters, digits, spaces and . _ - + = , : @ /", t.Workspace)
}

func canonicalHost(host string) (string, bool) {
	if inner, ok := strings.CutPrefix(host, "["); ok && strings.HasSuffix(inner, "]") && strings.Contains(inner, ":") {
		host = strings.TrimSuffix(inner, "]")
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String(), address.Zone() == ""
	}
	host = strings.ToLower(host)
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	// 127.1 and 0x7f000001 are addresses to some resolvers and names to others.
	last := labels[len(labels)-1]
	numeric := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") && strings.Trim(last[2:], "0123456789abcdef") == ""
	return host, len(host) <= 254 && !numeric && !slices.ContainsFunc(labels, func(label string) bool { return !isWord(label, 63, "-_") })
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

func (t *Target) validateSandbox(c *checker) {
	c.ifSet(isWord(t.Profile, 128, "._-"), "profile", "is %q, but may hold only letters, digits and . _ -", t.Profile)
	c.ifSet(isWord(t.Environment, 64, "._-"), "environment", "is %q, but may hold only letters, digits and . _ -", t.Environment)
	c.ifSet(isWord(t.Image, 512, "._-/:@") && isAlnum(rune(t.Image[0])), "image", "is %q, which is not an image reference such as alpine:3.21", t.Image)
	c.ifSet(t.Runtime == "runc" || t.Runtime == "runsc", "runtime", "is %q, but must be runc or runsc (gVisor)", t.Runtime)
	c.ifSet(t.CPU >= 0.125 && t.CPU <= 256, "cpu", "is %v, but must be from 0.125 to 256 cores", t.CPU)
	c.ifSet(t.Memory >= 16<<20 && t.Memory <= 1<<40, "memory", "is %v, but must be from 16 MiB to 1 TiB", t.Memory)
	c.ifSet(t.Processes >= 16 && t.Processes <= 1<<16, "processes", "is %d, but must be from 16 to 65536", t.Processes)
	c.ifSet(t.Scratch >= 1<<20 && t.Scratch <= 1<<40, "scratch", "is %v, but must be from 1 MiB to 1 TiB", t.Scratch)
	lifetime := time.Duration(t.Lifetime)
	c.ifSet(lifetime >= 10*time.Second && lifetime <= 24*time.Hour && lifetime%time.Second == 0,
		"lifetime", "is %v, but must be whole seconds from 10s to 24h", t.Lifetime)
}

func (e Expect) validate(c *checker) {
	c.require(len(e.Commands) <= 200, "expect.commands", "lists %d programs; the limit is 200", len(e.Commands))
	for _, command := range e.Commands {
		c.require(isWord(command, 128, "._-+"), "expect.commands", "holds %q, which is not a program's bare name", command)
	}
	for _, port := range e.Ports {
		c.require(port >= 1 && port <= 65535, "expect.ports", "holds %d, but a port is from 1 to 65535", port)
	}
	c.require(e.GPUs == nil || *e.GPUs >= 0, "expect.gpus", "must not be negative")
	for _, check := range e.Ignore {
		c.require(slices.Contains(ignorable, check), "expect.ignore",
			"holds %q; identity and privilege can't be ignored, and these can: %s", check, strings.Join(ignorable, ", "))
	}
}

var ignorable = []string{"secrets", "shell", "tmp", "disk", "memory", "clock", "listeners", "gpu", "commands", "workspace", "drift", "leftovers"}
