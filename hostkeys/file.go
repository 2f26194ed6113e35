// Package hostkeys is spark-remote's own known_hosts: the only record of which
// machines are trusted.
//
// The format is OpenSSH's. Reading is stricter than OpenSSH or x/crypto's
// knownhosts, which skip a damaged line: that would turn a damaged revocation
// into trust, so here it is an error with the line's number.
package hostkeys

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// A File is a parsed known_hosts. It never changes, so it is safe to share.
type File struct {
	lines []string
	// byName indexes the ordinary lines, which list a few literal names. Parse checks
	// them, but each is built only when looked up: most commands want one of thousands.
	byName   map[string][]int
	built    map[string][]entry // the other entries that list only literal names
	patterns []entry            // those with a wildcard, a negation or a hash
	// revoked has the number of the line that revokes each key. A key that is
	// revoked for one name is revoked for all.
	revoked     map[string]int
	revocations []ssh.PublicKey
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
	file := &File{lines: strings.Split(string(text), "\n"), built: map[string][]entry{}, revoked: map[string]int{}}
	if last := len(file.lines) - 1; file.lines[last] == "" {
		file.lines = file.lines[:last]
	}
	const shortestPin = 80 // so that blank lines reserve no room
	file.byName = make(map[string][]int, min(len(file.lines), len(text)/shortestPin))
	var reader lineReader
	for at, line := range file.lines {
		if bare := strings.TrimSpace(line); bare == "" || bare[0] == '#' {
			continue
		}
		if err := reader.check(line); err != nil {
			return nil, fault.New(report.ConfigInvalid, fault.Edit(path),
				"%s:%d: %v. No host is trusted until the line is repaired or removed", fault.Tilde(path), at+1, err)
		}
		if reader.marker == markerRevoked {
			key := file.entryAt(at).key
			file.revoked[string(key.Marshal())], file.revocations = at+1, append(file.revocations, key)
		}
		// A line of many names would be built again for each of them.
		if len(reader.names) > 8 || slices.ContainsFunc(reader.names, name.isPattern) {
			file.keep(file.entryAt(at))
			continue
		}
		for _, n := range reader.names {
			file.byName[n.text] = append(file.byName[n.text], at)
		}
	}
	return file, nil
}

func (f *File) keep(e entry) {
	if slices.ContainsFunc(e.names, name.isPattern) {
		f.patterns = append(f.patterns, e)
		return
	}
	for _, n := range e.names {
		f.built[n.text] = append(f.built[n.text], e)
	}
}

// entryAt builds the entry of a line that Parse has checked.
func (f *File) entryAt(at int) entry {
	var reader lineReader
	checkErr := reader.check(f.lines[at])
	key, keyErr := ssh.ParsePublicKey(reader.blob)
	if err := errors.Join(checkErr, keyErr); err != nil {
		panic(err) // the line has passed the same check
	}
	// As in OpenSSH, revoking a certificate revokes its key.
	return entry{line: at, marker: reader.marker, names: reader.names, key: plain(key), comment: strings.Join(reader.comment, " ")}
}

// A lineReader holds the parts of one line, in buffers that the next one reuses.
type lineReader struct {
	marker  string
	names   []name
	blob    []byte
	comment []string
	words   []string
}

func (r *lineReader) check(line string) (err error) {
	r.marker, r.words = "", appendWords(r.words[:0], line)
	fields := r.words
	if strings.HasPrefix(fields[0], "@") {
		r.marker, fields = strings.ToLower(fields[0]), fields[1:]
		if r.marker != markerAuthority && r.marker != markerRevoked {
			return fmt.Errorf("%.80q is neither %s nor %s", r.marker, markerAuthority, markerRevoked)
		}
	}
	if len(fields) > 1 && looksLikeKey(fields[1]) {
		return errors.New("the host names or the key's type are missing; a line is NAMES TYPE KEY")
	} else if len(fields) < 3 {
		return errors.New("a line needs host names, a key type and a key")
	}
	if r.blob, err = base64.StdEncoding.AppendDecode(r.blob[:0], []byte(fields[2])); err != nil {
		return errors.New("the key is damaged: it is cut short, or runs into another line")
	}
	if keyType, err := typeOfKey(r.blob); err != nil {
		return fmt.Errorf("the key is damaged (%v)", err)
	} else if keyType != fields[1] {
		return fmt.Errorf("the line says %.80q, but its key is %s", fields[1], keyType)
	}
	// A lost newline after a comment would hide the next line, a revocation perhaps.
	r.comment = fields[3:]
	for i, word := range r.comment {
		if strings.Contains(word, markerRevoked) || strings.Contains(word, markerAuthority) || i > 0 && looksLikeKey(word) {
			return errors.New("two entries are joined; a newline is missing")
		}
	}
	r.names, err = appendNames(r.names[:0], fields[0])
	return err
}

// appendWords is strings.Fields, without its allocation where the line is printable ASCII.
func appendWords(words []string, line string) []string {
	for i := range len(line) {
		if line[i]-' ' > '~'-' ' {
			return append(words, strings.Fields(line)...)
		}
	}
	for word := range strings.SplitSeq(line, " ") {
		if word != "" {
			words = append(words, word)
		}
	}
	return words
}

// typeOfKey spares the usual key the library's parser, which takes any 32 bytes for one.
func typeOfKey(blob []byte) (string, error) {
	const header = "\x00\x00\x00\x0b" + ssh.KeyAlgoED25519 + "\x00\x00\x00\x20"
	if len(blob) == len(header)+ed25519.PublicKeySize && string(blob[:len(header)]) == header {
		return ssh.KeyAlgoED25519, nil
	}
	key, err := ssh.ParsePublicKey(blob)
	if err != nil {
		return "", err
	}
	return key.Type(), nil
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
	found := slices.Clone(f.built[address])
	for _, at := range f.byName[address] {
		found = append(found, f.entryAt(at))
	}
	for _, e := range f.patterns {
		if matchesAny(e.names, address) {
			found = append(found, e)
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
