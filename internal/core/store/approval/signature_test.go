package approval

import (
	"crypto/rand"
	"crypto/rsa"
	"io"
	"testing"

	"golang.org/x/crypto/ssh"
)

// A sha1Signer signs with SHA-1, whatever it is asked for.
type sha1Signer struct{ ssh.AlgorithmSigner }

func (s sha1Signer) SignWithAlgorithm(random io.Reader, data []byte, _ string) (*ssh.Signature, error) {
	return s.AlgorithmSigner.SignWithAlgorithm(random, data, ssh.KeyAlgoRSA)
}

func TestAnApprovalSignedWithSHA1IsRefused(t *testing.T) {
	signer := must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 2048)))).(ssh.AlgorithmSigner)
	approvers := []Approver{{key: signer.PublicKey()}}
	message := []byte("an action")
	if _, err := verify(approvers, message, must(sign(signer, message))); err != nil {
		t.Fatalf("with SHA-512: %v", err)
	}
	if _, err := verify(approvers, message, must(sign(sha1Signer{signer}, message))); err == nil {
		t.Error("a SHA-1 signature was accepted")
	}
}
