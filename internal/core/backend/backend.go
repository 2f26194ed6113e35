// Package backend describes each backend as one row of data. No other code
// branches on a backend's name.
//
// The table is static, because a target's file must be validated even in a program
// that links no lane. The zero value of each field is the one that grants least.
package backend

import (
	"slices"
	"strings"
	"time"
)

// A Backend is one kind of target.
type Backend struct {
	Name string
	Kind Kind
	// Keys are those of a target's file that apply here, besides the ones that every target has.
	// A table's name stands for all of its keys.
	Keys []string
	// Manifest holds the defaults. A row that leaves an axis out can't be used.
	Manifest Manifest
	// Limits are a sandbox's default caps.
	Limits Limits
	// Credentials are prefixes of the names of the backend's own secrets, which never enter a sandbox.
	Credentials []string
	// Required are the keys that a target's file must have.
	Required []string
	// RunsNothing says why a Platform has no smoke and no run.
	RunsNothing string
	Uploads     Uploads
	Egress      Egress
	// WildcardOpensParent says that *.example.com also lets a sandbox reach example.com.
	WildcardOpensParent bool
	// LocalFolders says that a sandbox can see folders of this machine: mounts, and a cache.
	LocalFolders bool
	// NamedObjects says that doctor can look up what the provider keeps under a name, such as a secret.
	NamedObjects bool
	// Waivable are those of a sandbox's own checks that a waiver may name.
	Waivable  []string
	Isolation Isolation
}

// Uploads say what a Platform's own program leaves out of a folder. The zero value leaves out nothing.
type Uploads struct {
	IgnoreFile string // the name of files in the syntax of .gitignore
	NeverSent  string // a name, at any depth
}

// A Kind says what stands behind a target.
type Kind int

const (
	// Host is a machine that we log in to over SSH. It has an address, pins and a login shell.
	Host Kind = iota + 1
	// Sandbox is made for one job and removed after it. Only a sandbox runs a caller's command.
	Sandbox
	// Platform hosts services. It is asked through its API, and runs nothing of ours.
	Platform
)

// A Manifest has a value for each axis, spelled as in a target's file.
type Manifest struct {
	Filesystem, Network, Secrets, Persistence, Privilege, Inbound, Cost string
}

// Limits are caps. Zero means that the backend has no such cap.
type Limits struct {
	CPU       float64 // cores
	Memory    int64   // bytes
	Processes int
	Scratch   int64 // bytes
	Lifetime  time.Duration
}

// Egress is how a sandbox reaches the hosts that a run was granted.
type Egress int

const (
	// NoEgress means that it can't.
	NoEgress Egress = iota
	// OurProxy serves a local sandbox through a socket.
	OurProxy
	// ProviderAllowlist hands the hosts to the provider, who enforces them.
	ProviderAllowlist
)

// Isolation tells the isolation probe's judge what to hold a sandbox to.
type Isolation struct {
	// Promises are the ids of the checks that apply, in the order of the report.
	Promises []string
	// Caps says how the limits are imposed, and so where they can be seen.
	Caps Caps
	// ProvidersUser says that the provider picks the account, which may be root if the manifest says so.
	ProvidersUser bool
	// HasSudo says that this account has sudo with no password.
	HasSudo bool
	// Rootless says that uid 0 inside may be an ordinary user outside, if the manifest says so.
	Rootless bool
	// Firewall says who blocks the network from outside, so that a route inside proves nothing.
	Firewall string
	// FirewallIsReadBack says that the lane asks the provider whether it is on, before anything runs.
	FirewallIsReadBack bool
	// Inspect is a command that shows why a promise is broken. If it is empty, we suggest show.
	Inspect string
	// InspectImage is a command, with %s for the image, that shows where a variable came from.
	InspectImage string
}

// Caps is a way to impose limits.
type Caps int

const (
	// Cgroups cap the sandbox as a whole.
	Cgroups Caps = iota
	// ProcessLimits are rlimits and a CPU mask. The totals are watched from outside.
	ProcessLimits
	// VirtualMachine caps cores and memory by what the guest has.
	VirtualMachine
)

// Of returns the row of a backend. For an unknown name it returns the zero value.
func Of(name string) Backend {
	for _, row := range table {
		if row.Name == name {
			return row
		}
	}
	return Backend{}
}

// Names lists every backend.
func Names() []string {
	var names []string
	for _, row := range table {
		names = append(names, row.Name)
	}
	return names
}

// IsHost reports whether a backend's targets are reached over SSH.
func IsHost(name string) bool { return Of(name).Kind == Host }

// Takes reports whether a dotted key of a target's file applies to the backend.
func (b Backend) Takes(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	isProbed := slices.Contains(probedKeys, section) && b.Kind != Platform
	return slices.Contains(commonKeys, section) || isProbed || slices.Contains(b.Keys, section)
}

// OwnerOfSecret returns the backend whose credential a secret is, if it is one.
func OwnerOfSecret(name string) (string, bool) {
	for _, row := range table {
		for _, prefix := range row.Credentials {
			if strings.HasPrefix(strings.ToUpper(name), prefix) {
				return row.Name, true
			}
		}
	}
	return "", false
}
