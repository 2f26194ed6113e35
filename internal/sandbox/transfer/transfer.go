// Package transfer carries a folder to a sandbox that shares none with this machine, and back.
package transfer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

// caps bound a folder that travels. The command may have been root in its sandbox, so an
// archive from there is its work, whatever program should have written it.
// Unpacking only keeps that inside a private folder: whether a link or an
// executable may go further is not the lane's to say.
type caps struct {
	bytes   units.Size
	entries int
}

// FolderCaps hold for every lane.
var FolderCaps = caps{bytes: 1 << 30, entries: 250_000}

func (c caps) check(bytes int64, entries int) error {
	switch {
	case bytes > int64(c.bytes):
		return refused("it holds more than %v", c.bytes)
	case entries > c.entries:
		return refused("it holds more than %d entries", c.entries)
	}
	return nil
}

// CheckFolder refuses to send what could never come back.
func (c caps) CheckFolder(folder string) error {
	bytes, entries := int64(0), 0
	return tree.Walk(context.Background(), folder, func(entry tree.Entry) error {
		entries++
		bytes += entry.FileSize()
		return c.check(bytes, entries)
	})
}

const (
	maxName  = 4096
	maxDepth = 128
	// What an entry may add to an archive in headers and padding.
	entryOverhead = 4 << 10
)

// A Refusal says why a folder can't travel.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refused(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Pack writes a folder as an archive that says nothing of this machine's
// accounts. It follows no link.
func Pack(to io.Writer, folder string) error {
	archive := tree.NewArchive(to)
	err := tree.Walk(context.Background(), folder, func(entry tree.Entry) error {
		place := filepath.Join(folder, entry.Name)
		entry.Name = "./" + entry.Name
		if entry.FileSize() == 0 {
			return archive.Add(entry, strings.NewReader(""))
		}
		file, err := os.Open(place)
		if err != nil {
			return err
		}
		defer file.Close()
		return archive.Add(entry, file)
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// ReplaceContents unpacks beside what a private folder holds, and removes that
// only once the whole archive has been read and found good.
func ReplaceContents(folder string, archive io.Reader, caps caps) error {
	old, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	stage, err := os.MkdirTemp(folder, ".fetched-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := unpack(stage, archive, caps); err != nil {
		return err
	}
	fresh, err := os.ReadDir(stage)
	if err != nil {
		return err
	}
	for _, entry := range old {
		if err := os.RemoveAll(filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	for _, entry := range fresh {
		if err := os.Rename(filepath.Join(stage, entry.Name()), filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// An unpacker makes each entry afresh, in a folder that the archive itself made.
// So nothing is overwritten, and no name leads through a link.
type unpacker struct {
	root  *os.Root
	caps  caps
	bytes int64
	kinds map[string]byte
}

func unpack(folder string, from io.Reader, caps caps) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, caps: caps, kinds: map[string]byte{}}
	stream := &io.LimitedReader{R: from, N: int64(caps.bytes) + int64(caps.entries+4)*entryOverhead}
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if err == nil {
			if err = u.take(header, archive); err == nil {
				continue
			}
		} else if err == io.EOF {
			// The stream's own end says whether its source ended well.
			_, err = io.Copy(io.Discard, stream)
		}
		switch {
		case stream.N == 0:
			return refused("it holds more than %v", caps.bytes)
		case err == nil && len(u.kinds) == 0:
			return refused("the archive is empty")
		case err == nil, is[Refusal](err), is[*report.Error](err), is[*fs.PathError](err), is[*os.LinkError](err):
			return err
		}
		return refused("the archive is damaged: %v", err)
	}
}

func (u *unpacker) take(header *tar.Header, content io.Reader) error {
	name, kind := path.Clean(header.Name), header.Typeflag
	if kind == tar.TypeGNUSparse {
		kind = tar.TypeReg
	}
	switch {
	case !isLocal(header.Name):
		return refused("%.200q is not a name inside it", header.Name)
	case u.kinds[name] != 0:
		return refused("%.200q comes twice", name)
	case name == "." && kind == tar.TypeDir:
		u.kinds[name] = kind
		return nil
	case u.kinds[path.Dir(name)] != tar.TypeDir:
		return refused("%.200q is not in a folder of the archive", name)
	}
	original := path.Clean(header.Linkname)
	if kind == tar.TypeLink && isSpecial(u.kinds[original]) {
		kind = tar.TypeFifo
	}
	size := header.Size
	if kind == tar.TypeLink {
		info, err := u.root.Lstat(original)
		if err != nil || u.kinds[original] != tar.TypeReg {
			return refused("%.200q is a link to no file of the archive", name)
		}
		size = info.Size() // whoever reads the folder reads it again
	}
	// A size near the largest number must not wrap the sum around.
	u.bytes += min(max(size, 0), int64(u.caps.bytes)+1)
	err := u.caps.check(u.bytes, len(u.kinds))
	switch {
	case err != nil:
	case kind == tar.TypeDir:
		err = u.root.Mkdir(name, 0o755)
	case kind == tar.TypeReg:
		err = u.write(name, header.Mode, content)
	case kind == tar.TypeSymlink:
		err = u.root.Symlink(header.Linkname, name)
	case kind == tar.TypeLink:
		err = u.root.Link(original, name)
	case isSpecial(kind):
		err = makePipe(filepath.Join(u.root.Name(), name))
	default:
		err = refused("%.200q is no kind of file that we know", name)
	}
	if errors.Is(err, fs.ErrExist) {
		return refused("this machine can't tell %.200q from another name", name)
	}
	u.kinds[name] = kind
	return err
}

// isSpecial is true for a pipe and for a device. Both come back as a pipe, which holds nothing and leads nowhere.
// If they were dropped, one that had replaced a file would read as a deletion.
func isSpecial(kind byte) bool {
	return kind == tar.TypeFifo || kind == tar.TypeChar || kind == tar.TypeBlock
}

func isLocal(name string) bool {
	parts := strings.Split(name, "/")
	// Where the separator is a backslash, one inside a part would start a new part.
	hidesSeparator := filepath.Separator != '/' && strings.ContainsRune(name, filepath.Separator)
	fits := len(name) <= maxName && len(parts) <= maxDepth
	return fits && !slices.Contains(parts, "..") && !hidesSeparator && filepath.IsLocal(name)
}

func (u *unpacker) write(name string, mode int64, content io.Reader) error {
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|fs.FileMode(mode&0o755))
	if err != nil {
		return err
	}
	// Without the wrapper, a failure to read would come back as one to write.
	_, err = io.Copy(struct{ io.Writer }{file}, content)
	return errors.Join(err, file.Close())
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
