package changes

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// A crew lends spare goroutines to loops, however deeply those nest.
type crew chan struct{}

func newCrew() crew { return make(crew, min(runtime.GOMAXPROCS(0), 8)) }

// each calls do with every number below n, until the first error.
func (c crew) each(ctx context.Context, n int, do func(i int) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	takeOne := func() bool {
		i := int(next.Add(1)) - 1
		if i >= n || failure.Load() != nil {
			return false
		}
		err := ctx.Err()
		if err == nil {
			err = do(i)
		}
		if err != nil {
			failure.CompareAndSwap(nil, &err)
		}
		return true
	}
	var helpers sync.WaitGroup
	for more := true; more; more = takeOne() {
		if int(next.Load()) >= n-1 {
			continue
		}
		select {
		case c <- struct{}{}:
			helpers.Go(func() {
				for takeOne() {
				}
				<-c
			})
		default:
		}
	}
	helpers.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
