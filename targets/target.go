// Package targets defines a named machine or sandbox and its TOML file.
//
// Parse reads a file and Edit writes one; both return only a Target whose
// every value is valid. None of those values ever becomes shell syntax.
package targets

import (
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/expect"
)

// The backends.
const (
	SSH     = "ssh"
	Modal   = "modal"
	Docker  = "docker"
	Local   = "local"
	E2B     = "e2b"
	Railway = "railway"
	VM      = "vm"
)

// A Target is one file of the targets folder, with defaults filled in.
//
// Stored receipts and approvals hold a digest of its JSON form. So a field must keep its name,
// and a new one must be omitted from that form when it is empty.
type Target struct {
	Name    string   `toml:"-"`
	Version int      `toml:"version"`
	Backend string   `toml:"backend"`
	Tags    []string `toml:"tags"`

	// For SSH.
	Host           string         `toml:"host"` // lower case; an address is in canonical form
	Port           int            `toml:"port"`
	User           string         `toml:"user"`
	IdentityFile   string         `toml:"identity_file"`
	Jump           string         `toml:"jump"` // another target's name
	Workspace      string         `toml:"workspace"`
	ConnectTimeout units.Duration `toml:"connect_timeout"`
	// HostKeyAlias is the name under which pins are filed, in place of the address.
	HostKeyAlias string `toml:"host_key_alias" json:",omitempty"`
	// ProxyCommand is a program and its arguments, in which %h, %p and %r are filled in.
	ProxyCommand    []string `toml:"proxy_command" json:",omitempty"`
	IdentityFiles   []string `toml:"identity_files" json:",omitempty"` // offered after IdentityFile
	CertificateFile string   `toml:"certificate_file" json:",omitempty"`
	IdentityAgent   string   `toml:"identity_agent" json:",omitempty"` // an agent's socket

	// Imported says which import made the target. It has no bearing on a doctor.
	Imported Imported `toml:"imported" json:"-"`

	// For sandboxes. A zero value leaves the choice to the lane.
	Profile     string         `toml:"profile"`
	Environment string         `toml:"environment"`
	Image       string         `toml:"image"`
	Runtime     string         `toml:"runtime"`
	CPU         float64        `toml:"cpu"`
	Memory      units.Size     `toml:"memory"`
	Processes   int            `toml:"processes"`
	Scratch     units.Size     `toml:"scratch"`
	Lifetime    units.Duration `toml:"lifetime"`
	Mounts      []string       `toml:"mounts" json:",omitempty"`       // host folders that are seen read-only
	GPU         string         `toml:"gpu" json:",omitempty"`          // TYPE or TYPE:COUNT
	ImageSecret string         `toml:"image_secret" json:",omitempty"` // the name of a Modal Secret
	Regions     []string       `toml:"regions" json:",omitempty"`
	Template    string         `toml:"template" json:",omitempty"`
	Service     string         `toml:"service" json:",omitempty"` // its name or its id
	Monitor     string         `toml:"monitor" json:",omitempty"`
	Accelerator string         `toml:"accelerator" json:",omitempty"`
	Kernel      string         `toml:"kernel" json:",omitempty"`
	RootFS      string         `toml:"rootfs" json:",omitempty"` // an ext4 image
	// Env holds variables of each run that are no secret.
	Env map[string]string `toml:"env" json:",omitempty"`

	Manifest capability.Manifest `toml:"manifest"`
	Expect   Expect              `toml:"expect"`

	// Use names profiles. A doctor adds what they hold.
	Use []string `toml:"use" json:",omitempty"`
	// Logs are the units and the files that the logs probe may read.
	Logs []string `toml:"logs" json:",omitempty"`
	// Checks and Waivers have internal types, and are no part of the stable API.
	Checks  []declared.Check  `toml:"-" json:",omitempty"`
	Waivers []declared.Waiver `toml:"-" json:",omitempty"`
}

// Imported is what `import --sync` needs to know of a target that it may update.
type Imported struct {
	From string   `toml:"from"` // the format and the path of the source
	Tags []string `toml:"tags"` // those of the target's tags that came from there
	// Also holds the tags that other sources gave, each as "TAG from SOURCE".
	Also []string `toml:"also"`
}

// Expect holds what doctor must find: Commands, MinDiskFree, MinMemory, GPUs and Ports. A zero or nil
// field expects nothing. Ignore lists the checks to skip.
type Expect = expect.Expect

func (t *Target) fillDefaults(has func(key string) bool) {
	if !has("backend") {
		t.Backend = SSH
	}
	row := backend.Of(t.Backend)
	if row.Kind == backend.Host {
		fill(has("port"), &t.Port, 22)
		fill(has("connect_timeout"), &t.ConnectTimeout, units.Duration(5*time.Second))
	}
	m := &t.Manifest
	m.Backend = t.Backend
	fill(has("manifest.filesystem"), &m.Filesystem, capability.Filesystem(row.Manifest.Filesystem))
	fill(has("manifest.network"), &m.Network, capability.Network(row.Manifest.Network))
	fill(has("manifest.secrets"), &m.Secrets, capability.Secrets(row.Manifest.Secrets))
	fill(has("manifest.persistence"), &m.Persistence, capability.Persistence(row.Manifest.Persistence))
	fill(has("manifest.privilege"), &m.Privilege, capability.Privilege(row.Manifest.Privilege))
	fill(has("manifest.inbound"), &m.Inbound, capability.Inbound(row.Manifest.Inbound))
	fill(has("manifest.cost"), &m.Cost, capability.Cost(row.Manifest.Cost))
	expect.Finish(&t.Expect, has)
}

func fill[T any](given bool, field *T, value T) {
	if !given {
		*field = value
	}
}
