package hostkeys_test

import (
	"crypto/ed25519"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/targets"
)

func TestOnlyThePinnedKeyIsVerified(t *testing.T) {
	newKey := func() ssh.PublicKey {
		public, _, _ := ed25519.GenerateKey(nil)
		key, _ := ssh.NewPublicKey(public)
		return key
	}
	pinned, target := newKey(), targets.Target{Name: "web", Host: "web.example.com", Port: 22}
	file, err := hostkeys.Parse("known_hosts", append([]byte("web.example.com "), ssh.MarshalAuthorizedKey(pinned)...))
	if err != nil {
		t.Fatal(err)
	}
	if pin, err := file.Verify(target, pinned); err != nil || hostkeys.Describe(pin.Key) != hostkeys.Describe(pinned) {
		t.Errorf("the pinned key gives %v, %v", pin, err)
	}
	for name, offered := range map[string]ssh.PublicKey{"another key": newKey(), "no key": nil} {
		if _, err := file.Verify(target, offered); err == nil {
			t.Errorf("%s was verified", name)
		}
	}
}
