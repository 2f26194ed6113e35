package changes

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/spark-remote/spark-remote/internal/tree"
)

type kind uint8

const (
	absent kind = iota
	file
	folder
	link
	special // a device, socket or pipe
)

// An entry is what stands at one path. The zero value is nothing.
type entry struct {
	kind     kind
	mode     fs.FileMode
	size     int64 // of a file
	modified time.Time
	target   string // of a link
	sum      [sha256.Size]byte

	holdsSecret bool // of a file that was copied
}

func (e entry) executable() bool { return e.kind == file && e.mode&0o100 != 0 }

func (e entry) isLeaf() bool { return e.kind == file || e.kind == link }

func (e entry) setsID() bool { return e.kind == file && e.mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 }

func (e entry) same(other entry) bool {
	return e.kind == other.kind && e.size == other.size && e.sum == other.sum && e.target == other.target &&
		e.executable() == other.executable()
}

// fingerprint is equal for entries that are the same, in any process.
func (e entry) fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %t %x %q", e.kind, e.executable(), e.sum, e.target)))
}

// describe reads everything about a path but a file's contents.
func describe(root *os.Root, name string) (entry, error) {
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return entry{}, nil
	} else if err != nil {
		return entry{}, err
	}
	found := entry{kind: special, mode: info.Mode(), modified: info.ModTime()}
	switch info.Mode().Type() {
	case 0:
		found.kind, found.size = file, info.Size()
	case fs.ModeDir:
		found.kind = folder
	case fs.ModeSymlink:
		found.kind = link
		found.target, err = root.Readlink(name)
	}
	return found, err
}

// inspect is describe with the contents.
func inspect(root *os.Root, name string) (entry, error) {
	found, err := describe(root, name)
	if err == nil && found.kind == file {
		found.sum, err = digest(root, name)
	}
	return found, err
}

func createFile(root *os.Root, name string, mode fs.FileMode) (*os.File, error) {
	// O_NONBLOCK means nothing to a file, and saves Go four system calls.
	return root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, mode)
}

func digest(root *os.Root, name string) ([sha256.Size]byte, error) {
	source, err := tree.Open(root, name)
	if err != nil {
		return [sha256.Size]byte{}, err
	}
	defer source.Close()
	_, sum, err := copyAndHash(io.Discard, source)
	return sum, err
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// copyAndHash copies a file and returns the size and digest of what it copied.
func copyAndHash(to io.Writer, from io.Reader) (size int64, sum [sha256.Size]byte, err error) {
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	// Hiding the file's WriteTo keeps it from allocating a buffer of its own.
	size, err = io.CopyBuffer(io.MultiWriter(hash, to), struct{ io.Reader }{from}, buffer[:])
	hash.Sum(sum[:0])
	return size, sum, err
}

// copySparse is copyAndHash to a new file, in which blocks of zeros take no room.
func copySparse(to *os.File, from io.Reader) (size int64, sum [sha256.Size]byte, err error) {
	writer := &holeWriter{file: to}
	size, sum, err = copyAndHash(writer, from)
	if err == nil && writer.endsInHole {
		err = to.Truncate(size)
	}
	return size, sum, err
}

type holeWriter struct {
	file       *os.File
	endsInHole bool
}

func (w *holeWriter) Write(block []byte) (int, error) {
	w.endsInHole = block[0] == 0 && bytes.Count(block, []byte{0}) == len(block)
	if !w.endsInHole {
		return w.file.Write(block)
	}
	_, err := w.file.Seek(int64(len(block)), io.SeekCurrent)
	return len(block), err
}

// unlock undoes a command's chmod 000, in the copy only.
func unlock(root *os.Root, name string, found entry) error {
	switch {
	case found.kind == folder && found.mode&0o700 != 0o700:
		return root.Chmod(name, 0o700)
	case found.kind == file && found.mode&0o400 == 0:
		return root.Chmod(name, found.mode.Perm()|0o400)
	}
	return nil
}

// RemoveAll is os.RemoveAll for a tree in which a command may have locked folders.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if root, err := os.OpenRoot(dir); err == nil {
		unlockFolders(root)
	}
	return os.RemoveAll(dir)
}

func unlockFolders(root *os.Root) {
	defer root.Close()
	names, _ := tree.ReadNames(root, 0)
	for _, name := range names {
		if found, _ := describe(root, name); found.kind == folder && unlock(root, name, found) == nil {
			if below, err := root.OpenRoot(name); err == nil {
				unlockFolders(below)
			}
		}
	}
}
