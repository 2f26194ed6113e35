// Package hostkeys is spark-remote's own known_hosts: the only record of which
// machines are trusted.
//
// The format is OpenSSH's. Reading is stricter than OpenSSH or x/crypto's
// knownhosts, which skip a damaged line: that would turn a damaged revocation
// into trust, so here it is an error with the line's number.
package hostkeys

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// A File is a parsed known_hosts. It never changes, so it is safe to share.
type File struct {
	lines    []string
	entries  []entry
	byName   map[string][]int // entries that list only literal names
	patterns []int            // entries with a wildcard, a negation or a hash
	// revoked has the number of the line that revokes each key. A key that is
	// revoked for one name is revoked for all.
	revoked map[string]int
}

type entry struct {
	line    int // index into lines
	marker  string
	names   []name
	key     ssh.PublicKey
	comment string
}

const (
	markerAuthority = "@cert-authority"
	markerRevoked   = "@revoked"
)

// A Pin is a key that is trusted for a host.
type Pin struct {
	Key ssh.PublicKey
	// Authority says that Key signs the host's certificates, and is not its own.
	Authority bool
	// Unverified says that a person accepted the key without comparing it.
	Unverified bool
	// Wildcard says that the line covers the host by a pattern, not by its name.
	Wildcard bool
	// Date is when it was pinned, if the line's comment says so.
	Date time.Time
}

// Parse reads the contents of the file at path. Its error is a *report.Error.
func Parse(path string, data []byte) (*File, error) {
	text, err := textfile.Clean(data)
	if err != nil {
		return nil, fault.New(report.ConfigInvalid, fault.Edit(path), "%s: %v", fault.Tilde(path), err)
	}
	file := &File{byName: map[string][]int{}, revoked: map[string]int{}}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n")
		file.lines = append(file.lines, line)
		if bare := strings.TrimSpace(line); bare == "" || bare[0] == '#' {
			continue
		}
		entry, err := parseLine(line)
		if err != nil {
			return nil, fault.New(report.ConfigInvalid, fault.Edit(path),
				"%s:%d: %v. No host is trusted until the line is repaired or removed", fault.Tilde(path), len(file.lines), err)
		}
		entry.line = len(file.lines) - 1
		file.index(entry)
		if entry.marker == markerRevoked {
			file.revoked[string(entry.key.Marshal())] = len(file.lines)
		}
	}
	return file, nil
}

func (f *File) index(e entry) {
	at := len(f.entries)
	f.entries = append(f.entries, e)
	if slices.ContainsFunc(e.names, name.isPattern) {
		f.patterns = append(f.patterns, at)
		return
	}
	for _, n := range e.names {
		f.byName[n.text] = append(f.byName[n.text], at)
	}
}

func parseLine(line string) (entry, error) {
	var e entry
	fields := strings.Fields(line)
	if strings.HasPrefix(fields[0], "@") {
		e.marker, fields = strings.ToLower(fields[0]), fields[1:]
		if e.marker != markerAuthority && e.marker != markerRevoked {
			return e, fmt.Errorf("%.80q is neither %s nor %s", e.marker, markerAuthority, markerRevoked)
		}
	}
	if len(fields) > 1 && looksLikeKey(fields[1]) {
		return e, errors.New("the host names or the key's type are missing; a line is NAMES TYPE KEY")
	} else if len(fields) < 3 {
		return e, errors.New("a line needs host names, a key type and a key")
	}
	blob, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil {
		return e, errors.New("the key is damaged: it is cut short, or runs into another line")
	}
	key, err := ssh.ParsePublicKey(blob)
	if err != nil {
		return e, fmt.Errorf("the key is damaged (%v)", err)
	}
	if key.Type() != fields[1] {
		return e, fmt.Errorf("the line says %.80q, but its key is %s", fields[1], key.Type())
	}
	// As in OpenSSH, revoking a certificate revokes its key.
	e.key = plain(key)
	// A lost newline after a comment would hide the next line, a revocation perhaps.
	for i, word := range fields[3:] {
		if strings.Contains(word, markerRevoked) || strings.Contains(word, markerAuthority) || i > 0 && looksLikeKey(word) {
			return e, errors.New("two entries are joined; a newline is missing")
		}
	}
	e.comment = strings.Join(fields[3:], " ")
	e.names, err = parseNames(fields[0])
	return e, err
}

func looksLikeKey(word string) bool { return strings.HasPrefix(word, "AAAA") && len(word) > 40 }

// plain returns the key that a certificate is for, or else key itself.
func plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func (f *File) matching(host string, port int) []entry {
	address := addressOf(host, port)
	var found []entry
	for _, at := range f.byName[address] {
		found = append(found, f.entries[at])
	}
	for _, at := range f.patterns {
		if matchesAny(f.entries[at].names, address) {
			found = append(found, f.entries[at])
		}
	}
	return found
}

// Pins returns what is trusted for a host, leaving out revoked keys.
func (f *File) Pins(host string, port int) []Pin {
	trusted, _ := f.lookUp(host, port)
	return trusted
}

func (f *File) lookUp(host string, port int) (trusted, revoked []Pin) {
	for _, e := range f.matching(host, port) {
		switch {
		case e.marker == markerRevoked:
		case f.revokedAt(e.key) > 0:
			revoked = append(revoked, e.pin(addressOf(host, port)))
		default:
			trusted = append(trusted, e.pin(addressOf(host, port)))
		}
	}
	return trusted, revoked
}

func (e entry) pin(address string) Pin {
	words := strings.Fields(e.comment)
	pin := Pin{Key: e.key, Authority: e.marker == markerAuthority, Unverified: slices.Contains(words, "unverified")}
	pin.Wildcard = !slices.ContainsFunc(e.names, func(n name) bool { return n.isExactly(address) })
	if len(words) == 2 && (words[0] == "verified" || pin.Unverified) {
		pin.Date, _ = time.Parse(time.DateOnly, words[1])
	}
	return pin
}

// revokedAt returns the number of a line that revokes a key, or 0.
func (f *File) revokedAt(key ssh.PublicKey) int { return f.revoked[string(key.Marshal())] }

// Line is the line of known_hosts, with its newline, that trusts the pin for a host.
func (p Pin) Line(host string, port int) string {
	line := knownhosts.Line([]string{addressOf(host, port)}, p.Key)
	if p.Authority {
		line = markerAuthority + " " + line
	}
	switch {
	case p.Unverified:
		line += " unverified " + p.Date.Format(time.DateOnly)
	case !p.Date.IsZero():
		line += " verified " + p.Date.Format(time.DateOnly)
	}
	return line + "\n"
}

// Without returns the file's contents less those of a host's pins that drop
// picks. A wildcard that covers the host gains an exception for it. What the
// file says of other hosts stays, as do authorities, revocations and comments.
func (f *File) Without(host string, port int, drop func(Pin) bool) []byte {
	address := addressOf(host, port)
	lines, dropped := slices.Clone(f.lines), map[int]bool{}
	for _, e := range f.matching(host, port) {
		if e.marker != "" || !drop(e.pin(address)) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(e.names), func(n name) bool { return n.isExactly(address) })
		var kept []string
		for _, n := range others {
			kept = append(kept, n.written)
		}
		if matchesAny(others, address) {
			kept = append(kept, "!"+address)
		}
		line := f.lines[e.line]
		lines[e.line] = strings.Replace(line, strings.Fields(line)[0], strings.Join(kept, ","), 1)
		dropped[e.line] = len(kept) == 0
	}
	var text []byte
	for i, line := range lines {
		if !dropped[i] {
			text = append(append(text, line...), '\n')
		}
	}
	return text
}
