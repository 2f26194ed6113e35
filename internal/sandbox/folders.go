//go:build unix

package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

const (
	// EntryCost is the least that a file counts for. Even an empty one takes an inode.
	EntryCost = 4 << 10
	// diskReserve is the free space at which a command that has taken its
	// allowance is ended, even if its files can't be found.
	diskReserve = 256 << 20
	diskTick    = 50 * time.Millisecond
)

// writableFolders are the folders of this machine that a sandbox may write. The
// disk has no quota, so we watch their growth.
type writableFolders struct {
	paths       []string
	changeOwner bool // the caller is root, and the sandbox's account is not
	allowance   int64
	atStart     int64 // bytes in the folders
	freeAtStart int64
}

// handOver measures the folders, and gives them to the sandbox's account if changeOwner is set.
func handOver(paths []string, allowance int64, changeOwner bool) (*writableFolders, error) {
	w := &writableFolders{paths: paths, allowance: allowance, changeOwner: changeOwner}
	w.freeAtStart = w.free()
	var err error
	w.atStart, err = w.measure(func(dir int, name string, _ *unix.Stat_t) error {
		if !changeOwner {
			return nil
		}
		return unix.Fchownat(dir, name, Nobody, Nobody, unix.AT_SYMLINK_NOFOLLOW)
	})
	if err != nil {
		w.takeBack()
	}
	return w, err
}

// takeBack makes all that the command left ours to read and remove.
func (w *writableFolders) takeBack() (overfull bool, err error) {
	uid, gid := os.Geteuid(), os.Getegid()
	size, err := w.measure(func(dir int, name string, stat *unix.Stat_t) error {
		mode := uint32(stat.Mode)
		kind, have := mode&unix.S_IFMT, mode&0o7777
		want := have
		switch kind {
		case unix.S_IFDIR:
			want |= 0o700
		case unix.S_IFREG:
			want = have&^(unix.S_ISUID|unix.S_ISGID) | 0o400
		}
		if want != have {
			if err := unix.Fchmodat(dir, name, want, 0); err != nil {
				return err
			}
		}
		if !w.changeOwner {
			return nil
		}
		return unix.Fchownat(dir, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
	})
	return size-w.atStart > w.allowance, err
}

// watch counts the files when free space falls fast, and otherwise spends at
// most a tenth of its time on that.
func (w *writableFolders) watch(ctx context.Context) string {
	due, freeAtCount := time.Now().Add(4*diskTick), w.freeAtStart
	for len(w.paths) > 0 && Sleep(ctx, diskTick) {
		free := w.free()
		diskLostAllowance := w.freeAtStart-free > w.allowance
		if diskLostAllowance && free < diskReserve {
			return lane.CauseDisk
		}
		began := time.Now()
		if began.Before(due) && freeAtCount-free < max(w.allowance/4, 16<<20) {
			continue
		}
		size, err := w.measure(func(int, string, *unix.Stat_t) error { return ctx.Err() })
		// What can't be counted is taken to hold all that the disk has lost.
		overfull := size-w.atStart > w.allowance || (err != nil && diskLostAllowance)
		if overfull && ctx.Err() == nil {
			return lane.CauseDisk
		}
		due, freeAtCount = time.Now().Add(max(4*diskTick, 10*time.Since(began))), free
	}
	return ""
}

func (w *writableFolders) free() int64 {
	var disk unix.Statfs_t
	if len(w.paths) == 0 || unix.Statfs(w.paths[0], &disk) != nil {
		return 1 << 62
	}
	return int64(disk.Bavail) * int64(disk.Bsize)
}

func (w *writableFolders) diskIsFull() bool { return w.free() < 1<<20 }

// A visitor sees each entry before it is entered.
type visitor func(dir int, name string, stat *unix.Stat_t) error

// measure goes on past an entry that it can't read, and returns the first such error.
func (w *writableFolders) measure(visit visitor) (total int64, first error) {
	for _, folder := range w.paths {
		size, err := walk(unix.AT_FDCWD, folder, visit)
		total += size
		if first == nil {
			first = state.Unavailable(folder, err)
		}
	}
	return total, first
}

// walk goes by descriptors and follows no link, since the command may be
// rearranging the tree meanwhile. A sparse file counts at its full length.
func walk(dir int, name string, visit visitor) (int64, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return 0, err
	}
	total := min(max(stat.Size, stat.Blocks*512, EntryCost), 1<<44)
	if err := visit(dir, name, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return total, err
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return total, err
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	var first error
	for {
		names, err := folder.Readdirnames(512)
		for _, child := range names {
			size, err := walk(fd, child, visit)
			total += size
			if first == nil && !errors.Is(err, fs.ErrNotExist) {
				first = err
			}
		}
		if err == io.EOF || (err != nil && first != nil) {
			return total, first
		} else if err != nil {
			return total, err
		}
	}
}
