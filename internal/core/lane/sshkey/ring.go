// Package sshkey finds the keys with which we log in or sign: in a file, in a variable, in
// ssh-agent, or behind a passphrase. A private key is only ever held in memory.
package sshkey

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/certify"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Ring reads each key file once, and lists each agent's keys once. It is safe for concurrent use.
type Ring struct {
	env         lane.Env
	variableKey func() (*keyFile, error)
	agents      sync.Map // identity_agent → *sshAgent
	files       sync.Map // path → func() (*keyFile, error)

	unlocking  sync.Mutex // guards the rest, and lets one prompt show at a time
	unlocked   map[string]ssh.Signer
	refused    map[guess]bool   // each try takes a noticeable time, so none is repeated
	asked      map[string]error // path → why asking did not help
	keyringErr error
}

// NewRing uses env's Secret and AskSecret only for an encrypted key.
func NewRing(env lane.Env) *Ring {
	return &Ring{
		env: env, variableKey: sync.OnceValues(func() (*keyFile, error) { return keyFromVariable(env.Key) }),
		unlocked: map[string]ssh.Signer{}, refused: map[guess]bool{}, asked: map[string]error{},
	}
}

// A Key can sign, and says where it is from.
type Key struct {
	ssh.Signer
	Origin string
	// Locked is the certificate that this key is, if that is one from authorize.
	Locked *certify.Certificate
}

// A Choice is the keys to offer, best first.
type Choice struct {
	Keys []Key
	// Lapsed, if not nil, is the error for a certificate that was left out. It is
	// the likely cause if the other keys are rejected.
	Lapsed error
	// PassedOver, if not nil, says why one of several files could not be used.
	PassedOver error
}

var usualFiles = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// Choose returns the keys to offer for a target. They sign only while ctx lasts.
//
// A key from the command line replaces all others. Otherwise they are the target's key files,
// followed by the keys of an agent that it names. A target that names no file gets the agent's
// keys and those of the usual files.
func (r *Ring) Choose(ctx context.Context, target targets.Target) (Choice, error) {
	c := &chooser{ctx: ctx, ring: r, target: target, agent: r.agent(target.IdentityAgent)}
	if r.hasGivenKey() {
		file, err := r.firstFile(target)
		if err != nil {
			return Choice{}, err
		}
		return c.onlyFile(file)
	}
	c.readCertificate()
	names := namedFiles(target)
	switch {
	case len(names) == 0:
		return c.usualKeys()
	case len(names) > 1 || c.hasMoreInAgent():
		return c.severalFiles(names)
	}
	file, err := r.file(names[0])
	if err != nil {
		return Choice{}, err
	}
	return c.onlyFile(file)
}

// Public returns the one key that a target logs in with, and where it is from. It does not
// unlock the key if that can be helped, and it does not guess between several.
func (r *Ring) Public(ctx context.Context, target targets.Target) (key ssh.PublicKey, origin string, err error) {
	if r.hasGivenKey() || len(namedFiles(target)) > 0 {
		file, err := r.firstFile(target)
		if err != nil {
			return nil, "", err
		}
		if file.public != nil {
			return file.public, fault.Tilde(file.path), nil
		}
		c := &chooser{ctx: ctx, ring: r, target: target, agent: r.agent(target.IdentityAgent)}
		choice, err := c.onlyFile(file)
		if err != nil {
			return nil, "", err
		}
		return Plain(choice.Keys[0].PublicKey()), fault.Tilde(file.path), nil
	}
	choice, err := r.Choose(ctx, target)
	if err != nil {
		return nil, "", err
	}
	first := Plain(choice.Keys[0].PublicKey())
	if slices.ContainsFunc(choice.Keys, func(key Key) bool { return !same(Plain(key.PublicKey()), first) }) {
		return nil, "", fault.New(report.Usage,
			fault.OnClient("ssh-keygen -t ed25519 -f %s", "~/.ssh/spark-remote-"+target.Name),
			"%s has no identity_file, and could log in with any of several keys; "+
				"give it one of its own and set identity_file to that, or name one with -i", target.Name)
	}
	return first, choice.Keys[0].Origin, nil
}

// Plain returns the key that a certificate is for. It returns any other key as it is.
func Plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func (r *Ring) hasGivenKey() bool { return r.env.Key.Path != "" || r.env.Key.Variable != "" }

// firstFile returns the key from the command line, or else the first that the target names.
func (r *Ring) firstFile(target targets.Target) (*keyFile, error) {
	if r.env.Key.Variable != "" {
		return r.variableKey()
	}
	return r.file(cmp.Or(append([]string{r.env.Key.Path}, namedFiles(target)...)...))
}

func namedFiles(target targets.Target) []string {
	if target.IdentityFile == "" {
		return target.IdentityFiles
	}
	return append([]string{target.IdentityFile}, target.IdentityFiles...)
}

func (r *Ring) agent(setting string) *sshAgent {
	found, _ := r.agents.LoadOrStore(setting, newAgent(setting))
	return found.(*sshAgent)
}

func (r *Ring) file(name string) (*keyFile, error) {
	path, err := textfile.ExpandHome(name)
	if err != nil {
		return nil, fault.New(report.KeyMissing, fault.OnClient(`echo "$HOME"`), "can't find %s: %w", name, err)
	}
	read, _ := r.files.LoadOrStore(path, sync.OnceValues(func() (*keyFile, error) { return readKeyFile(path) }))
	return read.(func() (*keyFile, error))()
}
