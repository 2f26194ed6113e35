package changes

import (
	"io"
	"io/fs"
	"os"
)

// A destination takes the entries of one folder that is being read.
type destination interface {
	// file returns the entry with the size and the sum of what was read.
	file(name string, contents io.Reader, found entry) (entry, error)
	link(name, target string) error
	folder(name string, mode fs.FileMode) (destination, error)
	close()
}

// noCopy only hashes.
type noCopy struct{}

func (noCopy) file(_ string, contents io.Reader, found entry) (_ entry, err error) {
	found.size, found.sum, err = copyAndHash(io.Discard, contents)
	return found, err
}

func (noCopy) link(string, string) error                       { return nil }
func (noCopy) folder(string, fs.FileMode) (destination, error) { return noCopy{}, nil }
func (noCopy) close()                                          {}

type folderCopy struct{ root *os.Root }

func (f folderCopy) file(name string, contents io.Reader, found entry) (entry, error) {
	dest, err := createFile(f.root, name, 0o600)
	if err != nil {
		return entry{}, err
	}
	defer dest.Close()
	if found.size, found.sum, err = copySparse(dest, contents); err != nil {
		return entry{}, err
	}
	if err := dest.Chmod(found.mode.Perm() | 0o400); err != nil {
		return entry{}, err
	}
	if err := dest.Close(); err != nil {
		return entry{}, err
	}
	// Build tools decide by these times what is out of date.
	return found, f.root.Chtimes(name, found.modified, found.modified)
}

func (f folderCopy) link(name, target string) error { return f.root.Symlink(target, name) }

func (f folderCopy) folder(name string, mode fs.FileMode) (destination, error) {
	if err := f.root.Mkdir(name, mode.Perm()|0o700); err != nil {
		return nil, err
	}
	below, err := f.root.OpenRoot(name)
	return folderCopy{below}, err
}

func (f folderCopy) close() { f.root.Close() }
