package engine

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

// A Selection names the targets of a command, and says how to spread the work.
// With exactly one target registered, the zero value selects it.
type Selection struct {
	Names  []string
	Tags   []string // a target needs any one of them
	All    bool
	Failed bool // only those whose latest doctor or smoke did not pass

	Timeout  time.Duration // for each target; 0 is DefaultTimeout
	Parallel int           // 0 is DefaultParallel
}

// What a Selection's zero values mean.
const (
	DefaultTimeout  = 30 * time.Second
	DefaultParallel = 128
)

// selected resolves a selection to names, in the order of the results.
func (s *snapshot) selected(command string, selection Selection) ([]string, error) {
	ways := 0
	for _, used := range []bool{len(selection.Names) > 0, len(selection.Tags) > 0, selection.All} {
		if used {
			ways++
		}
	}
	if ways > 1 || selection.Timeout < 0 || selection.Parallel < 0 {
		return nil, fault.New(report.Usage, fault.Ours(command+" --help"), "select by names, by --tag or by --all, and give no negative timeout or parallelism")
	}
	names, err := s.candidates(selection)
	if err != nil {
		return nil, err
	}
	if selection.Failed {
		names = slices.DeleteFunc(names, func(name string) bool { return !s.Home.Failed(name) })
	}
	switch {
	case len(names) == 0 && selection.Failed:
		return nil, fault.New(report.TargetUnknown, fault.Ours(command+" --all"), "--failed matches nothing: none of these targets failed its latest doctor or smoke")
	case len(names) == 0 && len(selection.Tags) > 0:
		return nil, fault.New(report.TargetUnknown, fault.Ours("list"), "no target has the tag %s", strings.Join(selection.Tags, " or "))
	case len(names) == 0:
		return nil, fault.New(report.TargetUnknown, fault.Ours("add --help"), "there are no targets yet in %s", fault.Tilde(s.Home.Dir))
	case len(names) > 1 && ways == 0 && !selection.Failed:
		return nil, fault.New(report.Usage, fault.Ours(command+" --all"), "there are %d targets; name some, or use --tag or --all", len(names))
	}
	return names, nil
}

func (s *snapshot) candidates(selection Selection) ([]string, error) {
	if len(selection.Names) == 0 {
		names, err := s.Names()
		if len(selection.Tags)+len(s.Scope) == 0 {
			return names, err
		}
		return slices.DeleteFunc(names, func(name string) bool {
			// A broken file may have the tag, so it is reported, never passed over.
			target, err := s.target(name)
			return !s.inScope(target) || err == nil && len(selection.Tags) > 0 && !hasAnyTag(target, selection.Tags)
		}), err
	}
	var names []string
	seen := map[string]bool{}
	for _, name := range selection.Names {
		if _, err := s.named(name); fault.Is(err, report.TargetUnknown) || fault.Is(err, report.Usage) {
			return nil, err
		}
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return names, nil
}

// across performs an action on each selected target.
func (e *Engine) across(ctx context.Context, selection Selection, act action) report.Report {
	s := e.snapshot()
	defer s.close()
	names, err := s.selected(act.name, selection)
	if err == nil {
		_, err = s.policy()
	}
	if err != nil {
		return Failure(act.name, act.mode, err)
	}
	if e.Observer.Selected != nil {
		e.Observer.Selected(act.mode, len(names))
	}
	if act.timeout = selection.Timeout; act.timeout == 0 {
		act.timeout = DefaultTimeout
	}
	results := make([]report.Result, len(names))
	s.spread(names, selection.Parallel, func(i int) {
		results[i] = s.perform(ctx, names[i], act)
		if e.Observer.Finished != nil {
			e.Observer.Finished(results[i])
		}
	})
	return NewReport(act.name, act.mode, results...)
}

// spread calls work with each index, at most parallel at once. One server's
// targets take only a share of the slots, since they will queue for its
// handshakes; a slow server then delays no other.
func (s *snapshot) spread(names []string, parallel int, work func(i int)) {
	if len(names) == 1 {
		work(0)
		return
	}
	if parallel == 0 {
		parallel = DefaultParallel
	}
	type server struct {
		via, host string
		port      int
	}
	var order []server
	queues := map[server][]int{}
	for i, name := range names {
		target, _ := s.target(name)
		key := server{target.Jump, target.Backend + " " + target.Host, target.Port}
		if queues[key] == nil {
			order = append(order, key)
		}
		queues[key] = append(queues[key], i)
	}
	const perServer = 24
	slots := make(chan struct{}, min(parallel, parallelWithinFileLimit()))
	var workers sync.WaitGroup
	pending := map[server]chan int{}
	for round := range perServer {
		for _, key := range order {
			if round >= len(queues[key]) {
				continue
			}
			if round == 0 {
				pending[key] = filled(queues[key])
			}
			queue := pending[key]
			slots <- struct{}{}
			workers.Go(func() {
				defer func() { <-slots }()
				for i := range queue {
					work(i)
				}
			})
		}
	}
	workers.Wait()
}

func filled(indexes []int) chan int {
	queue := make(chan int, len(indexes))
	for _, i := range indexes {
		queue <- i
	}
	close(queue)
	return queue
}
