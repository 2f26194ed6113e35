package changes

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// A treeWalk visits the folders of a tree on several goroutines.
type treeWalk struct {
	group *errgroup.Group
	ctx   context.Context // ends at the first error
}

func newTreeWalk(ctx context.Context) treeWalk {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8) + 1)
	return treeWalk{group, ctx}
}

// run visits the top folder, and waits for every folder below it.
func (w treeWalk) run(visitTop func() error) error {
	w.group.Go(visitTop)
	return w.group.Wait()
}

// descend visits a folder on a free goroutine, or else on this one. Waiting for a
// free one could deadlock, since all the others may be waiting too.
func (w treeWalk) descend(visit func() error) error {
	if w.group.TryGo(visit) {
		return nil
	}
	return visit()
}
