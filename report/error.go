package report

// An Error names a cause and the command to run next.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Details are lines of evidence: keys that were tried, a server's banner.
	Details []string `json:"details,omitempty"`
	// Hop names the jump host at fault, when that is not the target itself.
	Hop string `json:"hop,omitempty"`
	// Retriable says that the same call may pass later, with nothing changed.
	Retriable bool `json:"retriable"`
	// NeedsHuman says that an agent should stop and ask, not follow Next itself.
	NeedsHuman bool `json:"needs_human"`
	Next       Next `json:"next"`
	// Cause is the underlying error, if there is one. Its text is not sanitised.
	Cause error `json:"-"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns Cause, for errors.Is and errors.As.
func (e *Error) Unwrap() error { return e.Cause }

// A Code is the stable name of a cause. docs/errors.md explains each.
type Code string

// Input.
const (
	Usage         Code = "usage"
	ConfigInvalid Code = "config_invalid"
	TargetUnknown Code = "target_unknown"
)

// The route to a host.
const (
	DNSFailed         Code = "dns_failed"
	AddressForbidden  Code = "address_forbidden"
	ConnectionRefused Code = "connection_refused"
	ConnectTimeout    Code = "connect_timeout"
	NoBanner          Code = "no_banner"
	NotSSH            Code = "not_ssh"
	HandshakeTimeout  Code = "handshake_timeout"
	ConnectionClosed  Code = "connection_closed"
	NoCommonAlgorithm Code = "no_common_algorithm"
	JumpForbidden     Code = "jump_forbidden"
	ProxyFailed       Code = "proxy_failed"
)

// The host's identity. No login was tried.
const (
	HostKeyUntrusted Code = "host_key_untrusted"
	HostKeyChanged   Code = "host_key_changed"
	HostKeyRevoked   Code = "host_key_revoked"
)

// Our own key.
const (
	KeyMissing         Code = "key_missing"
	KeyInvalid         Code = "key_invalid"
	KeyPermissions     Code = "key_permissions"
	KeyEncrypted       Code = "key_encrypted"
	CertificateExpired Code = "certificate_expired"
)

// The login.
const (
	AuthRejected       Code = "auth_rejected"
	AccountUnavailable Code = "account_unavailable"
	ForcedCommand      Code = "forced_command"
	ShellUnusable      Code = "shell_unusable"
)

// The probe.
const (
	ProbeTimeout        Code = "probe_timeout"
	ProbeHashMismatch   Code = "probe_hash_mismatch"
	ProbeIncomplete     Code = "probe_incomplete"
	CheckFailed         Code = "check_failed"
	ChecksNotAuthorized Code = "checks_not_authorized"
	CleanupUnconfirmed  Code = "cleanup_unconfirmed"
)

// A sandbox provider.
const (
	CredentialsMissing Code = "credentials_missing"
	BackendUnavailable Code = "backend_unavailable"
	TokenExpired       Code = "token_expired"
	RoleReadOnly       Code = "role_read_only"
	SpendLimitReached  Code = "spend_limit_reached"
	PaymentRequired    Code = "payment_required"
)

// Policy. Nothing was changed.
const (
	DoctorStale      Code = "doctor_stale"
	PolicyDenied     Code = "policy_denied"
	ApprovalRequired Code = "approval_required"
)

// This machine.
const (
	StateUnavailable   Code = "state_unavailable"
	AuditBroken        Code = "audit_broken"
	KeyringUnavailable Code = "keyring_unavailable"
	Interrupted        Code = "interrupted"
	Unexpected         Code = "unexpected"
)

// NoFindings is for a target that has had no doctor, or whose failed doctor left only its verdict.
const NoFindings Code = "no_findings"

// Deploys.
const (
	DeployLocked     Code = "deploy_locked"
	DeployFailed     Code = "deploy_failed"
	DeployNotStarted Code = "deploy_not_started"
	DeployUnknown    Code = "deploy_unknown"
)
