package modallane

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// rules say what may come back from a sandbox. The command was root there, so
// the archive is its work, whatever program should have written it.
type rules struct {
	what    string
	bytes   targets.Size
	entries int
	// A workspace keeps links and executables, or they would read as changed.
	// Whether they may be applied is not the lane's to say.
	asItIs bool
}

var (
	workspaceRules = rules{what: "the workspace", bytes: 1 << 30, entries: 250_000, asItIs: true}
	artifactRules  = rules{what: "$OUT", bytes: 1 << 30, entries: 10_000}
)

const (
	maxName  = 4096
	maxDepth = 128
	// What an entry may add to an archive in headers and padding.
	entryOverhead = 4 << 10
)

// A refusal says how an archive broke the rules.
type refusal string

func (r refusal) Error() string { return string(r) }

func refused(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// pack writes a folder as an archive that says nothing of this machine's
// accounts. It follows no link.
func pack(to io.Writer, folder string) error {
	archive := tar.NewWriter(to)
	err := filepath.Walk(folder, func(place string, info fs.FileInfo, err error) error {
		if err != nil || place == folder {
			return err
		}
		name, _ := filepath.Rel(folder, place)
		// The GNU format carries any name, and every tar reads it.
		header := &tar.Header{Format: tar.FormatGNU, Name: "./" + filepath.ToSlash(name), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
		case info.Mode().IsRegular():
			header.Typeflag, header.Size = tar.TypeReg, info.Size()
		default:
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = os.Readlink(place); err != nil {
				return err
			}
		}
		if err := archive.WriteHeader(header); err != nil || header.Size == 0 {
			return err
		}
		file, err := os.Open(place)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(archive, file)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// replaceContents unpacks beside what a private folder holds, and removes that
// only once the whole archive has been read and found good.
func replaceContents(folder string, archive io.Reader, rules rules) error {
	old, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	stage, err := os.MkdirTemp(folder, ".fetched-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := unpack(stage, archive, rules); err != nil {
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
	rules rules
	room  int64
	kinds map[string]byte
}

func unpack(folder string, from io.Reader, rules rules) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, rules: rules, room: int64(rules.bytes), kinds: map[string]byte{}}
	stream := &io.LimitedReader{R: from, N: int64(rules.bytes) + int64(rules.entries+4)*entryOverhead}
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
			return u.tooLarge()
		case err == nil && len(u.kinds) == 0:
			return refused("the archive is empty")
		case err == nil, is[refusal](err), is[*report.Error](err), is[*fs.PathError](err), is[*os.LinkError](err):
			return err
		}
		return refused("the archive is damaged: %v", err)
	}
}

func (u *unpacker) tooLarge() error { return refused("it holds more than %v", u.rules.bytes) }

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
	case len(u.kinds) > u.rules.entries:
		return refused("it holds more than %d entries", u.rules.entries)
	case name == "." && kind == tar.TypeDir:
		u.kinds[name] = kind
		return nil
	case u.kinds[path.Dir(name)] != tar.TypeDir:
		return refused("%.200q is not in a folder of the archive", name)
	}
	var err error
	switch {
	case kind == tar.TypeDir:
		err = u.root.Mkdir(name, 0o755)
	case kind == tar.TypeReg:
		err = u.write(name, header.Mode, header.Size, content)
	case kind == tar.TypeSymlink && u.rules.asItIs:
		err = u.root.Symlink(header.Linkname, name)
	case kind == tar.TypeLink && u.rules.asItIs && u.kinds[path.Clean(header.Linkname)] == tar.TypeReg:
		err = u.duplicate(path.Clean(header.Linkname), name, header.Mode)
	default:
		return refused("%.200q is a link, device or pipe", name)
	}
	if errors.Is(err, fs.ErrExist) {
		return refused("this machine can't tell %.200q from another name", name)
	}
	u.kinds[name] = kind
	return err
}

func isLocal(name string) bool {
	parts := strings.Split(name, "/")
	// Where the separator is a backslash, one inside a part would start a new part.
	hidesSeparator := filepath.Separator != '/' && strings.ContainsRune(name, filepath.Separator)
	return len(name) <= maxName && len(parts) <= maxDepth && !slices.Contains(parts, "..") && !hidesSeparator && filepath.IsLocal(name)
}

func (u *unpacker) write(name string, mode, size int64, content io.Reader) error {
	if u.room -= size; u.room < 0 {
		return u.tooLarge()
	}
	perm := fs.FileMode(0o600)
	if u.rules.asItIs {
		perm |= fs.FileMode(mode & 0o755)
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	// Without the wrapper, a failure to read would come back as one to write.
	_, err = io.Copy(struct{ io.Writer }{file}, content)
	return errors.Join(err, file.Close())
}

// duplicate turns a hard link into a file of its own.
func (u *unpacker) duplicate(original, name string, mode int64) error {
	file, err := u.root.Open(original)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return u.write(name, mode, info.Size(), file)
}
