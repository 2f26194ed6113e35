package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A batch is one command on its targets, and the configuration that they all share.
type batch struct {
	engine     *Engine
	command    Command
	config     *inventory.Snapshot
	resolve    func(name string) (inventory.Resolved, error)
	policy     policy.Policy
	timeout    time.Duration // for each target
	deadLeases func() []state.Lease
}

func (e *Engine) newBatch(command Command) *batch {
	config := e.inventory().Snapshot()
	return &batch{
		engine: e, command: command, config: config, resolve: config.Resolve,
		deadLeases: sync.OnceValue(e.Home.DeadLeases),
	}
}

func (b *batch) loadPolicy() (err error) {
	b.policy, err = policy.Load(b.engine.Home)
	return err
}

// Perform takes each selected target through the pipeline.
func (e *Engine) Perform(ctx context.Context, selection Selection, command Command) report.Report {
	b := e.newBatch(command)
	defer b.config.Close()
	b.timeout = cmp.Or(selection.Timeout, inventory.DefaultTimeout)
	names, err := b.config.Select(command.Name, selection)
	if err == nil {
		err = b.loadPolicy()
	}
	if err != nil {
		return outcome.Failure(command.Name, command.Mode, err)
	}
	if e.Observer.Selected != nil {
		e.Observer.Selected(command.Mode, len(names))
	}
	results := make([]report.Result, len(names))
	b.spread(names, cmp.Or(selection.Parallel, inventory.DefaultParallel), func(i int) {
		results[i] = b.perform(ctx, names[i])
		if e.Observer.Finished != nil {
			e.Observer.Finished(results[i])
		}
	})
	return outcome.Report(command.Name, command.Mode, results...)
}

// workersPerServer is how many slots the targets of one server may take. They
// queue for its handshakes anyway, and so a slow server delays no other.
const workersPerServer = 24

// spread calls work with the index of each name, at most parallel at once.
func (b *batch) spread(names []string, parallel int, work func(i int)) {
	if len(names) == 1 {
		work(0)
		return
	}
	if b.command.Together {
		var workers sync.WaitGroup
		for i := range names {
			workers.Go(func() { work(i) })
		}
		workers.Wait()
		return
	}
	servers := b.groupByServer(names)
	queues := make([]chan int, len(servers))
	for i, indexes := range servers {
		queues[i] = queueOf(indexes)
	}
	slots := make(chan struct{}, min(parallel, parallelWithinFileLimit()))
	var workers sync.WaitGroup
	// Every server gets its first worker before any gets a second.
	for round := range workersPerServer {
		for i, queue := range queues {
			if round >= len(servers[i]) {
				continue
			}
			slots <- struct{}{}
			workers.Go(func() {
				defer func() { <-slots }()
				for index := range queue {
					work(index)
				}
			})
		}
	}
	workers.Wait()
}

// groupByServer returns the indexes of the names, with one list for each server.
func (b *batch) groupByServer(names []string) [][]int {
	type server struct {
		jump, backend, host string
		port                int
	}
	var groups [][]int
	groupOf := map[server]int{}
	for i, name := range names {
		target, _ := b.config.Target(name)
		key := server{target.Jump, target.Backend, target.Host, target.Port}
		if _, seen := groupOf[key]; !seen {
			groupOf[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[key]] = append(groups[groupOf[key]], i)
	}
	return groups
}

func queueOf(indexes []int) chan int {
	queue := make(chan int, len(indexes))
	for _, i := range indexes {
		queue <- i
	}
	close(queue)
	return queue
}
