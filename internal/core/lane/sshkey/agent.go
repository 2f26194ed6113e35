package sshkey

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// maxAgentCalls is how many requests an agent gets at once. It refuses connections once 128 are waiting.
const maxAgentCalls = 64

// An sshAgent is one agent's socket. Its keys are listed at most once.
type sshAgent struct {
	setting string // a target's identity_agent
	keys    func() ([]agentKey, error)
	calls   chan struct{} // holds a value for each request under way
}

// An agentKey is a key or certificate that an agent holds.
type agentKey struct {
	public  ssh.PublicKey
	comment string
}

func newAgent(setting string) *sshAgent {
	a := &sshAgent{setting: setting, calls: make(chan struct{}, maxAgentCalls)}
	a.keys = sync.OnceValues(a.list)
	return a
}

func (a *sshAgent) isDefault() bool { return a.setting == "" || a.setting == "SSH_AUTH_SOCK" }

func (a *sshAgent) socket() (string, error) {
	switch {
	case a.setting == "none":
		return "", errors.New("identity_agent is none")
	case !a.isDefault():
		return textfile.ExpandHome(a.setting)
	case os.Getenv("SSH_AUTH_SOCK") == "":
		return "", errors.New("SSH_AUTH_SOCK is not set")
	}
	return os.Getenv("SSH_AUTH_SOCK"), nil
}

// call gives each request its own connection, which ctx can then close.
func (a *sshAgent) call(ctx context.Context, request func(agent.ExtendedAgent) error) error {
	socket, err := a.socket()
	if err != nil {
		return err
	}
	release, err := lane.Take(ctx, a.calls)
	if err != nil {
		return err
	}
	defer release()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return request(agent.NewClient(conn))
}

func (a *sshAgent) list() ([]agentKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	var held []*agent.Key
	err := a.call(ctx, func(client agent.ExtendedAgent) (err error) {
		held, err = client.List()
		return err
	})
	if ctx.Err() != nil {
		return nil, errors.New("it did not answer in 3s")
	}
	var keys []agentKey
	for _, key := range held {
		if public, err := ssh.ParsePublicKey(key.Blob); err == nil {
			keys = append(keys, agentKey{public, key.Comment})
		}
	}
	if len(keys) == 0 && len(held) > 0 {
		return nil, errors.New("it holds only keys of a type that is not supported, such as " + held[0].Format)
	}
	return keys, err
}

// forSocket makes a next command that starts with ssh-add reach this agent.
// If the usual agent does not answer, the command starts one first.
func (a *sshAgent) forSocket(cause error) error {
	err := fault.From(cause)
	_, silent := a.keys()
	if silent != nil {
		err.Details = append(slices.Clip(err.Details), "ssh-agent: "+silent.Error())
	}
	switch {
	case !strings.HasPrefix(err.Next.Command, "ssh-add "), a.setting == "none":
	case !a.isDefault():
		err.Next.Command = "SSH_AUTH_SOCK=" + fault.Quote(a.setting) + " " + err.Next.Command
	case silent != nil:
		err.Next.Command = `eval "$(ssh-agent)" && ` + err.Next.Command
	}
	return err
}

func (a *sshAgent) signer(ctx context.Context, public ssh.PublicKey) ssh.Signer {
	flags := map[string]agent.SignatureFlags{
		ssh.KeyAlgoRSASHA256: agent.SignatureFlagRsaSha256,
		ssh.KeyAlgoRSASHA512: agent.SignatureFlagRsaSha512,
	}
	return deferredSigner{public, func(data []byte, algorithm string) (*ssh.Signature, error) {
		var signature *ssh.Signature
		err := a.call(ctx, func(client agent.ExtendedAgent) (err error) {
			signature, err = client.SignWithFlags(public, data, flags[algorithm])
			return err
		})
		if err != nil {
			// A key from ssh-add -h signs only for a client that sends session-bind, and our library can't.
			return nil, a.forSocket(fault.New(report.KeyMissing, fault.OnClient("ssh-add -l"),
				"ssh-agent lists the key, but did not sign with it (%w). It may wait for a confirmation or a touch. "+
					"A key that ssh-add -h limits to some hosts can't be used here; add it without -h", err))
		}
		return signature, nil
	}}
}

// A deferredSigner finds its private key only when a signature is needed.
type deferredSigner struct {
	public ssh.PublicKey
	sign   func(data []byte, algorithm string) (*ssh.Signature, error)
}

func (s deferredSigner) PublicKey() ssh.PublicKey { return s.public }

func (s deferredSigner) Sign(_ io.Reader, data []byte) (*ssh.Signature, error) {
	return s.sign(data, "")
}

func (s deferredSigner) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	return s.sign(data, algorithm)
}
