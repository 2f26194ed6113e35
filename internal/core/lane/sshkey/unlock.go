package sshkey

import (
	"context"
	"crypto/x509"
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/secret"
	"github.com/spark-remote/spark-remote/report"
)

// A guess is a key file, and the secret that was tried on it.
type guess struct{ path, secret string }

// unlock decrypts a key at most once, with at most one prompt, however many targets use it.
// The target's name selects a passphrase in the keyring.
func (r *Ring) unlock(ctx context.Context, file *keyFile, target string, agent *sshAgent) (ssh.Signer, error) {
	defer lane.Pause(ctx)()
	r.unlocking.Lock()
	defer r.unlocking.Unlock()
	if signer := r.unlocked[file.path]; signer != nil {
		return signer, nil
	}
	shared := secretName(filepath.Base(file.path))
	keyring := "the keyring has no " + shared
	for _, name := range []string{secretName(target), shared} {
		if !r.refused[guess{file.path, name}] {
			passphrase, found := r.fromKeyring(ctx, name)
			if !found {
				continue
			}
			signer, err := r.open(file, passphrase, agent)
			if err != errWrongPassphrase {
				return signer, err
			}
			r.refused[guess{file.path, name}] = true
		}
		keyring = "the keyring's " + name + " does not open it"
	}
	if r.keyringErr != nil {
		keyring = r.keyringErr.Error()
	}

	signer, why := r.askOnce(ctx, file, agent)
	switch {
	case why == nil:
		return signer, nil
	case ctx.Err() != nil && !lane.TimedOut(ctx):
		return nil, fault.New(report.Interrupted, fault.Ours("doctor %s", target),
			"interrupted while waiting for a passphrase")
	case why != errNobodyToAsk && why != errWrongPassphrase:
		return nil, why
	}
	shown := fault.Tilde(file.path)
	err := fault.New(report.KeyEncrypted, fault.OnClient("ssh-add %s", shown),
		"%s is encrypted, no ssh-agent holds it, and %w", shown, why)
	if file.public == nil {
		err = fault.New(report.KeyEncrypted, rewriteKey(file),
			"%s is encrypted in the old PEM format and has no .pub file, so it can't be found in ssh-agent, and %w",
			shown, why)
	}
	err.Details = []string{
		keyring, "to keep its passphrase in the keyring: " + fault.Ours("secret set %s", shared).Command,
	}
	return nil, agent.forSocket(err)
}

// askOnce prompts for a key's passphrase. After a failure it returns the same error without asking again.
func (r *Ring) askOnce(ctx context.Context, file *keyFile, agent *sshAgent) (ssh.Signer, error) {
	if err := r.asked[file.path]; err != nil {
		return nil, err
	}
	passphrase, err := r.env.AskSecret(ctx, "Passphrase for "+fault.Tilde(file.path)+": ")
	if err != nil {
		r.asked[file.path] = errNobodyToAsk
		return nil, errNobodyToAsk
	}
	signer, err := r.open(file, passphrase, agent)
	r.asked[file.path] = err
	return signer, err
}

var (
	errNobodyToAsk     = errors.New("there is no terminal to ask on")
	errWrongPassphrase = errors.New("the passphrase that was typed is wrong")
)

func (r *Ring) open(file *keyFile, passphrase string, agent *sshAgent) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKeyWithPassphrase(file.encrypted, []byte(passphrase))
	switch shown := fault.Tilde(file.path); {
	case err == nil:
		r.unlocked[file.path] = signer
		return signer, nil
	case passphrase == "" || errors.Is(err, x509.IncorrectPasswordError):
		return nil, errWrongPassphrase
	default:
		return nil, agent.forSocket(fault.New(report.KeyEncrypted, fault.OnClient("ssh-add %s", shown),
			"%s is encrypted in a way that only ssh-agent can open (%w)", shown, err))
	}
}

// rewriteKey saves a key in OpenSSH's format, which keeps the public half readable.
func rewriteKey(file *keyFile) report.Next {
	return fault.OnClient("ssh-keygen -p -f %s", fault.Tilde(file.path))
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
		if ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9') || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, subject))
}
