// Package state keeps spark-remote's files: one home folder, written atomically
// under OS locks that are never held across the network.
package state

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// A Home is the folder of targets, pins, policy and state. Nothing is created
// in it until something is written.
type Home struct {
	Dir string // absolute
}

// Locate finds the home: dir, else $SPARK_REMOTE_HOME, else ~/.spark-remote.
func Locate(dir string) (Home, error) {
	for _, fallback := range []string{os.Getenv("SPARK_REMOTE_HOME"), "~/.spark-remote"} {
		if dir == "" {
			dir = fallback
		}
	}
	dir, err := textfile.ExpandHome(dir)
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if info, statErr := os.Stat(dir); err == nil && statErr == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	if err != nil {
		next := fault.OnClient("export SPARK_REMOTE_HOME=\"$PWD/spark-remote-home\"")
		return Home{}, fault.New(report.ConfigInvalid, next, "there is no home folder to use: %v", err)
	}
	return Home{Dir: dir}, nil
}

// Path joins names below the home.
func (h Home) Path(names ...string) string {
	return filepath.Join(h.Dir, filepath.Join(names...))
}

// StateDir makes sure that a folder below state/ exists, and returns its path.
// state/ itself is private, and ignores itself in git.
func (h Home) StateDir(names ...string) (string, error) {
	root := h.Path("state")
	dir := filepath.Join(root, filepath.Join(names...))
	err := os.MkdirAll(dir, 0o700)
	if info, statErr := os.Stat(root); err == nil && statErr == nil && info.Mode().Perm()&0o077 != 0 {
		err = os.Chmod(root, 0o700)
	}
	ignore := filepath.Join(root, ".gitignore")
	if info, statErr := os.Stat(ignore); err == nil && (statErr != nil || info.Size() == 0) {
		err = os.WriteFile(ignore, []byte("*\n"), 0o600)
	}
	return dir, Unavailable(dir, err)
}

// Lock takes the named lock, which is freed if this process dies. The name is a
// path below state/, without its .lock ending.
func (h Home) Lock(name string) (unlock func(), err error) {
	// Holders only write a few files, so a long wait means that one is stopped.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return h.AwaitLock(ctx, name, Exclusive)
}

// A LockKind says whether others may hold a lock at the same time.
type LockKind int

// The kinds of lock.
const (
	Exclusive LockKind = iota
	Shared
)

// AwaitLock is Lock for one that may be held for long. It waits until ctx ends.
func (h Home) AwaitLock(ctx context.Context, name string, kind LockKind) (unlock func(), err error) {
	dir, err := h.StateDir(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, filepath.Base(name)+".lock"))
	take := lock.TryLockContext
	if kind == Shared {
		take = lock.TryRLockContext
	}
	if _, err := take(ctx, 2*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fault.New(report.StateUnavailable, fault.OnClient("pgrep -fl spark-remote"),
			"another spark-remote has held %s for too long", lock.Path())
	} else if errors.Is(err, context.Canceled) {
		return nil, err
	} else if err != nil {
		return nil, Unavailable(lock.Path(), err)
	}
	return func() { lock.Close() }, nil
}

// Unavailable explains a failure to read or write one of our files. It passes
// nil on.
func Unavailable(path string, err error) error {
	if err == nil {
		return nil
	}
	next := fault.InspectFile(path, err)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault.New(report.StateUnavailable, next, "can't use %s: %w", fault.Tilde(path), err)
}

// NewID returns 128 random bits in hexadecimal.
func NewID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

type owner struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

// Owner returns this home's random id, with which sandboxes are tagged so that
// cleanup never touches someone else's.
func (h Home) Owner() (id string, err error) {
	err = Update(Record[owner]{Home: h, Name: "owner", Version: 1}, func(o *owner) error {
		if o.Version != 0 {
			id = o.ID
			return ErrUnchanged
		}
		id = NewID()
		*o = owner{Version: 1, ID: id}
		return nil
	})
	return id, err
}
