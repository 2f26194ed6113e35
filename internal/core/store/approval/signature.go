package approval

import (
	"bytes"
	"crypto/rsa"
	"errors"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Signatures are in the format of ssh-keygen -Y sign (OpenSSH's PROTOCOL.sshsig).
// Because of the namespace, an approval can't be used as a login or a signed commit.
// Nor can one of those be used as an approval.
const namespace = "approval@spark-remote"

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

func sign(signer ssh.Signer, message []byte) (string, error) {
	signature, err := sshsig.Sign(bytes.NewReader(message), signer, sshsig.HashSHA512, namespace)
	if err != nil {
		return "", err
	}
	return string(sshsig.Armor(signature)), nil
}

var errBadSignature = errors.New("its signature does not fit this action")

// verify returns the approver who signed the message.
func verify(approvers []Approver, message []byte, armoured string) (Approver, error) {
	signature, err := sshsig.Unarmor([]byte(armoured)) // This refuses RSA with SHA-1.
	if err != nil {
		return Approver{}, errBadSignature
	}
	approver, ok := Find(approvers, signature.PublicKey)
	if !ok {
		return Approver{}, errors.New("its key is not among the approvers in policy.toml")
	}
	// We check with our own namespace and hash, whatever the signature claims.
	if sshsig.Verify(bytes.NewReader(message), signature, approver.key, sshsig.HashSHA512, namespace) != nil {
		return Approver{}, errBadSignature
	}
	return approver, nil
}
