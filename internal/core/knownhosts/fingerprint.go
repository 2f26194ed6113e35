package knownhosts

import (
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// Describe returns a key's type and fingerprint, such as "ED25519 SHA256:…".
func Describe(key ssh.PublicKey) string {
	// A type looks like ssh-rsa, ecdsa-sha2-nistp256 or sk-ssh-ed25519@openssh.com.
	kind := strings.TrimPrefix(key.Type(), "sk-")
	kind = strings.TrimPrefix(kind, "ssh-")
	kind, _, _ = strings.Cut(kind, "-")
	kind, _, _ = strings.Cut(kind, "@")
	return strings.ToUpper(kind) + " " + ssh.FingerprintSHA256(key)
}

// ParseFingerprint reads a fingerprint as people paste it: alone, with or
// without its prefix and padding, in a line of `ssh-keygen -l`, or as a public
// key. It returns the same form as ssh.FingerprintSHA256.
func ParseFingerprint(pasted string) (string, error) {
	found, err := ParseFingerprints(pasted)
	if err != nil {
		return "", err
	}
	if len(found) > 1 {
		return "", fault.New(report.Usage, readFingerprint,
			"that holds %d fingerprints; give one, of any key that the host has", len(found))
	}
	return found[0], nil
}

var readFingerprint = fault.OnTarget("ssh-keygen -E sha256 -lf /etc/ssh/ssh_host_ed25519_key.pub")

// ParseFingerprints is ParseFingerprint for a text that may hold several, as a console's block does.
func ParseFingerprints(pasted string) ([]string, error) {
	found := fingerprintsIn(pasted)
	md5 := regexp.MustCompile(`(?i)\b([0-9a-f]{2}:?){16}\b`)
	// No message repeats what was pasted, because it may be a secret.
	switch {
	case strings.Contains(pasted, "PRIVATE KEY"):
		return nil, fault.New(report.Usage, readFingerprint,
			"that is a private key, which must stay on its host; give the fingerprint of the .pub file")
	case len(found) > 0:
		return found, nil
	case md5.MatchString(pasted):
		return nil, fault.New(report.Usage, readFingerprint,
			"that is an MD5 fingerprint, which is too weak to pin; give the SHA256 one")
	}
	return nil, fault.New(report.Usage, readFingerprint,
		"that is not a fingerprint: expected SHA256: and 43 characters, a line of ssh-keygen -l, or a public key")
}

// fingerprintsIn returns the distinct fingerprints in a text, including those of
// its public keys. A word without the SHA256: prefix counts only if nothing else
// is found, because a key's comment can look like such a word.
func fingerprintsIn(pasted string) []string {
	const prefix = "SHA256:"
	base64Word := regexp.MustCompile(`((?i:sha256):)?([A-Za-z0-9+/]{43,})`)
	var found, unprefixed []string
	for _, match := range base64Word.FindAllStringSubmatch(pasted, -1) {
		hasPrefix := match[1] != ""
		word := match[2]
		isDigest := len(word) == base64.RawStdEncoding.EncodedLen(sha256.Size)
		blob, _ := base64.RawStdEncoding.DecodeString(word)
		key, err := ssh.ParsePublicKey(blob)
		switch {
		case err == nil:
			found = append(found, ssh.FingerprintSHA256(plain(key)))
		case isDigest && hasPrefix:
			found = append(found, prefix+word)
		case isDigest:
			unprefixed = append(unprefixed, prefix+word)
		}
	}
	if len(found) == 0 {
		found = unprefixed
	}
	slices.Sort(found)
	return slices.Compact(found)
}
