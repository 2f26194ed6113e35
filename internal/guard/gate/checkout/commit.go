package checkout

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// This file reads the last commit, one folder at a time, so that the size of the rest does not matter.

// maxCompared is the size of the largest file that is compared with its commit.
const maxCompared = 64 << 20

var errUnreadable = errors.New("git can't read the last commit")

// An entry is a file or a folder of a commit.
type entry struct {
	id       string
	isFolder bool
}

// A place is a folder of a commit.
type place struct{ revision, folder string }

// Children lists the names that the last commit has in a folder.
func (c *Checkout) Children(folder string) ([]string, error) {
	entries, err := c.folder("HEAD", folder)
	return slices.Collect(maps.Keys(entries)), err
}

// Has reports whether the last commit has anything of this name.
func (c *Checkout) Has(name string) bool {
	entries, _ := c.folder("HEAD", path.Dir(name))
	return entries[path.Base(name)].id != ""
}

// Restores reports whether the last commit holds a plain file's present contents, but for their line endings.
func (c *Checkout) Restores(name string) bool { return c.holds("HEAD", name) }

func (c *Checkout) holds(revision, name string) bool {
	entries, _ := c.folder(revision, path.Dir(name))
	id := entries[path.Base(name)].id
	if info, err := os.Lstat(name); id == "" || err != nil || !info.Mode().IsRegular() || info.Size() > maxCompared {
		return false
	}
	contents, err := os.ReadFile(name)
	if err != nil {
		return false
	}
	return isBlob(id, contents) || isBlob(id, bytes.ReplaceAll(contents, []byte("\r\n"), []byte("\n")))
}

func isBlob(id string, contents []byte) bool {
	hash := sha1.New()
	if len(id) == hex.EncodedLen(sha256.Size) {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", len(contents))
	hash.Write(contents)
	return hex.EncodeToString(hash.Sum(nil)) == id
}

// folder returns no entries for a folder that the commit lacks.
func (c *Checkout) folder(revision, name string) (map[string]entry, error) {
	if entries, isRead := c.folders[place{revision, name}]; isRead {
		return entries, nil
	}
	object := revision + "^{tree}"
	if name != c.Top {
		if !strings.HasPrefix(name, c.Top+"/") {
			return nil, errUnreadable
		}
		above, err := c.folder(revision, path.Dir(name))
		found := above[path.Base(name)]
		if !found.isFolder {
			return nil, err
		}
		object = found.id
	}
	entries, err := c.readTree(object)
	if err == nil {
		c.folders[place{revision, name}] = entries
	}
	return entries, err
}

func (c *Checkout) startReader() (err error) {
	reader := c.git(c.Top, "cat-file", "--batch")
	if c.requests, err = reader.StdinPipe(); err != nil {
		return err
	}
	answers, err := reader.StdoutPipe()
	if err != nil {
		return err
	}
	if err := reader.Start(); err != nil {
		return err
	}
	c.reader, c.answers = reader, bufio.NewReader(answers)
	return nil
}

func (c *Checkout) readTree(object string) (map[string]entry, error) {
	if c.reader == nil {
		if err := c.startReader(); err != nil {
			return nil, err
		}
	}
	fmt.Fprintln(c.requests, object)
	header, _ := c.answers.ReadString('\n')
	var id string
	var size int
	if _, err := fmt.Sscanf(header, "%s tree %d", &id, &size); err != nil || size > maxCompared {
		return nil, errUnreadable
	}
	tree := make([]byte, size+len("\n"))
	if _, err := io.ReadFull(c.answers, tree); err != nil {
		return nil, err
	}
	return parseTree(string(tree[:size]), hex.DecodedLen(len(id)))
}

// parseTree reads entries of the form "MODE NAME\0ID".
func parseTree(tree string, idSize int) (map[string]entry, error) {
	entries := map[string]entry{}
	for tree != "" {
		head, rest, _ := strings.Cut(tree, "\x00")
		mode, name, _ := strings.Cut(head, " ")
		if len(rest) < idSize {
			return nil, errUnreadable
		}
		entries[name] = entry{id: hex.EncodeToString([]byte(rest[:idSize])), isFolder: mode == "40000"}
		tree = rest[idSize:]
	}
	return entries, nil
}
