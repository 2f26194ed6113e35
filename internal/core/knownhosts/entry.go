package knownhosts

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	markerAuthority = "@cert-authority"
	markerRevoked   = "@revoked"
)

// An entry is one line of known_hosts: [MARKER] NAMES TYPE KEY [COMMENT].
type entry struct {
	line    int // counted from 1
	marker  string
	names   []name
	key     ssh.PublicKey
	comment []string
}

// parseEntry reads a line that is neither blank nor a comment.
func parseEntry(number int, line string) (*entry, error) {
	fields := strings.Fields(line)
	marker := ""
	if strings.HasPrefix(fields[0], "@") {
		marker = strings.ToLower(fields[0])
		fields = fields[1:]
		if marker != markerAuthority && marker != markerRevoked {
			return nil, fmt.Errorf("%.80q is neither %s nor %s", marker, markerAuthority, markerRevoked)
		}
	}
	if len(fields) > 1 && looksLikeKey(fields[1]) {
		return nil, errors.New("the host names or the key's type are missing; a line is NAMES TYPE KEY")
	}
	if len(fields) < 3 {
		return nil, errors.New("a line needs host names, a key type and a key")
	}
	key, err := parseKey(fields[1], fields[2])
	if err != nil {
		return nil, err
	}
	comment := fields[3:]
	if holdsAnotherEntry(comment) {
		return nil, errors.New("two entries are joined; a newline is missing")
	}
	names, err := parseNames(fields[0])
	if err != nil {
		return nil, err
	}
	// As in OpenSSH, revoking a certificate revokes its key.
	return &entry{line: number, marker: marker, names: names, key: plain(key), comment: comment}, nil
}

func parseKey(keyType, encoded string) (ssh.PublicKey, error) {
	blob, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, errors.New("the key is damaged: it is cut short, or runs into another line")
	}
	key, err := ssh.ParsePublicKey(blob)
	if err != nil {
		return nil, fmt.Errorf("the key is damaged (%w)", err)
	}
	if key.Type() != keyType {
		return nil, fmt.Errorf("the line says %.80q, but its key is %s", keyType, key.Type())
	}
	return key, nil
}

// holdsAnotherEntry reports whether a comment seems to contain the next line.
// That happens when a newline is lost, and the hidden line may be a revocation.
func holdsAnotherEntry(comment []string) bool {
	for i, word := range comment {
		if strings.Contains(word, markerRevoked) || strings.Contains(word, markerAuthority) {
			return true
		}
		// A key follows its type, so it is never the first word.
		if i > 0 && looksLikeKey(word) {
			return true
		}
	}
	return false
}

func looksLikeKey(word string) bool { return strings.HasPrefix(word, "AAAA") && len(word) > 40 }

// plain returns the key that a certificate is for. It returns any other key as it is.
func plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

// pin returns what the entry says about an address that it covers.
func (e entry) pin(address string) Pin {
	pin := Pin{
		Key:        e.key,
		Authority:  e.marker == markerAuthority,
		Unverified: slices.Contains(e.comment, "unverified"),
		Wildcard:   !slices.ContainsFunc(e.names, func(n name) bool { return n.isExactly(address) }),
	}
	if len(e.comment) == 2 && (e.comment[0] == "verified" || pin.Unverified) {
		// A comment is free text, so a word that is not a date is no error.
		pin.Date, _ = time.Parse(time.DateOnly, e.comment[1])
	}
	return pin
}
