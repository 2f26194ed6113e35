package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/tree"
)

// All of this writes to memory, under names of our own, so nothing can fail but by a bug.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (f file) mode() fs.FileMode {
	if f.program {
		return 0o755
	}
	return 0o644
}

// tarball gives every member to root, and puts each folder before what it holds.
func tarball(files []file, date time.Time) []byte {
	var plain bytes.Buffer
	archive, made := tree.NewArchive(&plain), map[string]bool{}
	archive.Owner = "root"
	for _, f := range files {
		folder := ""
		for part := range strings.SplitAfterSeq(f.path, "/") {
			if folder += part; folder != f.path && !made[folder] {
				made[folder] = true
				must(archive.Add(tree.Entry{Name: folder, Mode: fs.ModeDir | 0o755, Modified: date}, nil))
			}
		}
		entry := tree.Entry{Name: f.path, Mode: f.mode(), Size: int64(len(f.data)), Modified: date}
		must(archive.Add(entry, bytes.NewReader(f.data)))
	}
	must(archive.Close())
	return gzipped(plain.Bytes())
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	packer.Write(data)
	must(packer.Close())
	return packed.Bytes()
}

func zipped(files []file, date time.Time) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.path, Method: zip.Deflate, Modified: date}
		header.SetMode(f.mode())
		member, err := archive.CreateHeader(header)
		must(err)
		member.Write(f.data)
	}
	must(archive.Close())
	return packed.Bytes()
}
