// Package lane is the contract between the engine and a backend, and the
// framing by which any backend runs a probe.
//
// Lanes execute. They never print, store or decide. Every error that one returns
// is a *report.Error with a cause and a next command.
package lane

import (
	"context"
	"io"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane/certify"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Handle is what a lane's package exports. It has no methods, so that code
// outside this module can pass it to the engine and do nothing else with it.
type Handle struct {
	backend string
	start   func(Env) Lane
	remains Remains // nil unless it is a sandbox
}

// Seal wraps a lane's constructor, which must be cheap and touch nothing.
func Seal(backend string, start func(Env) Lane) Handle { return Handle{backend: backend, start: start} }

// Unseal is the engine's way in.
func Unseal(h Handle) (backend string, start func(Env) Lane) { return h.backend, h.start }

// A GivenKey is a private key from the command line. It replaces the keys of every hop.
// The zero value is no key.
type GivenKey struct {
	Path string
	// Text is the key itself, if it came from the environment variable Variable.
	Variable string
	Text     []byte
}

// Env is what a lane may ask of its surroundings. No function is nil.
type Env struct {
	Key GivenKey
	// Certificates is where authorize keeps those of locked keys.
	Certificates certify.Folder
	// KnownHosts is read once a command.
	KnownHosts func() (*knownhosts.File, error)
	// Secret reads the keyring in bounded time. A missing entry is not an error.
	Secret func(ctx context.Context, name string) (value string, found bool, err error)
	// AskSecret prompts on the terminal without echo. It fails at once without one.
	AskSecret func(ctx context.Context, prompt string) (string, error)
	// Owner is the id of this home, for tagging what the lane creates.
	Owner func() (string, error)
	// CacheDir makes a private folder for files that can be built again.
	CacheDir func(name string) (string, error)
	// Progress says what a slow step is doing.
	Progress func(target, doing string)
}

// A Lane serves one command, for any number of targets at once.
type Lane interface {
	// Enforces describes the lane for a target, without touching anything.
	Enforces(targets.Target) Traits
	// Open authenticates and creates nothing.
	Open(context.Context, Spec) (Conn, error)
	// Close ends what targets shared, such as the login to a bastion.
	Close()
}

// Traits are the ways in which lanes differ.
type Traits struct {
	// Doctor and Smoke are the ids of the probes that those commands run. A lane
	// whose doctor must start nothing leaves Doctor empty.
	Doctor, Smoke []string
	// Sandbox says that running anything creates a resource, which needs a lease
	// and which Conn.Close removes. Such a Conn is a Sweeper.
	Sandbox bool
	// Classes are added to those of anything that runs here, such as MeteredCost.
	Classes []capability.Class
	// Enforced are the manifest's axes that the lane imposes. It can at most
	// observe the others.
	Enforced []string
	// Ceiling is for one sandbox. ProbeCeiling, if it is set, is for one that runs only probes.
	Ceiling, ProbeCeiling Ceiling
	// ApprovalAboveUSD, if not zero, is the highest ceiling that needs no person's approval.
	ApprovalAboveUSD float64
}

// A Ceiling is the most that a sandbox can cost.
type Ceiling struct {
	USD   float64 // zero if there is no bound
	Basis string  // the size, the time and the rates
}

// A Spec says what to open.
type Spec struct {
	Target targets.Target
	Jumps  []targets.Target // nearest to the client first
	RunID  string           // 32 hex digits; names or tags whatever is created
	// Memory is what the last doctor left for its checks. A lane has no use for it.
	Memory evidence.Memory
}

// A Conn is an authenticated way to one target. It is used by one goroutine, unless it is a HostConn.
type Conn interface {
	// Identity is what was observed. A mutation needs it to equal the doctor's.
	Identity() report.Identity
	// Checks are the lane's own findings from opening, with source "client".
	Checks() []report.Check
	// Probe starts LoaderArgv or LoaderCommand with the streams attached, and
	// returns when it ends, or soon after ctx does. It never waits for Stdin to
	// end, and passes that end on. A non-zero exit is a result, not an error.
	// Only Examine calls it, and may do so more than once.
	Probe(context.Context, probes.Probe, Streams) (Exit, error)
	// Close removes what was created, and returns nil only if it saw that gone.
	// It may be called twice.
	Close(context.Context) error
}

// A HostConn is a Conn to an SSH server. Its Probe may be called again while an earlier call runs.
type HostConn interface {
	// Offers lists all the algorithms and login methods that the server offered, not only those that were used.
	Offers() []string
	// Closed reports whether either side has ended the connection.
	Closed() bool
}

// Streams connect a process. A nil Stdin is empty. The writers never fail or
// block for long. A probe's ignore what arrives late; a command's must not be
// used once the call has returned.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Grants go to a probe's loader, for a key that has no authorize line to supply them.
	Grants []Grant
}

// Exit is how a process ended.
type Exit struct {
	Code int // 128+n for signal n
	// Cause names the limit that ended it, if one did: "memory", "disk" and so on.
	Cause string
}

// A Sweeper is a Conn that can find the sandboxes that this home created.
type Sweeper interface {
	// Leftovers lists this target's, live runs' too, with the owner's tag only.
	Leftovers(context.Context) ([]Leftover, error)
	// Sweep removes one, and returns nil only if it saw it gone.
	Sweep(context.Context, Leftover) error
}

// A Leftover is a sandbox that still exists.
type Leftover struct {
	ID      string // the backend's name for it
	RunID   string
	Created time.Time
}

// A Scanner is a Lane whose targets have host keys.
type Scanner interface {
	// HostKeys returns keys that the host proves it holds, without logging in to
	// it. It tries one key type after another, until enough says to stop.
	HostKeys(ctx context.Context, spec Spec, enough func(ssh.PublicKey) bool) ([]ssh.PublicKey, error)
	// LoginKey returns the public half of the key that Open would offer first, and says where it is from.
	LoginKey(context.Context, targets.Target) (key ssh.PublicKey, origin string, err error)
}
