package capability

import "fmt"

// A Tier is a preset Manifest for an agent on its own machine.
type Tier string

// The tiers, narrowest first.
const (
	Student    Tier = "student"    // reads only
	Intern     Tier = "intern"     // also writes a scratch folder
	Supervised Tier = "supervised" // also writes the workspace, and may ask for the policy's hosts
	Autonomous Tier = "autonomous" // also has those hosts without asking
)

// UnmarshalText accepts the name of a tier and nothing else.
func (t *Tier) UnmarshalText(text []byte) error {
	switch tier := Tier(text); tier {
	case Student, Intern, Supervised, Autonomous:
		*t = tier
		return nil
	}
	return fmt.Errorf("%q is not a tier; choose student, intern, supervised or autonomous", text)
}

// Manifest is the tier's ceiling. No tier has privilege or takes connections
// from outside, and an unknown one is a Student.
func (t Tier) Manifest() Manifest {
	m := Manifest{
		Filesystem: FilesystemNone, Network: NetworkOff, Secrets: SecretsNone, Persistence: PersistenceSession,
		Privilege: PrivilegeNonRoot, Inbound: InboundNone, Cost: CostFreeLocal,
	}
	switch t {
	case Intern:
		m.Filesystem = FilesystemTemp
	case Supervised, Autonomous:
		m.Filesystem = FilesystemWorkspace
		m.Network = NetworkAllowlist
		m.Secrets = SecretsNamedEnv
		m.Cost = CostBoundedCloud
	}
	return m
}
