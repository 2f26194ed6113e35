package inventory

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const (
	maxTargets    = 10_000
	maxJumps      = 8
	maxKnownHosts = 64 << 20
)

func (inv *Inventory) targetPath(name string) string { return inv.Home.Path("targets", name+".toml") }
func (inv *Inventory) knownHostsPath() string        { return inv.Home.Path("known_hosts") }

// Names lists the target files, broken ones too, in order.
func (inv *Inventory) Names() ([]string, error) {
	names, err := inv.tomlFilesIn("targets")
	if len(names) > maxTargets {
		return nil, inv.tooManyTargets(len(names))
	}
	return names, err
}

// tomlFilesIn lists a folder of the home, in order and without the ending.
func (inv *Inventory) tomlFilesIn(folder string) ([]string, error) {
	entries, err := os.ReadDir(inv.Home.Path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, state.Unavailable(inv.Home.Path(folder), err)
	}
	var names []string
	for _, entry := range entries {
		// Editors and macOS leave hidden files that end in .toml too.
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (inv *Inventory) tooManyTargets(count int) error {
	return fault.New(report.ConfigInvalid, fault.OnClient("ls %s", fault.Tilde(inv.Home.Path("targets"))),
		"%d targets are past the limit of %d for one home; split them between several, with --home", count, maxTargets)
}

// ReadTargetFile returns nil, and no error, for a target that does not exist.
func (inv *Inventory) ReadTargetFile(name string) ([]byte, error) {
	data, err := textfile.Read(inv.targetPath(name), tomlfile.MaxSize)
	if _, linkErr := os.Lstat(inv.targetPath(name)); errors.Is(err, fs.ErrNotExist) && linkErr != nil {
		return nil, nil
	} else if err != nil {
		next := fault.OnClient("ls -l %s", fault.Tilde(inv.targetPath(name)))
		return nil, fault.New(report.ConfigInvalid, next, "%v", err)
	}
	return append([]byte{}, data...), nil
}

var errNoSuchTarget = errors.New("no such target")

// Target loads a name that is valid, or that came from Names.
func (s *Snapshot) Target(name string) (targets.Target, error) {
	if s.halfChanged != nil {
		return targets.Target{}, s.halfChanged
	}
	if load, known := s.loaded.Load(name); known {
		return load.(func() (targets.Target, error))()
	}
	load, _ := s.loaded.LoadOrStore(name, sync.OnceValues(func() (targets.Target, error) {
		data, err := s.inv.ReadTargetFile(name)
		if err != nil {
			return targets.Target{}, err
		} else if data == nil {
			return targets.Target{}, errNoSuchTarget
		}
		return targets.Parse(s.inv.targetPath(name), data)
	}))
	return load.(func() (targets.Target, error))()
}

// Preload reads the pins and these targets' files, on every core.
func (s *Snapshot) Preload(names []string) {
	var reading sync.WaitGroup
	reading.Go(func() { s.knownHosts() })
	s.readTargets(names)
	reading.Wait()
}

func (s *Snapshot) readTargets(names []string) {
	var reading sync.WaitGroup
	for part := range slices.Chunk(names, 1+len(names)/runtime.GOMAXPROCS(0)) {
		reading.Go(func() {
			for _, name := range part {
				s.Target(name)
			}
		})
	}
	reading.Wait()
}

// assume makes the snapshot see a target as it is about to be written.
func (s *Snapshot) assume(target targets.Target) {
	s.loaded.Store(target.Name, func() (targets.Target, error) { return target, nil })
}

// assumeRemoved makes the snapshot see a target as gone.
func (s *Snapshot) assumeRemoved(name string) {
	s.loaded.Store(name, func() (targets.Target, error) { return targets.Target{}, errNoSuchTarget })
}

// all returns every target that can be read, and the names of those that can't.
func (s *Snapshot) all() (sound []targets.Target, broken []string, err error) {
	names, err := s.inv.Names()
	for _, name := range names {
		target, err := s.Target(name)
		if err == nil {
			sound = append(sound, target)
		} else if !errors.Is(err, errNoSuchTarget) {
			broken = append(broken, name)
		}
	}
	return sound, broken, err
}

// Named is Target for a name that a caller gave. One outside the scope does not exist.
func (s *Snapshot) Named(name string) (targets.Target, error) {
	if err := targets.CheckName(name); err != nil {
		return targets.Target{}, err
	}
	target, err := s.Target(name)
	if !errors.Is(err, errNoSuchTarget) && s.inScope(target) {
		return target, err
	}
	if names, _ := s.inv.Names(); len(s.inv.Scope) == 0 {
		if slices.Contains(s.sshAliases(), name) {
			err := fault.New(report.TargetUnknown, fault.Ours("add %s --known-hosts ~/.ssh/known_hosts", name),
				"there is no target %s, but %[1]s is a host in ~/.ssh/config, which can be added", name)
			err.NeedsHuman = true
			return targets.Target{}, err
		}
		if guess, likely := nearest.To(name, names); likely {
			return targets.Target{}, fault.New(report.TargetUnknown, fault.Ours("show %s", guess),
				"there is no target %s; did you mean %s?", name, guess)
		}
	}
	return targets.Target{}, fault.New(report.TargetUnknown, fault.Ours("list"), "there is no target %s", name)
}

func (s *Snapshot) inScope(target targets.Target) bool {
	return len(s.inv.Scope) == 0 || hasAnyTag(target, s.inv.Scope)
}

func hasAnyTag(target targets.Target, tags []string) bool {
	return slices.ContainsFunc(target.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// JumpsTo returns the jump hosts of a target, nearest to the client first.
func (s *Snapshot) JumpsTo(target targets.Target) ([]targets.Target, error) {
	var jumps []targets.Target
	path := []string{target.Name}
	for from := target; from.Jump != ""; from = jumps[0] {
		invalid := func(format string, args ...any) error {
			return fault.New(report.ConfigInvalid, fault.Edit(s.inv.targetPath(from.Name)), format, args...)
		}
		cycle := slices.Contains(path, from.Jump)
		path = append(path, from.Jump)
		if cycle {
			return nil, invalid("the jump hosts make a cycle: %s", strings.Join(path, " → "))
		}
		hop, err := s.Target(from.Jump)
		switch {
		case len(jumps) == maxJumps:
			return nil, invalid("%s is behind more than the limit of %d jump hosts", target.Name, maxJumps)
		case errors.Is(err, errNoSuchTarget):
			return nil, fault.New(report.TargetUnknown, fault.Ours("list"),
				"the jump host of %s is %s, but there is no such target; add it first", from.Name, from.Jump)
		case err != nil:
			broken := fault.From(err)
			broken.Hop = from.Jump
			return nil, broken
		case !backend.IsHost(hop.Backend):
			return nil, invalid("the jump host of %s is %s, which is not an SSH target", from.Name, hop.Name)
		}
		jumps = slices.Insert(jumps, 0, hop)
	}
	return jumps, nil
}

func (inv *Inventory) readKnownHostsFile() ([]byte, error) {
	data, err := textfile.Read(inv.knownHostsPath(), maxKnownHosts)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		next := fault.OnClient("ls -l %s", fault.Tilde(inv.knownHostsPath()))
		return nil, fault.New(report.ConfigInvalid, next, "%v", err)
	}
	return data, nil
}

func (inv *Inventory) readKnownHosts() (*knownhosts.File, error) {
	data, err := inv.readKnownHostsFile()
	if err != nil {
		return nil, err
	}
	return knownhosts.Parse(inv.knownHostsPath(), data)
}

// HasFile reports whether a target has a file, sound or broken. If that can't be told, it has.
func (s *Snapshot) HasFile(name string) bool {
	_, err := os.Lstat(s.inv.targetPath(name))
	return !errors.Is(err, fs.ErrNotExist)
}
