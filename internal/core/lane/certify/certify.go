// Package certify makes and reads the OpenSSH certificates of a locked key.
//
// A host has one line, which trusts an authority for principals that are derived from the locked key.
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

// Principal is the name under which a host's line admits a key's certificates for an app, or for no app.
func Principal(key ssh.PublicKey, app string) string {
	if app == "" {
		return "spark-remote-" + keyDigest(key)
	}
	return "spark-remote-" + keyDigest(key) + "-deploy-" + app
}

// Sign returns the contents of a certificate's file.
func Sign(terms Terms, authority ssh.Signer) ([]byte, error) {
	certificate := &ssh.Certificate{
		Key:      terms.Key,
		CertType: ssh.UserCert,
		KeyId:    keyID(terms.comment()),
		// sshd admits a certificate if any one of its principals fits, so it must never have a second.
		ValidPrincipals: []string{Principal(terms.Key, terms.App)},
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
	return digest(fmt.Sprintln(Principal(t.Key, t.App), t.Tunnels, t.Command, t.comment()))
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
