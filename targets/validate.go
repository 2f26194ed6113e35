package targets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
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
	for _, key := range row.Required {
		c.require(file.Has(key), key, "must be given for the %s backend", t.Backend)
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
	validateUse(c, t.Use)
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
