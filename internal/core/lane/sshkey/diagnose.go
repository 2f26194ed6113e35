package sshkey

import (
	"bytes"
	"encoding/pem"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// diagnose names the ways of getting a key wrong that the library reports alike,
// as "no key found". It never quotes the file.
func diagnose(shown string, data []byte, err error) error {
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	invalid := func(fix, problem string) error {
		return fault.New(report.KeyInvalid, fault.OnClient(fix, shown), "%s %s", shown, problem)
	}
	const convert = "cp -p %[1]s %[1]s.orig && puttygen %[1]s.orig -O private-openssh-new -o %[1]s"
	const inspect = "ssh-keygen -y -f %s"
	// One command undoes all three ways of pasting, which often come together.
	const unpaste = `perl -0777 -pi -e 's/(\\r)?\\n/\n/g; tr/\x22\x27//d; s/(KEY-----) +/$1\n/g; ` +
		`s/ +(-----END)/\n$1/; s/(\S{40,}) /$1\n/g; s/^\s+//mg' %s`
	block, _ := pem.Decode(data)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return invalid("ls -l %s", "is empty; in CI, the secret that fills it may be unset")
	case has("PuTTY-User-Key-File"):
		return invalid(convert, "is in PuTTY's PPK format; convert it to OpenSSH's")
	case has("BEGIN SSH2 ENCRYPTED PRIVATE"):
		return invalid(convert, "is in ssh.com's format; convert it to OpenSSH's")
	case has("PUBLIC KEY"), has("BEGIN CERTIFICATE"), has("BEGIN PGP"):
		return invalid("head -n 1 %s", "is a public key, an X.509 certificate or a PGP key, not an SSH private key")
	case has("BEGIN ENCRYPTED PRIVATE KEY"):
		return fault.New(report.KeyEncrypted, fault.OnClient("ssh-keygen -p -f %s", shown),
			"%s is encrypted PKCS#8, which can't be opened here; rewrite it in OpenSSH's format", shown)
	case block != nil && bytes.Contains(block.Bytes, []byte("sk-")) &&
		strings.Contains(err.Error(), "unhandled key type"):
		return invalid("ssh-add %s", "is a security key's handle, which can only be used through ssh-agent")
	case has("ssh-mldsa"),
		strings.Contains(err.Error(), "unhandled key type"),
		strings.Contains(err.Error(), "unknown key algorithm"):
		return invalid("ssh-keygen -lf %s",
			"is of a type, such as ML-DSA, that is not supported, even through ssh-agent; "+
				"use an Ed25519, ECDSA or RSA key")
	case block != nil:
		return invalid(inspect, "is damaged: "+strings.TrimPrefix(err.Error(), "ssh: "))
	case has(`-----\n`), has(`-----\r\n`):
		return invalid(unpaste, `has the two characters \n where its line breaks should be`)
	case !has("-----BEGIN"):
		return invalid(inspect,
			"has no BEGIN line: it is not a private key, is still base64-encoded, or was pasted in part")
	case !has("-----END"):
		return invalid(inspect, "has no END line, so it was cut short; copy it again")
	case bytes.Count(bytes.TrimSpace(data), []byte("\n")) == 0:
		return invalid(unpaste, "was pasted onto one line, and needs its line breaks")
	case has(" -----BEGIN"), has("\t-----BEGIN"), has(" -----END"), has("\t-----END"),
		has(`"-----BEGIN`), has(`'-----BEGIN`):
		return invalid(unpaste, "is indented or quoted, as when it is pasted from YAML")
	}
	return invalid(inspect, "is damaged between its BEGIN and END lines; copy it again")
}
