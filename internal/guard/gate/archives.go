package gate

import (
	"archive/tar"
	"archive/zip"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
)

// This file finds the files that unpacking an archive would overwrite.

// ofUnpacking takes an archive that can't be listed to overwrite all of the folder.
func (c lossCheck) ofUnpacking(loss programs.Loss) cause {
	folders, allFolders := c.matches(loss.Path)
	archives, allArchives := []string{""}, true
	if loss.From.Bounded() {
		archives, allArchives = c.matches(loss.From)
	}
	if !allFolders || !allArchives {
		return isTooMany
	}
	return firstCause(folders, func(folder string) cause {
		folder, _ = c.scope.resolve(folder)
		return firstCause(archives, func(archive string) cause {
			if !isDir(folder) || (archive != "" && !exists(archive)) {
				return ""
			}
			members, err := c.members(archive)
			if err != nil && c.ofRemoving(folder, true) != "" {
				return isUnlisted
			}
			return firstCause(members, func(member string) cause {
				elements := strings.FieldsFunc(member, func(r rune) bool { return r == '/' })
				landing := path.Join(folder, path.Join(elements[min(loss.Strip, len(elements)):]...))
				if loss.Flattens {
					landing = path.Join(folder, path.Base(member))
				}
				return c.ofRemoving(c.locate(landing), false)
			})
		})
	})
}

// members lists a zip file, or a tar file that is plain or compressed with gzip or bzip2.
func (d *disk) members(archive string) (names []string, err error) {
	if info, err := os.Stat(archive); err != nil || !info.Mode().IsRegular() {
		return nil, os.ErrInvalid
	}
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stop := context.AfterFunc(d.ctx, func() { file.Close() })
	defer stop()
	var magic [2]byte
	file.ReadAt(magic[:], 0)
	var stream io.Reader = file
	switch string(magic[:]) {
	case "PK":
		return zipMembers(file)
	case "BZ":
		stream = bzip2.NewReader(file)
	case "\x1f\x8b":
		if stream, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if err == io.EOF {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		names = append(names, header.Name)
	}
}

func zipMembers(file *os.File) (names []string, err error) {
	size, _ := file.Seek(0, io.SeekEnd)
	entries, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries.File {
		names = append(names, entry.Name)
	}
	return names, nil
}
