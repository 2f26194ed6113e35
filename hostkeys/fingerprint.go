package hostkeys

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

// Describe gives a key's type and fingerprint: "ED25519 SHA256:…".
func Describe(key ssh.PublicKey) string {
	kind, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key.Type(), "sk-"), "ssh-"), "-")
	kind, _, _ = strings.Cut(kind, "@")
	return strings.ToUpper(kind) + " " + ssh.FingerprintSHA256(key)
}

// ParseFingerprint reads a fingerprint as people paste it: alone, with or
// without its prefix and padding, in a line of `ssh-keygen -l`, or as a public
// key. It returns the form that ssh.FingerprintSHA256 does.
func ParseFingerprint(pasted string) (string, error) {
	var found []string
	md5 := false
	for _, word := range strings.Fields(pasted) {
		word = strings.Trim(word, "\"'`.,;()\uFEFF")
		md5 = md5 || strings.Count(word, ":") >= 15
		if fingerprint, ok := fingerprintIn(word); ok && !slices.Contains(found, fingerprint) {
			found = append(found, fingerprint)
		}
	}
	next := fault.OnTarget("ssh-keygen -E sha256 -lf /etc/ssh/ssh_host_ed25519_key.pub")
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return "", fault.New(report.Usage, next, "that holds %d fingerprints; give one, of any key that the host has", len(found))
	case md5:
		return "", fault.New(report.Usage, next, "that is an MD5 fingerprint, which is too weak to pin; give the SHA256 one")
	}
	// What was pasted is not repeated, in case it was a private key.
	return "", fault.New(report.Usage, next, "that is not a fingerprint: expected SHA256: and 43 characters, a line of ssh-keygen -l, or a public key")
}

func fingerprintIn(word string) (string, bool) {
	const prefix = "SHA256:"
	if len(word) > len(prefix) && strings.EqualFold(word[:len(prefix)], prefix) {
		word = word[len(prefix):]
	}
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(word, "="))
	if err != nil {
		return "", false
	}
	if len(raw) == sha256.Size {
		return prefix + strings.TrimRight(word, "="), true
	}
	key, err := ssh.ParsePublicKey(raw)
	if err != nil {
		return "", false
	}
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	return ssh.FingerprintSHA256(key), true
}
