//go:build linux

package ssh

import (
	"crypto/rand"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func withKeyring(w rig.World, t *testing.T) *secrettest.Keyring {
	keyring := secrettest.Start(t)
	w.Env = append(w.Env, keyring.Env()...)
	return keyring
}

func storeSecret(w rig.World, name, value string) {
	w.Stdin = value
	w.Run("secret", "set", name).Exits(0).Omits(strings.TrimSpace(value))
	w.Stdin = ""
}

// lockedKey registers the target "box" with an encrypted key.
func lockedKey(w rig.World, passphrase string) sshtest.Key {
	key, server := w.Lab.NewKey("ed25519", passphrase), w.Lab.OpenSSH(sshtest.Options{})
	w.Lab.Authorize(key)
	w.Register("box", w.Lab.Anyone(), server.Port, server.Keys[0], "identity_file="+string(key))
	return key
}

func TestSecretsAreKeptInTheKeyringAndNowhereElse(t *testing.T) {
	w := rig.NewWorld(t)
	withKeyring(w, t)
	passphrase := "two words " + rand.Text()
	lockedKey(w, passphrase)
	storeSecret(w, "passphrase.box", "\uFEFF"+passphrase+"\r\n")
	storeSecret(w, "HF_TOKEN", rand.Text())
	if listed := w.Run("secret", "list").Exits(0).Stdout; listed != "HF_TOKEN\npassphrase.box\n" {
		t.Errorf("listed %q", listed)
	}
	w.Run("doctor", "box").Exits(0).Omits(passphrase)
	w.Run("secret", "remove", "passphrase.box").Exits(0)
	w.Run("secret", "remove", "passphrase.box", "--json").Fails(2, report.Usage)
	w.Run("doctor", "box", "--json").Fails(1, report.KeyEncrypted)

	w.AtTerminal("secret", "set", "passphrase.box").Answer("Value of passphrase.box: ", passphrase+"\n").Reply().Exits(0).Says("Stored")
	w.Run("doctor", "box").Exits(0)
	w.Run("secret", "set", "NAME", passphrase).Exits(2).Omits(passphrase)
	w.Run("secret", "set", "NAME="+passphrase).Exits(2).Omits(passphrase)
	w.Run("secret", "set", "NAME", "--json").Says("empty").Fails(2, report.Usage)
	if all := w.Lab.Run("grep", "-rh", "", w.UserHome); strings.Contains(all, passphrase) || !strings.Contains(all, "remove passphrase.box") {
		t.Errorf("the home should audit names and hold no value: %s", all)
	}
}

func TestPassphraseIsSoughtByTargetAndThenByKeyFile(t *testing.T) {
	w := rig.NewWorld(t)
	withKeyring(w, t)
	passphrase := rand.Text()
	key := string(lockedKey(w, passphrase))
	storeSecret(w, "passphrase.box", rand.Text())
	w.Run("doctor", "box", "--json").Says("passphrase.box does not open it").Fails(1, report.KeyEncrypted)
	storeSecret(w, "passphrase."+key[strings.LastIndex(key, "/")+1:], passphrase)
	w.Run("doctor", "box").Exits(0)
}

func TestAKeyringThatCannotBeUsedIsNamed(t *testing.T) {
	for text, spoil := range map[string]func(*testing.T, rig.World){
		"has no keyring": func(t *testing.T, w rig.World) { w.Env = append(w.Env, secrettest.StartBus(t).Env()...) },
		"is locked":      func(t *testing.T, w rig.World) { withKeyring(w, t).Lock() },
		"did not answer": func(t *testing.T, w rig.World) { withKeyring(w, t).Stall() },
	} {
		t.Run(text, func(t *testing.T) {
			w := rig.NewWorld(t)
			spoil(t, w)
			lockedKey(w, rand.Text())
			w.Stdin = rand.Text()
			doctor := w.Start("doctor", "--json")
			if text == "is locked" {
				doctor.Wait() // of two unlock requests at once, GNOME Keyring may answer only one
			}
			w.Run("secret", "set", "A", "--json").Says(text).Fails(1, report.KeyringUnavailable)
			doctor.Reply().Says(text).Fails(1, report.KeyEncrypted)
		})
	}
}

func TestKeyringIsNotTouchedUnlessASecretIsNeeded(t *testing.T) {
	w := rig.NewWorld(t)
	socket := w.Lab.Path("bus")
	bus, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	var calls atomic.Int32
	go func() {
		for conn, err := bus.Accept(); err == nil; conn, err = bus.Accept() {
			calls.Add(1)
			conn.Close()
		}
	}()
	w.Env = append(w.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+socket)
	lockedKey(w, rand.Text())
	w.Add("plain", w.Lab.Anyone(), w.Lab.OpenSSH(sshtest.Options{}))
	for _, args := range [][]string{{"list"}, {"smoke", "plain", "--doctor"}, {"authorize", "box"}} {
		if w.Run(args...).Exits(0); calls.Load() > 0 {
			t.Fatalf("%q called the keyring", args)
		}
	}
	if w.Run("doctor", "box").Exits(1); calls.Load() == 0 {
		t.Error("the encrypted key made no call, so this test sees nothing")
	}
}
