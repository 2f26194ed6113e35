package tree

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	// MaxDepth is how many folders deep WalkParallel goes.
	MaxDepth = 200
	maxName  = 4096
)

// ErrTooDeep is a path past the limits of WalkParallel.
var ErrTooDeep = fmt.Errorf("a path is over %d folders deep or %d bytes long", MaxDepth, maxName)

// A Visitor deals with the entries of one open folder.
type Visitor interface {
	// Root returns the folder.
	Root() *os.Root
	// Visit is given an entry's name in the folder, and its name in the tree.
	// It returns a Visitor to enter a subfolder, and otherwise nil.
	Visit(base, name string) (Visitor, error)
	// Close is called once, when the walk has done with the folder.
	Close()
}

// WalkParallel visits a tree on several goroutines, in no order. It works on open folders, so a link that is swapped
// in can't lead it elsewhere. If maxNames is above zero, it reads no more names than that from one folder.
func WalkParallel(ctx context.Context, top Visitor, maxNames int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8) + 1)
	w := parallelWalk{group, maxNames}
	group.Go(func() error { return w.folder(ctx, top, "") })
	return group.Wait()
}

type parallelWalk struct {
	group    *errgroup.Group
	maxNames int
}

func (w parallelWalk) folder(ctx context.Context, visitor Visitor, prefix string) error {
	defer visitor.Close()
	if strings.Count(prefix, "/") > MaxDepth {
		return ErrTooDeep
	}
	names, err := ReadNames(visitor.Root(), w.maxNames)
	if err != nil {
		return err
	}
	for _, base := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		name := prefix + base
		if len(name) > maxName {
			return ErrTooDeep
		}
		below, err := visitor.Visit(base, name)
		if err == nil && below != nil {
			err = w.descend(func() error { return w.folder(ctx, below, name+"/") })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// descend visits a folder on a free goroutine, or else on this one. Waiting for a
// free one could deadlock, since all the others may be waiting too.
func (w parallelWalk) descend(visit func() error) error {
	if w.group.TryGo(visit) {
		return nil
	}
	return visit()
}

// Open opens a file to read. It does not wait for a writer, should the file have become a pipe.
func Open(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// ReadNames lists a folder, up to a limit if that is above zero.
func ReadNames(root *os.Root, limit int) ([]string, error) {
	dir, err := Open(root, ".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(limit)
	if err == io.EOF {
		err = nil
	}
	return names, err
}
