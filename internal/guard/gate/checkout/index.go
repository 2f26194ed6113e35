package checkout

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path"
	"strings"
	"time"
)

// This file reads git's index, as gitformat-index(5) describes it. The index has each file's size and times, so a file
// that nobody has touched need not be read. Git's own commands for that may start a filter.

// A stamp is what the index keeps of a file's status, in 32 bits each.
type stamp struct{ changedSec, changedNano, modifiedSec, modifiedNano, inode, size uint32 }

// Touched is Tracked, but it may leave out files that are as git last saw them.
func (c *Checkout) Touched(dir, pathspec string) ([]string, error) {
	isEverything := pathspec == ":/" || (dir == c.Top && path.Clean(pathspec) == ".")
	if isEverything {
		if names, ok := c.touchedByIndex(); ok {
			return names, nil
		}
	}
	return c.Tracked(dir, pathspec)
}

func (c *Checkout) touchedByIndex() (names []string, ok bool) {
	out, err := c.git(c.Top, "rev-parse", "--show-object-format", "--git-path", "index").Output()
	format, indexPath, _ := strings.Cut(strings.TrimSuffix(string(out), "\n"), "\n")
	idSize := map[string]int{"sha1": 20, "sha256": 32}[format]
	if err != nil || idSize == 0 {
		return nil, false
	}
	index, written, err := readIndex(indexPath)
	if err != nil {
		return nil, false
	}
	files := stamper{top: c.Top}
	defer files.close()
	ok = eachEntry(index, idSize, func(name string, kept stamp) bool {
		// An edit in the instant of the index's writing keeps the stamp. Git marks such an entry with a size of 0.
		isRacy := kept.size == 0 || !time.Unix(int64(kept.modifiedSec), int64(kept.modifiedNano)).Before(written)
		if isRacy || files.stamp(name) != kept {
			names = append(names, c.Top+"/"+name)
		}
		return c.ctx.Err() == nil
	})
	return names, ok
}

func readIndex(name string) (index []byte, written time.Time, err error) {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxCompared {
		return nil, written, errUnreadable
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, written, err
	}
	defer file.Close()
	index = make([]byte, info.Size())
	_, err = io.ReadFull(file, index)
	return index, info.ModTime(), err
}

// eachEntry reports whether it has visited every file. It has not if the index is damaged, split or sparse.
func eachEntry(index []byte, idSize int, visit func(name string, kept stamp) (goOn bool)) bool {
	const headerSize, statusSize, hasMoreFlags = 12, 40, 0x40
	word := func(at int) uint32 { return binary.BigEndian.Uint32(index[at:]) }
	if len(index) < headerSize || string(index[:4]) != "DIRC" || word(4) < 2 || word(4) > 4 {
		return false
	}
	sharesPrefixes, count := word(4) == 4, word(8)
	index = index[headerSize:]
	name := ""
	for range count {
		start := statusSize + idSize + 2
		if len(index) < start+4 {
			return false
		}
		if index[start-2]&hasMoreFlags != 0 {
			start += 2
		}
		prefix := ""
		if sharesPrefixes {
			dropped, length := offsetNumber(index[start:])
			if dropped > len(name) {
				return false
			}
			prefix, start = name[:len(name)-dropped], start+length
		}
		length := bytes.IndexByte(index[start:], 0)
		end := start + length + 1
		if !sharesPrefixes {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(index) {
			return false
		}
		name = prefix + string(index[start:start+length])
		if !visit(name, stamp{word(0), word(4), word(8), word(12), word(20), word(36)}) {
			return false
		}
		index = index[end:]
	}
	// An extension that must be understood has a name in lower case.
	for len(index) >= 8+idSize && index[0] >= 'A' && index[0] <= 'Z' && uint64(word(4)) <= uint64(len(index)-8) {
		index = index[8+int(word(4)):]
	}
	return len(index) == idSize
}

// offsetNumber reads git's number of one or two bytes. That is enough for any path.
func offsetNumber(data []byte) (number, length int) {
	if data[0] < 0x80 {
		return int(data[0]), 1
	}
	return (int(data[0]&0x7f)+1)<<7 | int(data[1]), 2
}
