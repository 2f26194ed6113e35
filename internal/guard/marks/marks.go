// Package marks remembers which files came out of a sandbox. A mark lasts as long as its
// file does, also through an edit in place. Another file of the same name has none.
package marks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const (
	version  = 2
	lockName = "gate/untrusted/marks"
	// sweptWithEachAdd is how many other records Add looks at, so that they shrink without a cleanup too.
	sweptWithEachAdd = 8
)

// A record lists the marks of one folder. It is found by the folder's name, so a
// look-up costs the same however many runs there have been.
type record struct {
	Version int    `json:"version"`
	Folder  string `json:"folder"`
	// Entries are version 1's marks: sorted, relative names in lower case.
	Entries []string `json:"entries,omitempty"`
	Files   []mark   `json:"files,omitempty"`
}

func directory(home state.Home) string { return home.Path("state", "gate", "untrusted") }

func recordPath(home state.Home, folder string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(folder)))
	return filepath.Join(directory(home), hex.EncodeToString(sum[:16])+".json")
}

func read(file string) (record, error) {
	var r record
	if err := state.ReadRecord(file, version, &r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	return r, nil
}

func write(file string, r record) error {
	if len(r.Entries)+len(r.Files) == 0 {
		return state.RemoveFile(file)
	}
	r.Version = version
	return state.WriteRecord(file, r)
}

// Add marks files in a folder, whose path must have no link in it. Call it before they
// land, so that none is ever there without a mark, and again once they have.
func Add(home state.Home, folder string, files []report.Artifact) error {
	if len(files) == 0 {
		return nil
	}
	unlock, err := home.Lock(lockName)
	if err != nil {
		return err
	}
	defer unlock()
	folder = filepath.ToSlash(folder)
	r, err := read(recordPath(home, folder))
	if err != nil {
		return err
	}
	r.Folder = folder
	type identity struct{ path, sum string }
	added := map[identity]bool{}
	var fresh []mark
	for _, file := range files {
		m := newMark(path.Join(folder, file.Path), file)
		added[identity{m.Path, m.SHA256}] = true
		fresh = append(fresh, m)
	}
	r.dropLapsed()
	r.Files = slices.DeleteFunc(r.Files, func(m mark) bool { return added[identity{m.Path, m.SHA256}] })
	r.Files = append(r.Files, fresh...)
	if err := write(recordPath(home, folder), r); err != nil {
		return err
	}
	sweep(home, sweptWithEachAdd)
	return nil
}

// Sweep forgets the marks whose files are gone.
func Sweep(home state.Home) error {
	if _, err := os.Stat(directory(home)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	unlock, err := home.Lock(lockName)
	if err != nil {
		return err
	}
	defer unlock()
	return sweep(home, math.MaxInt)
}

// sweep looks at no more than limit records, chosen at random.
func sweep(home state.Home, limit int) error {
	entries, err := os.ReadDir(directory(home))
	if err != nil {
		return state.Unavailable(directory(home), err)
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) != ".json" })
	rand.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	var first error
	for _, entry := range entries[:min(limit, len(entries))] {
		file := filepath.Join(directory(home), entry.Name())
		r, err := read(file)
		if err == nil && r.dropLapsed() {
			err = write(file, r)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (r *record) dropLapsed() (dropped bool) {
	before := len(r.Entries) + len(r.Files)
	r.Entries = slices.DeleteFunc(r.Entries, func(name string) bool { return !existsInAnyCase(r.Folder, name) })
	r.Files = slices.DeleteFunc(r.Files, func(m mark) bool { return time.Now().After(m.Kept) && !m.covers(m.Path) })
	return len(r.Entries)+len(r.Files) < before
}

// existsInAnyCase is true where it can't tell.
func existsInAnyCase(folder, name string) bool {
	if _, err := os.Lstat(path.Join(folder, name)); !isGone(err) {
		return true
	}
	first, rest, _ := strings.Cut(name, "/")
	entries, err := os.ReadDir(folder)
	if err != nil {
		return !isGone(err)
	}
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if strings.ToLower(entry.Name()) != first {
			return false
		}
		return rest == "" || existsInAnyCase(path.Join(folder, entry.Name()), rest)
	})
}

// A Reader reads each record once.
type Reader struct {
	home    state.Home
	records map[string]record // by folder
}

// NewReader reads nothing yet.
func NewReader(home state.Home) *Reader { return &Reader{home: home, records: map[string]record{}} }

// IsMarked takes an absolute path with forward slashes and no link in it.
func (r *Reader) IsMarked(name string) (bool, error) {
	for folder := path.Dir(name); folder != path.Dir(folder); folder = path.Dir(folder) {
		found, isRead := r.records[folder]
		if !isRead {
			var err error
			if found, err = read(recordPath(r.home, folder)); err != nil {
				return false, err
			}
			r.records[folder] = found
		}
		_, isListed := slices.BinarySearch(found.Entries, strings.ToLower(name[len(folder)+1:]))
		coversName := func(m mark) bool { return strings.EqualFold(m.Path, name) && m.covers(name) }
		if isListed || slices.ContainsFunc(found.Files, coversName) {
			return true, nil
		}
	}
	return false, nil
}

// IsUnedited reports whether a file is an artifact that still has the contents which were pulled.
func (r *Reader) IsUnedited(name string) bool {
	if marked, _ := r.IsMarked(name); !marked {
		return false
	}
	for _, found := range r.records {
		for _, m := range found.Files {
			if m.Path != name || !m.Kept.IsZero() { // a copy was not pulled
				continue
			}
			if same, _ := m.hasContents(name); same {
				return true
			}
		}
	}
	return false
}
