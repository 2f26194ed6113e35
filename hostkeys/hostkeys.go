// Package hostkeys reads spark-remote's own known_hosts, which is the only
// record of which machines are trusted. Call Parse, and then File.Verify.
//
// The format is OpenSSH's, but a damaged line is an error. OpenSSH skips such a
// line, and if it was a revocation, trusts the revoked key again.
package hostkeys

import (
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/targets"
)

// A File is a parsed known_hosts. It never changes, so it is safe to share.
type File struct{ parsed *knownhosts.File }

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
	parsed, err := knownhosts.Parse(path, data)
	if err != nil {
		return nil, err
	}
	return &File{parsed}, nil
}

// Pins returns what is trusted for a host, leaving out revoked keys.
func (f *File) Pins(host string, port int) []Pin {
	var pins []Pin
	for _, pin := range f.parsed.Pins(host, port) {
		pins = append(pins, Pin(pin))
	}
	return pins
}

// Revocations returns every key that the file revokes, for any host.
func (f *File) Revocations() []ssh.PublicKey { return f.parsed.Revocations() }

// Verify returns the pin that vouches for the key or certificate that a target
// offers. Otherwise its error is a *report.Error with a host_key_ code.
func (f *File) Verify(target targets.Target, offered ssh.PublicKey) (Pin, error) {
	pin, err := f.parsed.Verify(target, offered)
	return Pin(pin), err
}

// Describe returns a key's type and fingerprint, such as "ED25519 SHA256:…".
func Describe(key ssh.PublicKey) string { return knownhosts.Describe(key) }

// ParseFingerprint reads a fingerprint as people paste it: alone, in a line of `ssh-keygen -l`,
// or as a public key. It returns the same form as ssh.FingerprintSHA256.
func ParseFingerprint(pasted string) (string, error) { return knownhosts.ParseFingerprint(pasted) }
