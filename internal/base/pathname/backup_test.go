package pathname

import "testing"

func TestABackupOfASecretFileIsOne(t *testing.T) {
	for _, name := range []string{
		".env~", "#.env#", ".#.env", ".env copy", ".env copy 2", ".env (1)", "server.key.bak", "tls.pem~", "tls.pem.~2~", ".tls.pem.swp",
		"a.key.orig.1", "credentials copy.json", "secrets (2).yml", "secrets - Copy.yml", ".ssh.old/config", "tls.key.2024-01-31",
	} {
		if !IsSecret(name) {
			t.Errorf("%s is not taken for a secret", name)
		}
	}
	for _, name := range []string{"main.go~", "notes.bak", "ca.pem.bak", "libssl.so.3", "keys.go.orig", "#", "~", "how to copy.md", "2"} {
		if IsSecret(name) {
			t.Errorf("%s is taken for a secret", name)
		}
	}
}
