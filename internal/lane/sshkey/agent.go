package sshkey

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

// withAgent gives each request its own connection, which ctx can then close.
func withAgent(ctx context.Context, use func(agent.ExtendedAgent) error) error {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return errors.New("SSH_AUTH_SOCK is not set")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return use(agent.NewClient(conn))
}

// An agentKey is a key or certificate that the agent holds.
type agentKey struct {
	public  ssh.PublicKey
	comment string
}

func listAgent() ([]agentKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	var keys []agentKey
	err := withAgent(ctx, func(client agent.ExtendedAgent) error {
		held, err := client.List()
		for _, key := range held {
			if public, err := ssh.ParsePublicKey(key.Blob); err == nil {
				keys = append(keys, agentKey{public, key.Comment})
			}
		}
		return err
	})
	if ctx.Err() != nil {
		err = errors.New("it did not answer in 3s")
	}
	return keys, err
}

func agentSigner(ctx context.Context, public ssh.PublicKey) ssh.Signer {
	return deferredSigner{public, func(data []byte, algorithm string) (signature *ssh.Signature, err error) {
		flags := map[string]agent.SignatureFlags{ssh.KeyAlgoRSASHA256: agent.SignatureFlagRsaSha256, ssh.KeyAlgoRSASHA512: agent.SignatureFlagRsaSha512}
		err = withAgent(ctx, func(client agent.ExtendedAgent) error {
			signature, err = client.SignWithFlags(public, data, flags[algorithm])
			return err
		})
		if err != nil {
			return nil, fault.New(report.KeyMissing, fault.OnClient("ssh-add -l"), "ssh-agent lists the key, but did not sign with it; it may wait for a confirmation or a touch (%v)", err)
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
