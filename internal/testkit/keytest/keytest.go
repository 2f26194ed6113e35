// Package keytest makes files that hold private keys, and files that only look as if they might.
package keytest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// Files returns contents by name. No name among the secret ones says that it is a secret.
func Files(t testing.TB) (secret, public map[string]string) {
	must := func(data []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	armor := func(label string, data []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: data}))
	}
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der := must(x509.MarshalPKCS8PrivateKey(private))
	key := armor("PRIVATE KEY", der)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	signed := must(x509.CreateCertificate(nil, template, template, private.Public(), private))
	certificate := armor("CERTIFICATE", signed)
	openSSH, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		t.Fatal(err)
	}
	secret = map[string]string{
		"cert.pem":     certificate + key,
		"exported":     "Bag Attributes\r\n    localKeyID: 01\r\n" + strings.ReplaceAll(key, "\n", "\r\n"),
		"account.json": string(must(json.Marshal(map[string]string{"private_key": key}))),
		"values.yaml":  "tls: |\n  " + strings.ReplaceAll(key, "\n", "\n  "),
		"large.log":    strings.Repeat("a line\n", 100_000) + string(pem.EncodeToMemory(openSSH)),
		"signer.der":   string(der),
	}
	public = map[string]string{
		"roots.pem": "# Two roots\n" + certificate + certificate,
		"parser.js": `const first = "-----BEGIN PRIVATE KEY-----", last = "-----END PRIVATE KEY-----"`,
	}
	return secret, public
}
