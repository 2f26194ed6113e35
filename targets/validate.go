package targets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/expect"
	"github.com/spark-remote/spark-remote/report"
)

// CheckName returns a *report.Error unless name can name a target or a tag.
func CheckName(name string) error {
	if !names.Valid(name) {
		return fault.New(report.Usage, fault.Ours("list"), "%q is not a valid name: use %s", name, names.Rule)
	}
	return nil
}

func oneOf[T ~string](c *tomlfile.Checker, key string, value T, allowed ...T) {
	if slices.Contains(allowed, value) {
		return
	}
	c.Require(false, key,
		"is %q, but must be one of: %s", value, strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ", "))
}

func (t *Target) validate(file *tomlfile.File) error {
	c := &tomlfile.Checker{File: file}
	c.Require(t.Version == version, "version", "must be given, as version = %d", version)
	oneOf(c, "backend", t.Backend, backend.Names()...)
	row := backend.Of(t.Backend)
	for _, key := range file.Keys() {
		c.Require(row.Takes(key), key, "does not apply to the %s backend", t.Backend)
	}
	for _, key := range row.Required {
		c.Require(file.Has(key), key, "must be given for the %s backend", t.Backend)
	}
	for _, tag := range t.Tags {
		c.Require(names.Valid(tag), "tags", "holds %q; a tag is %s", tag, names.Rule)
	}
	validateManifest(c, t.Manifest)
	if row.Kind == backend.Host {
		t.validateSSH(c)
	} else {
		t.validateSandbox(c)
	}
	expect.Validate(c, t.Expect)
	expect.ValidateLogs(c, t.Logs)
	expect.ValidateUse(c, t.Use)
	return c.Err
}

func validateManifest(c *tomlfile.Checker, m capability.Manifest) {
	oneOf(c, "manifest.filesystem", m.Filesystem, capability.FilesystemNone, capability.FilesystemTemp,
		capability.FilesystemWorkspace, capability.FilesystemProject, capability.FilesystemHost)
	oneOf(c, "manifest.network", m.Network, capability.NetworkOff, capability.NetworkAllowlist, capability.NetworkOn)
	oneOf(c, "manifest.secrets", m.Secrets, capability.SecretsNone,
		capability.SecretsNamedEnv, capability.SecretsProvider, capability.SecretsHostEnv)
	oneOf(c, "manifest.persistence", m.Persistence, capability.PersistenceEphemeral,
		capability.PersistenceSession, capability.PersistenceNamedTarget)
	oneOf(c, "manifest.privilege", m.Privilege, capability.PrivilegeNonRoot,
		capability.PrivilegeRootlessContainer, capability.PrivilegeSudoGated, capability.PrivilegeRoot)
	oneOf(c, "manifest.inbound", m.Inbound, capability.InboundNone,
		capability.InboundAuthenticated, capability.InboundPublic)
	oneOf(c, "manifest.cost", m.Cost, capability.CostFreeLocal,
		capability.CostBoundedCloud, capability.CostMeteredCloud)
}
