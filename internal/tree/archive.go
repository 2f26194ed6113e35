package tree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// ErrChanged is a file whose size is no longer that of its Entry.
var ErrChanged = errors.New("a file changed while it was read")

// An Archive writes a tar file that says nothing of this machine's accounts. The same entries give the same bytes.
type Archive struct {
	// Owner, if set, is the name of every entry's user and group.
	Owner string

	writer *tar.Writer
	buffer []byte
}

// NewArchive starts an archive, which Close ends.
func NewArchive(to io.Writer) *Archive {
	return &Archive{writer: tar.NewWriter(to), buffer: make([]byte, 128<<10)}
}

// Add writes a folder, a link or a file. Only a file needs contents.
func (a *Archive) Add(entry Entry, contents io.Reader) error {
	header := &tar.Header{
		Format: tar.FormatGNU, // It carries any name, and every tar reads it.
		Name:   entry.Name, Linkname: entry.Link, Size: entry.FileSize(),
		Mode: int64(entry.Mode.Perm()), ModTime: entry.Modified, Uname: a.Owner, Gname: a.Owner,
	}
	switch {
	case entry.Mode.IsDir():
		header.Typeflag = tar.TypeDir
	case entry.Mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
	case entry.Mode.IsRegular():
		header.Typeflag = tar.TypeReg
	default:
		return fmt.Errorf("%q is a device, a pipe or a socket", entry.Name)
	}
	if err := a.writer.WriteHeader(header); err != nil || !entry.Mode.IsRegular() {
		return err
	}
	copied, err := io.CopyBuffer(a.writer, io.LimitReader(contents, entry.Size+1), a.buffer)
	if errors.Is(err, tar.ErrWriteTooLong) || (err == nil && copied != entry.Size) {
		return ErrChanged
	}
	return err
}

// Close writes the end of the archive.
func (a *Archive) Close() error { return a.writer.Close() }
