// Package inventory keeps the targets and their pins. It reads them for every
// command, and changes them for add, set, trust, remove and import.
//
// It uses a lane only to read a host's keys, and never logs in to that host.
package inventory

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/secret"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Options say which home to work in, and for whom.
type Options struct {
	Home  state.Home
	Lanes []lane.Handle
	// Caller is added to the local user's name in the audit log.
	Caller string
	// Scope, if not empty, hides every target that has none of these tags.
	Scope []string
	// Key, if it is set, replaces the keys of every hop.
	Key lane.GivenKey
	// AskSecret prompts for a passphrase. If it is nil, nothing prompts.
	AskSecret func(ctx context.Context, prompt string) (string, error)
	// Progress, if not nil, hears what a slow step is doing.
	Progress func(target, doing string)
	// SSHAliases, if not nil, lists the hosts of the user's ssh_config. It is only for advice.
	SSHAliases func() []string
}

// An Inventory holds no configuration between calls. Each call reads its own Snapshot.
type Inventory struct {
	Options
	log *audit.Log
}

// New touches no file.
func New(options Options) *Inventory {
	if options.AskSecret == nil {
		options.AskSecret = func(context.Context, string) (string, error) {
			return "", errors.New("there is no terminal")
		}
	}
	if options.SSHAliases == nil {
		options.SSHAliases = func() []string { return nil }
	}
	return &Inventory{Options: options, log: audit.Open(options.Home)}
}

func (inv *Inventory) actor() string { return audit.Actor(inv.Caller) }

// A Snapshot is the configuration as one command sees it, and the lanes that
// serve that command. Each file is read at most once. It is safe for concurrent use.
type Snapshot struct {
	inv        *Inventory
	knownHosts func() (*knownhosts.File, error)
	loaded     sync.Map // name → func() (targets.Target, error)
	profiles   sync.Map // name → func() (profile.Profile, error)
	lanes      map[string]lane.Lane
	// halfChanged is why a change of several files could not be finished.
	halfChanged error
	selectedAll bool // so every target's file is read anyway
	sshAliases  func() []string
	byPin       func() map[pinAddress][]string
	byRoute     func() map[pinAddress][]string
	byJump      func() (jumpIndex, error)
}

// Snapshot reads no target yet. The caller must close it.
func (inv *Inventory) Snapshot() *Snapshot {
	s := &Snapshot{inv: inv, knownHosts: sync.OnceValues(inv.readKnownHosts), lanes: map[string]lane.Lane{}}
	s.halfChanged = inv.awaitWholeConfig()
	s.sshAliases = sync.OnceValue(inv.SSHAliases)
	s.byPin = sync.OnceValue(s.groupByPin)
	s.byRoute = sync.OnceValue(s.groupByRoute)
	s.byJump = sync.OnceValues(s.groupByJump)
	env := lane.Env{
		Key:          inv.Key,
		KnownHosts:   s.KnownHosts,
		Certificates: inv.certificates(),
		Secret:       secret.Get,
		AskSecret:    inv.AskSecret,
		Owner:        sync.OnceValues(inv.Home.Owner),
		CacheDir:     func(name string) (string, error) { return inv.Home.StateDir(name) },
		Progress:     s.Progress,
	}
	for _, handle := range inv.Lanes {
		if name, start := lane.Unseal(handle); start != nil {
			s.lanes[name] = start(env)
		}
	}
	return s
}

// KnownHosts returns the pins.
func (s *Snapshot) KnownHosts() (*knownhosts.File, error) { return s.knownHosts() }

// Close ends the connections that the command's targets shared.
func (s *Snapshot) Close() {
	for _, started := range s.lanes {
		started.Close()
	}
}

// Progress says what a slow step is doing. The text may come from a host.
func (s *Snapshot) Progress(target, doing string) {
	if s.inv.Progress != nil {
		s.inv.Progress(target, outcome.CleanLine(doing))
	}
}

// LaneFor returns the lane of a target's backend.
func (s *Snapshot) LaneFor(target targets.Target) (lane.Lane, error) {
	if found := s.lanes[target.Backend]; found != nil {
		return found, nil
	}
	err := fault.New(report.BackendUnavailable, fault.Ours("doctor %s", target.Name),
		"this program was not given the %s backend; add it to Options.Lanes, or use the spark-remote command",
		target.Backend)
	err.Retriable = false
	err.NeedsHuman = true
	return nil, err
}

// RequirePin fails for a target that needs a pinned host key and has none.
func (s *Snapshot) RequirePin(target targets.Target) error {
	if !backend.IsHost(target.Backend) {
		return nil
	}
	known, err := s.knownHosts()
	if err != nil {
		return err
	}
	return known.RequireKnown(target)
}

// Describe is what is known of a target before connecting.
func Describe(target targets.Target, jumps []targets.Target) report.Result {
	result := report.Result{
		Target: target.Name, Backend: target.Backend, Tags: slices.Clone(target.Tags), Manifest: &target.Manifest,
	}
	if backend.IsHost(target.Backend) {
		result.Identity = &report.Identity{Host: target.Host, Port: target.Port, User: target.User}
		for _, hop := range jumps {
			result.Identity.Via = append(result.Identity.Via, hop.Name)
		}
	}
	return result
}
