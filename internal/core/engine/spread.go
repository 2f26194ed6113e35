package engine

import (
	"cmp"
	"sync"

	"github.com/spark-remote/spark-remote/internal/core/inventory"
)

const (
	// workersPerServer is how many slots the targets of one server may take. They
	// queue for its handshakes anyway, and so a slow server delays no other.
	workersPerServer = 24
	// defaultIndirect is the default number at once for targets that cost more than a socket:
	// a channel on a jump host, or a process of proxy_command.
	defaultIndirect = 128
	// Past LargeFleet targets the results take much of the memory, so fewer connections are open by default.
	LargeFleet           = 2000
	defaultForLargeFleet = 512
)

// spread calls work with the index of each name, at most parallel at once. 0 means the defaults.
func (b *batch) spread(names []string, parallel int, work func(i int)) {
	if len(names) == 1 {
		work(0)
		return
	}
	b.config.Preload(names)
	servers := b.groupByServer(names)
	queues := make([]chan int, len(servers))
	for i, indexes := range servers {
		queues[i] = queueOf(indexes)
	}
	usual := inventory.DefaultParallel
	if len(names) > LargeFleet {
		usual = defaultForLargeFleet
	}
	slots := make(chan struct{}, min(cmp.Or(parallel, usual), parallelWithinFileLimit()))
	indirectSlots := make(chan struct{}, cmp.Or(min(parallel, cap(slots)), defaultIndirect))
	var workers sync.WaitGroup
	// Every server gets its first worker before any gets a second.
	for round := range workersPerServer {
		for i, queue := range queues {
			if round >= len(servers[i]) {
				continue
			}
			isIndirect := b.isIndirect(names[servers[i][0]])
			if isIndirect {
				indirectSlots <- struct{}{}
			}
			slots <- struct{}{}
			workers.Go(func() {
				for index := range queue {
					work(index)
				}
				<-slots
				if isIndirect {
					<-indirectSlots
				}
			})
		}
	}
	workers.Wait()
}

func (b *batch) isIndirect(name string) bool {
	target, _ := b.config.Target(name)
	return target.Jump != "" || len(target.ProxyCommand) > 0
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
