package marks

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/djherbis/times"

	"github.com/spark-remote/spark-remote/report"
)

// landingTime is how long a mark waits for its file to appear.
const landingTime = time.Hour

// A mark knows one file by its contents, and by when it was created.
type mark struct {
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	// Born is zero where the file system keeps no such time.
	Born time.Time `json:"born,omitzero"`
	// Due is set while the file is still to land.
	Due time.Time `json:"due,omitzero"`
	// Kept is set for a copy that may never be made. Until then the mark stays, but it covers only its contents.
	Kept time.Time `json:"kept,omitzero"`
}

func newMark(path string, file report.Artifact) mark {
	m := mark{Path: path, Bytes: file.Bytes, SHA256: file.SHA256}
	if same, _ := m.hasContents(path); same {
		m.Born = birthTime(path)
	} else {
		m.Due = time.Now().Add(landingTime).UTC()
	}
	return m
}

// covers reports whether the file at a path is the marked one. It is true where it can't tell.
func (m mark) covers(path string) bool {
	if !m.Born.IsZero() && m.Born.Equal(birthTime(path)) {
		return true
	}
	same, err := m.hasContents(path)
	unreadable := err != nil && !isGone(err)
	return same || unreadable || time.Now().Before(m.Due)
}

func (m mark) hasContents(path string) (bool, error) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != m.Bytes {
		return false, err
	}
	sum, err := digest(path)
	return sum == m.SHA256, err
}

func digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func birthTime(path string) time.Time {
	if found, err := times.Lstat(path); err == nil && found.HasBirthTime() {
		return found.BirthTime().UTC()
	}
	return time.Time{}
}

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
