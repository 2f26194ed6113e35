package inventory

import (
	"crypto/sha256"
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Selection names the targets of a command, and says how to spread the work.
// With exactly one target registered, the zero value selects it.
type Selection struct {
	Names  []string // or patterns, with * and ?
	Tags   []string // a target needs any one of them
	All    bool
	Failed bool // only those whose latest doctor or smoke did not pass
	// Exclude holds the names or patterns of targets to leave out.
	Exclude []string
	Shard   Shard

	Timeout  time.Duration // for each target; 0 is DefaultTimeout
	Parallel int           // 0 is DefaultParallel
}

// A Shard is one of Count parts of a selection, numbered from 1. The zero value is the whole.
type Shard struct{ Index, Count int }

// holds goes by a hash of the name alone, so a target stays in its shard when others come and go.
func (s Shard) holds(name string) bool {
	if s.Count == 0 {
		return true
	}
	digest := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(digest[:])%uint64(s.Count) == uint64(s.Index-1)
}

// What a Selection's zero values mean.
const (
	DefaultTimeout  = 30 * time.Second
	DefaultParallel = 1024
)

// Select resolves a selection to names, in the order of the results. There is at
// least one, unless the selection is a shard that happens to be empty.
func (s *Snapshot) Select(command string, selection Selection) ([]string, error) {
	ways := 0
	for _, used := range []bool{len(selection.Names) > 0, len(selection.Tags) > 0, selection.All} {
		if used {
			ways++
		}
	}
	help := fault.Ours(command + " --help")
	if ways > 1 {
		return nil, fault.New(report.Usage, help, "select by names, by --tag or by --all, but by only one of them")
	}
	if selection.Timeout < 0 || selection.Parallel < 0 {
		return nil, fault.New(report.Usage, help, "--timeout and --parallel can't be negative")
	}
	s.selectedAll = selection.All || len(selection.Tags) > 0
	names, err := s.candidates(command, selection)
	if err != nil {
		return nil, err
	}
	if selection.Failed {
		names = slices.DeleteFunc(names, func(name string) bool { return !s.hasFailed(name) })
	}
	switch {
	case len(names) == 0 && selection.Failed:
		return nil, fault.New(report.TargetUnknown, fault.Ours(command+" --all"),
			"--failed matches nothing: none of these targets failed its latest doctor or smoke")
	case len(names) == 0 && len(selection.Tags) > 0:
		return nil, fault.New(report.TargetUnknown, fault.Ours("list"),
			"no target has the tag %s", strings.Join(selection.Tags, " or "))
	case len(names) == 0:
		next := fault.Ours("add --help")
		return nil, fault.New(report.TargetUnknown, next, "there are no targets yet in %s", fault.Tilde(s.inv.Home.Dir))
	case len(names) > 1 && ways == 0 && !selection.Failed:
		next := fault.Ours(command + " --all")
		return nil, fault.New(report.Usage, next, "there are %d targets; name some, or use --tag or --all", len(names))
	}
	if names, err = s.exclude(names, selection.Exclude); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, func(name string) bool { return !selection.Shard.holds(name) }), nil
}

// selectToChange is Select for a command that rewrites or deletes files. Nobody can tell whether
// a broken file has a tag, so a tag never selects one for that.
func (s *Snapshot) selectToChange(command string, selection Selection) ([]string, error) {
	names, err := s.Select(command, selection)
	if len(selection.Tags) == 0 {
		return names, err
	}
	for _, name := range names {
		if _, err := s.Target(name); err != nil {
			broken := fault.From(err)
			broken.Details = append(broken.Details,
				"so its tags are unknown, and nothing was changed; repair it, or add --exclude "+name)
			return nil, broken
		}
	}
	return names, err
}

func (s *Snapshot) exclude(names, excluded []string) ([]string, error) {
	// A mistyped name would leave in the very target that was meant to be left out.
	excluded, err := s.expand("list", excluded)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(excluded, name) })
	if len(names) == 0 {
		return nil, fault.New(report.TargetUnknown, fault.Ours("list"), "--exclude leaves no target")
	}
	return names, nil
}

// expand returns the targets that names and patterns stand for, each once. One whose file is broken counts.
func (s *Snapshot) expand(command string, given []string) ([]string, error) {
	var names []string
	seen := map[string]bool{}
	for _, word := range given {
		found, err := s.matching(command, word)
		if err != nil {
			return nil, err
		}
		for _, name := range found {
			if !seen[name] {
				seen[name] = true
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func isPattern(word string) bool {
	example := strings.NewReplacer("*", "a", "?", "a").Replace(word)
	return example != word && targets.CheckName(example) == nil
}

func (s *Snapshot) matching(command, word string) ([]string, error) {
	if isPattern(word) {
		names, err := s.candidates(command, Selection{})
		names = slices.DeleteFunc(names, func(name string) bool { return !wildcard.Match(word, name) })
		if err == nil && len(names) == 0 {
			err = fault.New(report.TargetUnknown, fault.Ours("list"), "no target's name fits %s", word)
		}
		return names, err
	}
	_, err := s.Named(word)
	if fault.Is(err, report.TargetUnknown) && s.isTag(word) {
		// Other commands take further arguments, or change too much to be suggested for a whole tag.
		if !slices.Contains([]string{"doctor", "status", "history", "watch"}, command) {
			command = "list"
		}
		return nil, fault.New(report.TargetUnknown, fault.Ours(command+" --tag %s", word),
			"there is no target %s, but there is a tag of that name; select it with --tag %[1]s", word)
	}
	if fault.Is(err, report.TargetUnknown) || fault.Is(err, report.Usage) {
		return nil, err
	}
	return []string{word}, nil
}

func (s *Snapshot) isTag(word string) bool {
	sound, _, _ := s.all()
	return slices.ContainsFunc(sound, func(target targets.Target) bool {
		return s.inScope(target) && slices.Contains(target.Tags, word)
	})
}

// Recognise reports whether a word means something in this home: a target, a tag or a pattern.
// It also knows USER@HOST[:PORT] of a target, for which it returns that target's name.
func (inv *Inventory) Recognise(word string) (name string, known bool) {
	s := inv.Snapshot()
	defer s.Close()
	if isPattern(word) || (targets.CheckName(word) == nil && (s.HasFile(word) || s.isTag(word))) {
		return word, true
	}
	sound, _, _ := s.all()
	for _, target := range sound {
		// Behind a jump host or a proxy, the same address may be another machine.
		if target.Jump != "" || len(target.ProxyCommand) > 0 || !backend.IsHost(target.Backend) {
			continue
		}
		if word == target.User+"@"+net.JoinHostPort(target.Host, strconv.Itoa(target.Port)) {
			return target.Name, true
		}
		if word == target.User+"@"+target.Host && target.Port == 22 {
			return target.Name, true
		}
	}
	return "", false
}

func (s *Snapshot) candidates(command string, selection Selection) ([]string, error) {
	if len(selection.Names) == 0 {
		names, err := s.inv.Names()
		if len(selection.Tags)+len(s.inv.Scope) == 0 {
			return names, err
		}
		return slices.DeleteFunc(names, func(name string) bool {
			// A broken file may have the tag, so it is reported, never passed over.
			target, err := s.Target(name)
			lacksTag := err == nil && len(selection.Tags) > 0 && !hasAnyTag(target, selection.Tags)
			return lacksTag || !s.inScope(target)
		}), err
	}
	return s.expand(command, selection.Names)
}
