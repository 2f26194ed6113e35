package hostkeys

import (
	"crypto/sha256"
	"encoding/base64"
	"regexp"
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
	found := fingerprintsIn(pasted)
	next := fault.OnTarget("ssh-keygen -E sha256 -lf /etc/ssh/ssh_host_ed25519_key.pub")
	// No message repeats what was pasted, which may be a secret.
	switch {
	case strings.Contains(pasted, "PRIVATE KEY"):
		return "", fault.New(report.Usage, next, "that is a private key, which must stay on its host; give the fingerprint of the .pub file")
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return "", fault.New(report.Usage, next, "that holds %d fingerprints; give one, of any key that the host has", len(found))
	case regexp.MustCompile(`(?i)\b([0-9a-f]{2}:?){16}\b`).MatchString(pasted):
		return "", fault.New(report.Usage, next, "that is an MD5 fingerprint, which is too weak to pin; give the SHA256 one")
	}
	return "", fault.New(report.Usage, next, "that is not a fingerprint: expected SHA256: and 43 characters, a line of ssh-keygen -l, or a public key")
}

// fingerprintsIn takes a word without the prefix only if there is nothing
// better, since a key's comment can look like one.
func fingerprintsIn(pasted string) []string {
	const prefix = "SHA256:"
	var sure, bare []string
	for _, match := range regexp.MustCompile(`((?i:sha256):)?([A-Za-z0-9+/]{43,})`).FindAllStringSubmatch(pasted, -1) {
		raw, _ := base64.RawStdEncoding.DecodeString(match[2])
		if key, err := ssh.ParsePublicKey(raw); err == nil {
			sure = append(sure, ssh.FingerprintSHA256(plain(key)))
		} else if len(match[2]) != base64.RawStdEncoding.EncodedLen(sha256.Size) {
			continue
		} else if match[1] != "" {
			sure = append(sure, prefix+match[2])
		} else {
			bare = append(bare, prefix+match[2])
		}
	}
	if len(sure) == 0 {
		sure = bare
	}
	slices.Sort(sure)
	return slices.Compact(sure)
}
