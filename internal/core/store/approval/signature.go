package approval

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Signatures are in the format of ssh-keygen -Y sign (OpenSSH's PROTOCOL.sshsig).
// Because of the namespace, an approval can't be used as a login or a signed commit.
// Nor can one of those be used as an approval.
const (
	namespace = "approval@spark-remote"
	magic     = "SSHSIG"
	armour    = "SSH SIGNATURE"
	hashName  = "sha512"
)

// An Approver is a public key whose signature counts.
type Approver struct {
	key     ssh.PublicKey
	comment string
}

// UnmarshalText reads the line of a .pub file. Its errors never repeat the
// text, which may be a private key pasted by mistake.
func (a *Approver) UnmarshalText(text []byte) error {
	key, comment, options, rest, err := ssh.ParseAuthorizedKey(text)
	if err != nil || len(options) > 0 || len(bytes.TrimSpace(rest)) > 0 {
		return errors.New(`an approver is the one line of a .pub file, such as "ssh-ed25519 AAAA… name"`)
	}
	if _, ok := key.(*ssh.Certificate); ok {
		return errors.New("an approver is a plain public key, not a certificate")
	}
	if isWeak(key) {
		return errors.New("an approver's key is too weak; use Ed25519, ECDSA, or RSA of 2048 bits or more")
	}
	*a = Approver{key, comment}
	return nil
}

func isWeak(key ssh.PublicKey) bool {
	if key.Type() == ssh.KeyAlgoRSA {
		return key.(ssh.CryptoPublicKey).CryptoPublicKey().(*rsa.PublicKey).N.BitLen() < 2048
	}
	return key.Type() == "ssh-dss"
}

// String names the approver for the audit log.
func (a Approver) String() string {
	return strings.TrimSpace(ssh.FingerprintSHA256(a.key) + " " + a.comment)
}

// Find returns the approver who has a key.
func Find(approvers []Approver, key ssh.PublicKey) (Approver, bool) {
	for _, approver := range approvers {
		if approver.key != nil && bytes.Equal(approver.key.Marshal(), key.Marshal()) {
			return approver, true
		}
	}
	return Approver{}, false
}

type envelope struct {
	Version                   uint32
	PublicKey                 []byte
	Namespace, Reserved, Hash string
	Signature                 []byte
}

func signedBytes(message []byte) []byte {
	sum := sha512.Sum512(message)
	fields := struct{ Namespace, Reserved, Hash, Sum string }{namespace, "", hashName, string(sum[:])}
	return append([]byte(magic), ssh.Marshal(fields)...)
}

func sign(signer ssh.Signer, message []byte) (string, error) {
	var signature *ssh.Signature
	var err error
	if chooser, ok := signer.(ssh.AlgorithmSigner); ok && signer.PublicKey().Type() == ssh.KeyAlgoRSA {
		signature, err = chooser.SignWithAlgorithm(rand.Reader, signedBytes(message), ssh.KeyAlgoRSASHA512)
	} else {
		signature, err = signer.Sign(rand.Reader, signedBytes(message))
	}
	if err != nil {
		return "", err
	}
	blob := ssh.Marshal(envelope{1, signer.PublicKey().Marshal(), namespace, "", hashName, ssh.Marshal(signature)})
	return string(pem.EncodeToMemory(&pem.Block{Type: armour, Bytes: append([]byte(magic), blob...)})), nil
}

var errBadSignature = errors.New("its signature does not fit this action")

// parseSignature returns an armoured signature, and the key that it claims to be from.
func parseSignature(armoured string) (ssh.PublicKey, *ssh.Signature, error) {
	block, _ := pem.Decode([]byte(armoured))
	if block == nil || block.Type != armour {
		return nil, nil, errBadSignature
	}
	var outer envelope
	blob, ok := bytes.CutPrefix(block.Bytes, []byte(magic))
	if !ok || ssh.Unmarshal(blob, &outer) != nil || outer.Version != 1 {
		return nil, nil, errBadSignature
	}
	var signature ssh.Signature
	if err := ssh.Unmarshal(outer.Signature, &signature); err != nil {
		return nil, nil, errBadSignature
	}
	key, err := ssh.ParsePublicKey(outer.PublicKey)
	if err != nil {
		return nil, nil, errBadSignature
	}
	return key, &signature, nil
}

// verify returns the approver who signed the message.
func verify(approvers []Approver, message []byte, armoured string) (Approver, error) {
	key, signature, err := parseSignature(armoured)
	if err != nil {
		return Approver{}, err
	}
	if signature.Format == ssh.KeyAlgoRSA { // That is RSA with SHA-1.
		return Approver{}, errBadSignature
	}
	approver, ok := Find(approvers, key)
	if !ok {
		return Approver{}, errors.New("its key is not among the approvers in policy.toml")
	}
	// We check with our own namespace and hash, whatever the envelope claims.
	if approver.key.Verify(signedBytes(message), signature) != nil {
		return Approver{}, errBadSignature
	}
	return approver, nil
}
