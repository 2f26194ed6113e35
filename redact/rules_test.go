package redact

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestTheTableFitsTheIndex(t *testing.T) {
	table := rules()
	if len(table) > maxRules {
		t.Errorf("%d rules, room for %d", len(table), maxRules)
	}
	for _, r := range table {
		for _, text := range r.anchors {
			if anchorIndex().next("........"+text+"........", 0) > 8 {
				t.Errorf("%s: %q does not wake it", r.family, text)
			}
		}
	}
}

func TestEveryTokenRowHidesItsFormat(t *testing.T) {
	rng := seeded(1)
	for _, row := range tokens {
		for prefix := range strings.FieldsSeq(row.prefixes) {
			body := ""
			for len(body) < row.min {
				if c := byte(rng.IntN(128)); is(c, row.body&alnum) {
					body += string(c)
				}
			}
			if got := String("got " + prefix + body + " here"); got != "got "+mask+" here" {
				t.Errorf("%s: %q", row.family, got)
			}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRealPrivateKeysAreHiddenHoweverCut(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	ecKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	edKey := ed25519.NewKeyFromSeed([]byte(fill(seeded(1), "«a32»")))
	for _, block := range []*pem.Block{
		{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)},
		{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(ecKey))},
		{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(edKey))},
		must(ssh.MarshalPrivateKey(edKey, "ci")),
	} {
		file := string(pem.EncodeToMemory(block))
		lines := strings.Split(strings.TrimSpace(file), "\n")
		body := lines[1 : len(lines)-1]
		for form, text := range map[string]string{
			"whole":     file,
			"no start":  strings.Join(lines[1:], "\n"),
			"no end":    strings.Join(lines[:len(lines)-1], "\n"),
			"no armour": strings.Join(body, "\n"),
			"escaped":   strings.Join(lines, `\n`),
			"folded":    strings.Join(lines, " "),
			"indented":  strings.Join(lines, "\r\n    "),
		} {
			got := String(text)
			for _, line := range body {
				if len(line) >= 12 && strings.Contains(got, line) {
					t.Errorf("%s, %s: %q", block.Type, form, got)
				}
			}
		}
		if got := String(base64.StdEncoding.EncodeToString([]byte(file))); got != mask {
			t.Errorf("%s in base64: %q", block.Type, got)
		}
	}
}
