package sshkey

import (
	"context"
	"crypto/x509"
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/secret"
	"github.com/spark-remote/spark-remote/report"
)

// unlock decrypts a key at most once, with at most one prompt, however many
// targets use it.
func (r *Ring) unlock(ctx context.Context, file *keyFile, target string) (ssh.Signer, error) {
	defer lane.Pause(ctx)()
	r.unlocking.Lock()
	defer r.unlocking.Unlock()
	if signer := r.unlocked[file.path]; signer != nil {
		return signer, nil
	}
	shown := fault.Tilde(file.path)
	addToAgent := fault.OnClient("ssh-add %s", shown)
	open := func(passphrase string) (ssh.Signer, error) {
		signer, err := ssh.ParsePrivateKeyWithPassphrase(file.encrypted, []byte(passphrase))
		if err == nil {
			r.unlocked[file.path] = signer
		} else if !errors.Is(err, x509.IncorrectPasswordError) {
			err = fault.New(report.KeyEncrypted, addToAgent, "%s is encrypted in a way that only ssh-agent can open (%v)", shown, err)
		}
		return signer, err
	}

	shared := secretName(filepath.Base(file.path))
	keyring := "the keyring has no " + shared
	for _, name := range []string{secretName(target), shared} {
		passphrase, found := r.fromKeyring(ctx, name)
		if !found {
			continue
		}
		if signer, err := open(passphrase); !errors.Is(err, x509.IncorrectPasswordError) {
			return signer, err
		}
		keyring = "the keyring's " + name + " does not open it"
	}
	if r.keyringErr != nil {
		keyring = r.keyringErr.Error()
	}

	if r.asked[file.path] == "" {
		r.asked[file.path] = "there is no terminal to ask on"
		if passphrase, err := r.env.AskSecret(ctx, "Passphrase for "+shown+": "); err == nil {
			if signer, err := open(passphrase); !errors.Is(err, x509.IncorrectPasswordError) {
				return signer, err
			}
			r.asked[file.path] = "the passphrase that was typed is wrong"
		}
	}
	err := fault.New(report.KeyEncrypted, addToAgent, "%s is encrypted, no ssh-agent holds it, and %s", shown, r.asked[file.path])
	err.Details = []string{keyring, "to keep its passphrase in the keyring: " + fault.Ours("secret set %s", shared).Command}
	return nil, err
}

// fromKeyring does not ask again of a keyring that has failed.
func (r *Ring) fromKeyring(ctx context.Context, name string) (value string, found bool) {
	if r.keyringErr == nil {
		value, found, r.keyringErr = r.env.Secret(ctx, name)
	}
	return value, found
}

func secretName(subject string) string {
	return secret.PassphraseName(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, subject))
}
