package engine

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/internal/text/nearest"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
	"github.com/spark-remote/spark-remote/internal/text/tomlfile"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const (
	maxTargets    = 10_000
	maxJumps      = 8
	maxKnownHosts = 64 << 20
)

func (e *Engine) targetPath(name string) string { return e.Home.Path("targets", name+".toml") }
func (e *Engine) knownHostsPath() string        { return e.Home.Path("known_hosts") }

// Names lists the target files, broken ones too, in order.
func (e *Engine) Names() ([]string, error) {
	entries, err := os.ReadDir(e.Home.Path("targets"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, state.Unavailable(e.Home.Path("targets"), err)
	}
	var names []string
	for _, entry := range entries {
		// Editors and macOS leave hidden files that end in .toml too.
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, name)
		}
	}
	if len(names) > maxTargets {
		return nil, e.tooManyTargets(len(names))
	}
	slices.Sort(names)
	return names, nil
}

func (e *Engine) tooManyTargets(count int) error {
	return fault.New(report.ConfigInvalid, fault.OnClient("ls %s", fault.Tilde(e.Home.Path("targets"))),
		"%d targets are past the limit of %d for one home; split them between several, with --home", count, maxTargets)
}

// readTargetFile returns nil, and no error, for a target that does not exist.
func (e *Engine) readTargetFile(name string) ([]byte, error) {
	data, err := textfile.Read(e.targetPath(name), tomlfile.MaxSize)
	if _, linkErr := os.Lstat(e.targetPath(name)); errors.Is(err, fs.ErrNotExist) && linkErr != nil {
		return nil, nil
	} else if err != nil {
		return nil, fault.New(report.ConfigInvalid, fault.OnClient("ls -l %s", fault.Tilde(e.targetPath(name))), "%v", err)
	}
	return append([]byte{}, data...), nil
}

var errNoSuchTarget = errors.New("no such target")

// target loads a name that is valid, or that came from Names.
func (s *snapshot) target(name string) (targets.Target, error) {
	load, _ := s.loaded.LoadOrStore(name, sync.OnceValues(func() (targets.Target, error) {
		data, err := s.readTargetFile(name)
		if err != nil {
			return targets.Target{}, err
		} else if data == nil {
			return targets.Target{}, errNoSuchTarget
		}
		return targets.Parse(s.targetPath(name), data)
	}))
	return load.(func() (targets.Target, error))()
}

// assume makes the snapshot see a target as it is about to be written.
func (s *snapshot) assume(target targets.Target) {
	s.loaded.Store(target.Name, func() (targets.Target, error) { return target, nil })
}

// named is target for a name that a caller gave. One outside the scope does not exist.
func (s *snapshot) named(name string) (targets.Target, error) {
	if err := targets.CheckName(name); err != nil {
		return targets.Target{}, err
	}
	target, err := s.target(name)
	if !errors.Is(err, errNoSuchTarget) && s.inScope(target) {
		return target, err
	}
	if names, _ := s.Names(); len(s.Scope) == 0 {
		if guess, likely := nearest.To(name, names); likely {
			return targets.Target{}, fault.New(report.TargetUnknown, fault.Ours("show %s", guess), "there is no target %s; did you mean %s?", name, guess)
		}
	}
	return targets.Target{}, fault.New(report.TargetUnknown, fault.Ours("list"), "there is no target %s", name)
}

func (s *snapshot) inScope(target targets.Target) bool {
	return len(s.Scope) == 0 || hasAnyTag(target, s.Scope)
}

func hasAnyTag(target targets.Target, tags []string) bool {
	return slices.ContainsFunc(target.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// jumpsTo returns the jump hosts of a target, nearest to the client first.
func (s *snapshot) jumpsTo(target targets.Target) ([]targets.Target, error) {
	var jumps []targets.Target
	path := []string{target.Name}
	for from := target; from.Jump != ""; from = jumps[0] {
		invalid := func(format string, args ...any) error {
			return fault.New(report.ConfigInvalid, fault.Ours("set %s jump=", from.Name), format, args...)
		}
		cycle := slices.Contains(path, from.Jump)
		if path = append(path, from.Jump); cycle {
			return nil, invalid("the jump hosts make a cycle: %s", strings.Join(path, " → "))
		}
		hop, err := s.target(from.Jump)
		switch {
		case len(jumps) == maxJumps:
			return nil, invalid("%s is behind more than the limit of %d jump hosts", target.Name, maxJumps)
		case errors.Is(err, errNoSuchTarget):
			return nil, fault.New(report.TargetUnknown, fault.Ours("list"), "the jump host of %s is %s, but there is no such target; add it first", from.Name, from.Jump)
		case err != nil:
			broken := fault.From(err)
			broken.Hop = from.Jump
			return nil, broken
		case hop.Backend != targets.SSH:
			return nil, invalid("the jump host of %s is %s, which is not an SSH target", from.Name, hop.Name)
		}
		jumps = slices.Insert(jumps, 0, hop)
	}
	return jumps, nil
}

func (e *Engine) readKnownHostsFile() ([]byte, error) {
	data, err := textfile.Read(e.knownHostsPath(), maxKnownHosts)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(report.ConfigInvalid, fault.OnClient("ls -l %s", fault.Tilde(e.knownHostsPath())), "%v", err)
	}
	return data, nil
}

func (e *Engine) readKnownHosts() (*hostkeys.File, error) {
	data, err := e.readKnownHostsFile()
	if err != nil {
		return nil, err
	}
	return hostkeys.Parse(e.knownHostsPath(), data)
}
