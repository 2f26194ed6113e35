package capability

import "github.com/spark-remote/spark-remote/internal/core/backend"

// A Class is one kind of thing that an action does. An action may have several.
type Class string

// The eleven action classes.
const (
	ReadOnly       Class = "read_only"
	WriteWorkspace Class = "write_workspace"
	NetworkRead    Class = "network_read"
	NetworkWrite   Class = "network_write"
	SecretAccess   Class = "secret_access"
	RemoteExecute  Class = "remote_execute"
	Deploy         Class = "deploy"
	Destructive    Class = "destructive"
	Privileged     Class = "privileged"
	PublicInbound  Class = "public_inbound"
	MeteredCost    Class = "metered_cost"
)

// A Decision is policy's answer. Anything but Allow stops the action.
type Decision string

// The three decisions, loosest first.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// Tighten returns the stricter of two decisions. An unknown one counts as Deny.
func (d Decision) Tighten(other Decision) Decision {
	switch {
	case d == Allow && other == Allow:
		return Allow
	case (d == Allow || d == Ask) && (other == Allow || other == Ask):
		return Ask
	}
	return Deny
}

// A Ruling is a manifest's answer to an action. Unless the action is allowed,
// it names the class that was stopped and the axis that stopped it.
type Ruling struct {
	Decision Decision
	Class    Class
	Axis     string // as in a target file, such as "network"
	Value    string // what the manifest has on that axis
	Needs    string // the narrowest value that would not deny the class
}

// Permits gives the strictest ruling on any of the classes. An action with no
// class has not been classified, and is denied.
func (m Manifest) Permits(classes ...Class) Ruling {
	if len(classes) == 0 {
		return Ruling{Decision: Deny}
	}
	strictest := Ruling{Decision: Allow}
	for _, class := range classes {
		ruling := m.rule(class)
		if strictest.Decision.Tighten(ruling.Decision) != strictest.Decision {
			ruling.Class = class
			strictest = ruling
		}
	}
	return strictest
}

func (m Manifest) rule(class Class) Ruling {
	switch class {
	case ReadOnly:
		return Ruling{Decision: Allow}
	case WriteWorkspace:
		return onAxis("filesystem", m.Filesystem, Allow, FilesystemTemp, FilesystemWorkspace, FilesystemProject,
			FilesystemHost)
	case Destructive:
		return onAxis("filesystem", m.Filesystem, Ask, FilesystemWorkspace, FilesystemProject, FilesystemHost)
	case NetworkRead, NetworkWrite:
		return onAxis("network", m.Network, Allow, NetworkAllowlist, NetworkOn)
	case Deploy:
		return onAxis("network", m.Network, Ask, NetworkAllowlist, NetworkOn)
	case SecretAccess:
		return onAxis("secrets", m.Secrets, Allow, SecretsNamedEnv, SecretsProvider, SecretsHostEnv)
	case RemoteExecute:
		return onAxis("backend", m.Backend, Allow, backend.Names()...)
	case Privileged:
		if m.Privilege == PrivilegeSudoGated {
			return onAxis("privilege", m.Privilege, Ask, PrivilegeSudoGated)
		}
		return onAxis("privilege", m.Privilege, Allow, PrivilegeRoot)
	case PublicInbound:
		return onAxis("inbound", m.Inbound, Ask, InboundPublic)
	case MeteredCost:
		return onAxis("cost", m.Cost, Allow, CostBoundedCloud, CostMeteredCloud)
	default:
		return Ruling{Decision: Deny}
	}
}

// onAxis gives the decision if the axis has one of the granting values, and
// denies otherwise.
func onAxis[T ~string](axis string, value T, decision Decision, granting ...T) Ruling {
	ruling := Ruling{Decision: Deny, Axis: axis, Value: string(value), Needs: string(granting[0])}
	for _, grant := range granting {
		if value == grant {
			ruling.Decision = decision
		}
	}
	return ruling
}
