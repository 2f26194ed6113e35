package lane

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
)

// A Runner is a Conn that can run a caller's command inside a real boundary.
// The SSH lane is never one.
type Runner interface {
	// Run returns when the command ends. If ctx ends first, it ends the whole
	// process tree and returns ctx's error. It refuses, with policy_denied, a
	// Command that it can't enforce. A program that is not found exits 127.
	Run(context.Context, Command, Streams) (Exit, error)
}

// A Command is a guarded run that policy has allowed.
type Command struct {
	Argv []string // reaches the program as it is
	// Workspace is a private local folder, or empty for none. The command starts
	// in it, as /workspace. When Run returns it holds what the command left, and
	// this process can read and remove all of that.
	Workspace string
	// Out is likewise an empty private folder, or empty, that the command sees as $OUT.
	Out string
	// Secrets become environment variables, by a way that keeps them out of any argv.
	Secrets []Secret
	// Env holds the variables that are no secret.
	Env []Variable
	// Mounts, WorkspaceAlias and Cache are only for a backend that has LocalFolders.
	Mounts []mounts.Folder
	// WorkspaceAlias, if set, is a second path at which the command sees the workspace.
	WorkspaceAlias string
	// Cache, if set, is a private local folder that the command has as its home.
	Cache string
	// Proxy is the Unix socket of our CONNECT proxy, alone in its folder. If it is
	// set, a local sandbox reaches it through HTTPS_PROXY and nothing else.
	Proxy string
	// AllowHosts is the same grant, for a remote lane that has its own allowlist.
	AllowHosts []string
	// Timeout is how long the command may run, even if this process dies.
	Timeout time.Duration
}

// A Variable is one entry of a command's environment.
type Variable struct {
	Name, Value string
}

// A Secret is a Variable whose value is never shown or stored.
type Secret = Variable

// The limits that Exit.Cause names. With any of them, Exit.Code is not 0.
const (
	CauseMemory    = "memory"
	CauseProcesses = "processes"
	CauseDisk      = "disk"
	// CauseTime is Command.Timeout, if that passes before ctx ends. It is also what
	// ends a command that only burns CPU, since the CPU cap is a rate.
	CauseTime = "time"
)
