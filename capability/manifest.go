// Package capability is the one vocabulary of spark-remote's policy: a
// Manifest says what a target or an agent may do, a Class says what an action
// does, and Manifest.Permits holds one against the other.
//
// Everything here is a pure table. A zero or unknown value grants nothing.
package capability

// A Manifest is a ceiling on what may be asked of a target, along eight axes.
type Manifest struct {
	// Backend names the kind of target, such as ssh. It is empty in a manifest that
	// describes an agent's own machine rather than a target.
	Backend     string      `json:"backend" toml:"-"`
	Filesystem  Filesystem  `json:"filesystem" toml:"filesystem"`
	Network     Network     `json:"network" toml:"network"`
	Secrets     Secrets     `json:"secrets" toml:"secrets"`
	Persistence Persistence `json:"persistence" toml:"persistence"`
	Privilege   Privilege   `json:"privilege" toml:"privilege"`
	Inbound     Inbound     `json:"inbound" toml:"inbound"`
	Cost        Cost        `json:"cost" toml:"cost"`
}

// Filesystem says which files may be written.
type Filesystem string

// The values of the filesystem axis, narrowest first.
const (
	FilesystemNone      Filesystem = "none"
	FilesystemTemp      Filesystem = "temp"
	FilesystemWorkspace Filesystem = "workspace"
	FilesystemProject   Filesystem = "project"
	FilesystemHost      Filesystem = "host"
)

// Network says which outbound connections may be made.
type Network string

// The values of the network axis, narrowest first.
const (
	NetworkOff       Network = "off"
	NetworkAllowlist Network = "allowlist"
	NetworkOn        Network = "on"
)

// Secrets says which secrets work may be given.
type Secrets string

// The values of the secrets axis, narrowest first.
const (
	SecretsNone     Secrets = "none"
	SecretsNamedEnv Secrets = "named-env"
	SecretsProvider Secrets = "provider-secret"
	SecretsHostEnv  Secrets = "host-env"
)

// Persistence says how long the machine outlives a piece of work.
type Persistence string

// The values of the persistence axis, shortest first.
const (
	PersistenceEphemeral   Persistence = "ephemeral"
	PersistenceSession     Persistence = "session"
	PersistenceNamedTarget Persistence = "named-target"
)

// Privilege says how close the account may be to root.
type Privilege string

// The values of the privilege axis.
const (
	PrivilegeNonRoot           Privilege = "non-root"
	PrivilegeRootlessContainer Privilege = "rootless-container"
	PrivilegeSudoGated         Privilege = "sudo-gated"
	PrivilegeRoot              Privilege = "root"
)

// Inbound says who may connect to the machine.
type Inbound string

// The values of the inbound axis, narrowest first.
const (
	InboundNone          Inbound = "none"
	InboundAuthenticated Inbound = "authenticated"
	InboundPublic        Inbound = "public"
)

// Cost says whether work is billed.
type Cost string

// The values of the cost axis, cheapest first.
const (
	CostFreeLocal    Cost = "free-local"
	CostBoundedCloud Cost = "bounded-cloud"
	CostMeteredCloud Cost = "metered-cloud"
)
