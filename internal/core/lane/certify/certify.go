// Package certify makes and reads the OpenSSH certificates of a locked key.
//
// A host has one line, which trusts an authority for principals that name the locked key and the target.
// What the key may run is the force-command of its certificate, so that can change without the host.
// sshd enforces both. Nothing that this package reads is a guard: it only names a fault early.
package certify

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	forceCommand  = "force-command"
	permitTunnels = "permit-port-forwarding"
	keyIDPrefix   = "spark-remote "
)

// MaxTargets is how many targets may share a certificate. sshd takes 256 principals, but each target has a copy.
const MaxTargets = 64

// Terms are what a certificate allows.
type Terms struct {
	Key ssh.PublicKey
	// App is empty, unless the certificate is for deploys of that app.
	App     string
	Command string
	// Tunnels has an effect only where the host's line permits them too.
	Tunnels bool
	// Allowed says in words what Command allows. The next authorize shows what is not among these.
	Allowed []string
	// By is the path of the authority, for the command that makes the certificate again.
	By string
}

// Sign returns the contents of a certificate's file. sshd admits it wherever any one of its principals
// fits, so each of the targets must be allowed all of the terms.
func Sign(terms Terms, targets []string, authority ssh.Signer) ([]byte, error) {
	var principals []string
	for _, target := range targets {
		principals = append(principals, Slot{Target: target, Key: terms.Key, App: terms.App}.Principal())
	}
	certificate := &ssh.Certificate{
		Key:             terms.Key,
		CertType:        ssh.UserCert,
		KeyId:           keyID(terms.comment()),
		ValidPrincipals: principals,
		ValidBefore:     ssh.CertTimeInfinity,
		Permissions:     ssh.Permissions{CriticalOptions: map[string]string{forceCommand: terms.Command}},
	}
	if terms.Tunnels {
		certificate.Extensions = map[string]string{permitTunnels: ""}
	}
	if err := certificate.SignCert(rand.Reader, authority); err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "%s %s\n", bytes.TrimSpace(ssh.MarshalAuthorizedKey(certificate)), terms.comment()), nil
}

// Digest is the same for terms that one certificate can serve.
func (t Terms) Digest() string {
	return digest(fmt.Sprintln(keyDigest(t.Key), t.App, t.Tunnels, t.Command, t.comment()))
}

// comment holds the terms that mean nothing to sshd.
func (t Terms) comment() string {
	var allowed []string
	for _, text := range t.Allowed {
		allowed = append(allowed, digest(text))
	}
	return url.Values{"by": {t.By}, "allowed": {strings.Join(allowed, ".")}}.Encode()
}

// keyID puts a file's comment under the signature. So an edit of the comment can't hide a question from review.
func keyID(comment string) string { return keyIDPrefix + digest(comment) }

func keyDigest(key ssh.PublicKey) string { return digest(string(key.Marshal())) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}
