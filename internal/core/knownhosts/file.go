// Package knownhosts reads spark-remote's own known_hosts, which is the only
// record of which machines are trusted. Call Parse, and then File.Verify.
//
// The format is OpenSSH's, but reading is stricter. OpenSSH and x/crypto's
// knownhosts skip a damaged line. If that line was a revocation, they trust the
// revoked key again. Here a damaged line is an error that gives its number.
package knownhosts

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	openssh "golang.org/x/crypto/ssh/knownhosts"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A File is a parsed known_hosts. It never changes, so it is safe to share.
type File struct {
	text string
	// byName finds the entries that list only literal names.
	byName map[string][]*entry
	// patterns holds the entries that have a wildcard, a negation or a hashed name.
	patterns []*entry
	// revoked has the number of the line that revokes each key. A key that is
	// revoked for one name is revoked for all.
	revoked     map[string]int
	revocations []ssh.PublicKey
}

// A Pin is a key that is trusted for a host.
type Pin struct {
	Key ssh.PublicKey
	// Authority says that Key signs the host's certificates, and is not the host's own key.
	Authority bool
	// Unverified says that a person accepted the key without comparing it.
	Unverified bool
	// Wildcard says that the line covers the host by a pattern, not by its name.
	Wildcard bool
	// Date is when the key was pinned, if the line's comment says so.
	Date time.Time
}

// Parse reads the contents of the file at path. Its error is a *report.Error.
func Parse(path string, data []byte) (*File, error) {
	text, err := textfile.Clean(data)
	if err != nil {
		return nil, fault.New(report.ConfigInvalid, fault.Edit(path), "%s: %v", fault.Tilde(path), err)
	}
	file := &File{text: string(text), byName: map[string][]*entry{}, revoked: map[string]int{}}
	number := 0
	for line := range strings.Lines(file.text) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		e, err := parseEntry(number, line)
		if err != nil {
			return nil, fault.New(report.ConfigInvalid, fault.Edit(path),
				"%s:%d: %v. No host is trusted until the line is repaired or removed", fault.Tilde(path), number, err)
		}
		if e.marker == markerRevoked {
			file.revoked[string(e.key.Marshal())] = number
			file.revocations = append(file.revocations, e.key)
		}
		file.index(e)
	}
	return file, nil
}

// index files an entry where matching will find it.
func (f *File) index(e *entry) {
	if slices.ContainsFunc(e.names, name.isPattern) {
		f.patterns = append(f.patterns, e)
		return
	}
	for _, n := range e.names {
		f.byName[n.text] = append(f.byName[n.text], e)
	}
}

// matching returns the entries that cover a host. Those with only literal names come first.
func (f *File) matching(host string, port int) []entry {
	address := addressOf(host, port)
	var found []entry
	for _, e := range f.byName[address] {
		found = append(found, *e)
	}
	for _, e := range f.patterns {
		if covers(e.names, address) {
			found = append(found, *e)
		}
	}
	return found
}

// Pins returns what is trusted for a host, leaving out revoked keys.
func (f *File) Pins(host string, port int) []Pin {
	trusted, _ := f.lookUp(host, port)
	return trusted
}

// lookUp returns a host's pins, split by whether the file revokes their keys.
func (f *File) lookUp(host string, port int) (trusted, revoked []Pin) {
	for _, e := range f.matching(host, port) {
		if e.marker == markerRevoked {
			continue
		}
		pin := e.pin(addressOf(host, port))
		if f.revokedAt(e.key) > 0 {
			revoked = append(revoked, pin)
		} else {
			trusted = append(trusted, pin)
		}
	}
	return trusted, revoked
}

// Revocations returns every key that the file revokes, for any host.
func (f *File) Revocations() []ssh.PublicKey { return slices.Clone(f.revocations) }

// revokedAt returns the number of a line that revokes a key, or 0 if there is none.
func (f *File) revokedAt(key ssh.PublicKey) int { return f.revoked[string(key.Marshal())] }

// Line returns the line of known_hosts, with its newline, that trusts the pin for a host.
func (p Pin) Line(host string, port int) string {
	line := openssh.Line([]string{addressOf(host, port)}, p.Key)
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

// Without returns the file's contents without the host's pins for which drop
// returns true. If such a pin comes from a wildcard, its line gains an exception
// for the host. Other hosts' pins, authorities, revocations and comments stay.
func (f *File) Without(host string, port int, drop func(Pin) bool) []byte {
	return f.WithoutEach([]targets.Target{{Host: host, Port: port}}, func(_ int, pin Pin) bool { return drop(pin) })
}

// WithoutEach is Without for many targets at once. It calls drop with a target's index.
func (f *File) WithoutEach(hosts []targets.Target, drop func(int, Pin) bool) []byte {
	newNames := map[int][]name{} // by line number
	for i, host := range hosts {
		address := addressOf(PinAddress(host))
		for _, e := range f.matching(PinAddress(host)) {
			if e.marker != "" || !drop(i, e.pin(address)) {
				continue
			}
			if names, changed := newNames[e.line]; changed {
				e.names = names
			}
			newNames[e.line] = namesWithout(e.names, address)
		}
	}
	var text []byte
	text = slices.Grow(text, len(f.text))
	number := 0
	for line := range strings.Lines(f.text) {
		number++
		if names, changed := newNames[number]; changed {
			if len(names) == 0 {
				continue
			}
			oldList := strings.Fields(line)[0]
			line = strings.Replace(line, oldList, joinNames(names), 1)
		}
		text = append(text, strings.TrimSuffix(line, "\n")...)
		text = append(text, '\n')
	}
	return text
}
