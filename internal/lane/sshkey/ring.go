// Package sshkey finds the keys with which we log in or sign: in a file, in
// ssh-agent, or behind a passphrase. A private key is only ever held in memory.
package sshkey

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// A Ring reads each key file, and asks the agent, once. It is safe for concurrent use.
type Ring struct {
	env   lane.Env
	agent func() ([]agentKey, error)
	files sync.Map // path → func() (*keyFile, error)

	unlocking  sync.Mutex // guards the rest, and lets one prompt show at a time
	unlocked   map[string]ssh.Signer
	refused    map[guess]bool   // since each try takes a noticeable time
	asked      map[string]error // path → why asking did not help
	keyringErr error
}

// NewRing uses env's Secret and AskSecret, and only for an encrypted key.
func NewRing(env lane.Env) *Ring {
	return &Ring{env: env, agent: sync.OnceValues(listAgent), unlocked: map[string]ssh.Signer{}, refused: map[guess]bool{}, asked: map[string]error{}}
}

// A Key can sign, and says where it is from.
type Key struct {
	ssh.Signer
	Origin string
}

// A Choice is the keys to offer, best first.
type Choice struct {
	Keys []Key
	// Lapsed, if not nil, is the error for a certificate that was left out. It is
	// the likely cause if the other keys are rejected.
	Lapsed error
	// PassedOver, if not nil, says why one of the usual files could not be used.
	PassedOver error
}

// Choose returns the key of identityFile, and no other. If that is empty, it
// returns the agent's keys and those of the usual files. The target's name
// selects a passphrase in the keyring. The keys sign only while ctx lasts.
func (r *Ring) Choose(ctx context.Context, identityFile, target string) (Choice, error) {
	if identityFile == "" {
		return r.usual(ctx, target)
	}
	file, err := r.file(identityFile)
	if err != nil {
		return Choice{}, err
	}
	var choice Choice
	if choice.addFile(ctx, r, file) {
		return choice, nil
	}
	if file.unusable != nil {
		return Choice{}, cmp.Or(choice.Lapsed, r.withAgentStarted(file.unusable))
	}
	signer, err := r.unlock(ctx, file, target)
	if err == nil {
		choice.addCertified(signer, file)
	}
	return choice, err
}

// Public returns the one key that a target logs in with, without unlocking it
// if that can be helped. It does not guess between several.
func (r *Ring) Public(ctx context.Context, identityFile, target string) (ssh.PublicKey, error) {
	if identityFile != "" {
		if file, err := r.file(identityFile); err == nil && file.public != nil {
			return file.public, nil
		}
	}
	choice, err := r.Choose(ctx, identityFile, target)
	if err != nil {
		return nil, err
	}
	first := Plain(choice.Keys[0].PublicKey())
	if slices.ContainsFunc(choice.Keys, func(key Key) bool { return !same(Plain(key.PublicKey()), first) }) {
		own := "~/.ssh/spark-remote-" + target
		return nil, fault.New(report.Usage, fault.OnClient("ssh-keygen -t ed25519 -f %s", own),
			"%s has no identity_file, and could log in with any of several keys; give it one of its own, and set identity_file to that", target)
	}
	return first, nil
}

// withAgentStarted makes a next command that needs an agent start one, if none answers.
func (r *Ring) withAgentStarted(cause error) error {
	err := fault.From(cause)
	if _, silent := r.agent(); silent != nil && strings.HasPrefix(err.Next.Command, "ssh-add ") {
		err.Next.Command = `eval "$(ssh-agent)" && ` + err.Next.Command
		err.Details = append(slices.Clip(err.Details), "ssh-agent: "+silent.Error())
	}
	return err
}

// Plain returns the key that a certificate is for, or else key itself.
func Plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func (r *Ring) file(name string) (*keyFile, error) {
	path, err := textfile.ExpandHome(name)
	if err != nil {
		return nil, fault.New(report.KeyMissing, fault.OnClient(`echo "$HOME"`), "can't find %s: %v", name, err)
	}
	read, _ := r.files.LoadOrStore(path, sync.OnceValues(func() (*keyFile, error) { return readKeyFile(path) }))
	return read.(func() (*keyFile, error))()
}

// serverPatience is how many keys a default sshd will look at.
const serverPatience = 6

func (r *Ring) usual(ctx context.Context, target string) (Choice, error) {
	var files, choice Choice
	var locked []*keyFile
	for _, name := range []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"} {
		file, err := r.file(name)
		switch {
		case err != nil:
		case files.addFile(ctx, r, file):
		case file.unusable != nil:
			err = r.withAgentStarted(file.unusable)
		case file.public == nil:
			err = fault.New(report.KeyEncrypted, rewriteKey(file), "%s is encrypted in the old PEM format, and has no .pub file to offer in its place", name)
		default:
			locked = append(locked, file)
		}
		if choice.PassedOver == nil && !fault.Is(err, report.KeyMissing) {
			choice.PassedOver = err
		}
	}
	// Nobody is asked for a passphrase while another key will do, or for a key that the server won't take.
	for _, file := range locked {
		files.addCertified(deferredSigner{file.public, func(data []byte, algorithm string) (*ssh.Signature, error) {
			signer, err := r.unlock(ctx, file, target)
			if err != nil {
				return nil, err
			}
			return signer.(ssh.AlgorithmSigner).SignWithAlgorithm(rand.Reader, data, algorithm)
		}}, file)
	}
	// The agent's keys go first, but never so many that the files' are not reached.
	held, agentErr := r.agent()
	first := min(len(held), max(serverPatience-len(files.Keys), 0))
	choice.addHeld(ctx, held[:first])
	for _, key := range files.Keys {
		choice.add(key.Signer, key.Origin)
	}
	choice.addHeld(ctx, held[first:])
	if choice.Lapsed == nil {
		choice.Lapsed = files.Lapsed
	}
	switch {
	case len(choice.Keys) > 0:
		return choice, nil
	case choice.Lapsed != nil:
		return choice, choice.Lapsed
	case choice.PassedOver != nil:
		return choice, choice.PassedOver
	}
	err := fault.New(report.KeyMissing, fault.OnClient("ssh-keygen -t ed25519"),
		"there is no key to log in with: identity_file is not set, ssh-agent holds none, and ~/.ssh has no usable id_ed25519, id_ecdsa or id_rsa")
	if agentErr != nil {
		err.Details = []string{"ssh-agent: " + agentErr.Error()}
	}
	return choice, err
}

// addFile adds a file's key if it needs no passphrase from us.
func (c *Choice) addFile(ctx context.Context, r *Ring, file *keyFile) bool {
	if file.signer != nil {
		c.addCertified(file.signer, file)
		return true
	}
	before := len(c.Keys)
	held, _ := r.agent()
	for _, key := range held {
		if file.public != nil && same(key.public, file.public) {
			c.addCertified(agentSigner(ctx, key.public), file)
		} else if file.public != nil && same(Plain(key.public), file.public) {
			c.addHeld(ctx, []agentKey{key})
		}
	}
	return len(c.Keys) > before
}

func (c *Choice) addHeld(ctx context.Context, keys []agentKey) {
	for _, key := range keys {
		if certificate, ok := key.public.(*ssh.Certificate); ok && !c.isCurrent(certificate, fault.OnClient("ssh-add -L | grep -- -cert- | ssh-keygen -Lf -")) {
			continue
		}
		c.add(agentSigner(ctx, key.public), fmt.Sprintf("ssh-agent (%s)", key.comment))
	}
}

func (c *Choice) addCertified(signer ssh.Signer, file *keyFile) {
	if file.certificate != nil && c.isCurrent(file.certificate, fault.OnClient("ssh-keygen -Lf %s", fault.Tilde(file.certificatePath))) {
		if certified, err := ssh.NewCertSigner(file.certificate, signer); err == nil {
			c.add(certified, fault.Tilde(file.path)+", with its certificate")
		}
	}
	c.add(signer, fault.Tilde(file.path))
}

func (c *Choice) add(signer ssh.Signer, origin string) {
	if !slices.ContainsFunc(c.Keys, func(key Key) bool { return same(key.PublicKey(), signer.PublicKey()) }) {
		c.Keys = append(c.Keys, Key{signer, origin})
	}
}

// isCurrent notes a lapsed certificate. The next command only shows it, since
// each site has its own way of issuing one.
func (c *Choice) isCurrent(certificate *ssh.Certificate, inspect report.Next) bool {
	now := time.Now()
	problem, moment := "expired at", certificate.ValidBefore
	if uint64(now.Unix()) < certificate.ValidAfter {
		problem, moment = "is not valid until", certificate.ValidAfter
	} else if uint64(now.Unix()) < certificate.ValidBefore {
		return true
	}
	c.Lapsed = fault.New(report.CertificateExpired, inspect,
		"the certificate %q %s %s; get a new one from your certificate authority",
		certificate.KeyId, problem, time.Unix(int64(moment), 0).UTC().Format(time.RFC3339))
	return false
}
