package sshkey

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// maxAuthTries is how many keys a default sshd will look at.
const maxAuthTries = 6

// A chooser builds the Choice for one target.
type chooser struct {
	Choice
	ctx    context.Context
	ring   *Ring
	target targets.Target
	agent  *sshAgent
	// certificate is the target's certificate_file. It goes with whichever key it fits.
	certificate certificateFile
}

func (c *chooser) readCertificate() {
	name := c.target.CertificateFile
	if name == "" {
		return
	}
	path, _ := textfile.ExpandHome(name)
	c.certificate = readCertificate(path)
	if c.certificate.Certificate == nil {
		// As in OpenSSH, the plain key is still tried. A short-lived certificate may be gone for now.
		c.Lapsed = fault.New(report.KeyMissing, fault.OnClient("ssh-keygen -Lf %s", name),
			"certificate_file %s is missing, or is not an SSH certificate", name)
	}
}

// hasMoreInAgent reports whether the target names an agent, and that holds any key.
func (c *chooser) hasMoreInAgent() bool {
	if c.target.IdentityAgent == "" {
		return false
	}
	held, _ := c.agent.keys()
	return len(held) > 0
}

// onlyFile unlocks the key at once, since there is no other that might do.
func (c *chooser) onlyFile(file *keyFile) (Choice, error) {
	if c.addReadyFile(file) {
		return c.Choice, nil
	}
	if file.unusable != nil {
		return Choice{}, cmp.Or(c.Lapsed, c.agent.forSocket(file.unusable))
	}
	signer, err := c.ring.unlock(c.ctx, file, c.target.Name, c.agent)
	if err != nil {
		return Choice{}, err
	}
	c.addWithCertificates(signer, fault.Tilde(file.path), file.certificate)
	return c.Choice, nil
}

func (c *chooser) severalFiles(names []string) (Choice, error) {
	if problems := c.addFiles(names); len(problems) > 0 {
		c.PassedOver = problems[0]
	}
	if c.target.IdentityAgent != "" {
		held, _ := c.agent.keys()
		c.addAgentKeys(held)
	}
	if len(c.Keys) == 0 {
		return Choice{}, cmp.Or(c.PassedOver, c.Lapsed)
	}
	return c.Choice, nil
}

func (c *chooser) usualKeys() (Choice, error) {
	for _, problem := range c.addFiles(usualFiles) {
		if c.PassedOver == nil && !fault.Is(problem, report.KeyMissing) {
			c.PassedOver = problem
		}
	}
	fromFiles := c.Keys
	c.Keys = nil
	// If the agent holds many keys, we try the first few, then the key files, and then the rest.
	held, agentErr := c.agent.keys()
	first := min(len(held), max(maxAuthTries-len(fromFiles), 0))
	c.addAgentKeys(held[:first])
	for _, key := range fromFiles {
		c.add(key.Signer, key.Origin)
	}
	c.addAgentKeys(held[first:])
	if len(c.Keys) == 0 {
		return Choice{}, cmp.Or(c.Lapsed, c.PassedOver, c.noKey(agentErr))
	}
	return c.Choice, nil
}

// noKey does not advise a new key, because the real one may be in an agent that we were not told about.
func (c *chooser) noKey(agentErr error) error {
	err := fault.New(report.KeyMissing,
		fault.OnClient("ssh -G %s | grep -i '^identity'", cmp.Or(c.target.Host, "localhost")),
		"there is no key to log in with: identity_file is not set, ssh-agent holds none, and ~/.ssh has no usable "+
			"id_ed25519, id_ecdsa or id_rsa. If ssh gets in, set identity_agent or identity_file to what it uses")
	if agentErr != nil {
		err.Details = []string{"ssh-agent: " + agentErr.Error()}
	}
	return err
}

// addFiles adds each file that can be used, and returns why the others can't.
func (c *chooser) addFiles(names []string) (problems []error) {
	var locked []*keyFile
	for _, name := range names {
		file, err := c.ring.file(name)
		switch {
		case err != nil:
			problems = append(problems, err)
		case c.addReadyFile(file):
		case file.unusable != nil:
			problems = append(problems, c.agent.forSocket(file.unusable))
		case file.public == nil:
			problems = append(problems, fault.New(report.KeyEncrypted, rewriteKey(file),
				"%s is encrypted in the old PEM format, and has no .pub file to offer in its place", name))
		default:
			locked = append(locked, file)
		}
	}
	// Encrypted keys come last, and are unlocked only once the server has said that it would take them.
	for _, file := range locked {
		c.addWithCertificates(c.unlockingSigner(file), fault.Tilde(file.path), file.certificate)
	}
	return problems
}

func (c *chooser) unlockingSigner(file *keyFile) ssh.Signer {
	return deferredSigner{file.public, func(data []byte, algorithm string) (*ssh.Signature, error) {
		signer, err := c.ring.unlock(c.ctx, file, c.target.Name, c.agent)
		if err != nil {
			return nil, err
		}
		return signer.(ssh.AlgorithmSigner).SignWithAlgorithm(rand.Reader, data, algorithm)
	}}
}

// addReadyFile adds a file's key if it needs no passphrase from us, and reports whether it did.
func (c *chooser) addReadyFile(file *keyFile) bool {
	origin := fault.Tilde(file.path)
	if file.signer != nil {
		c.addWithCertificates(file.signer, origin, file.certificate)
		return true
	}
	if file.public == nil {
		return false
	}
	held, _ := c.agent.keys()
	for _, key := range held {
		if same(key.public, file.public) {
			c.addWithCertificates(c.agent.signer(c.ctx, key.public), origin, file.certificate)
		} else if same(Plain(key.public), file.public) {
			c.addAgentKeys([]agentKey{key})
		}
	}
	return slices.ContainsFunc(c.Keys, func(key Key) bool { return same(Plain(key.PublicKey()), file.public) })
}

func (c *chooser) addAgentKeys(keys []agentKey) {
	for _, key := range keys {
		certificate, certified := key.public.(*ssh.Certificate)
		if certified && !c.checkCurrent(certificate, fault.OnClient("ssh-add -L | grep -- -cert- | ssh-keygen -Lf -")) {
			continue
		}
		c.addWithCertificates(c.agent.signer(c.ctx, key.public),
			fmt.Sprintf("ssh-agent (%s)", key.comment), certificateFile{})
	}
}

// addWithCertificates adds each current certificate of a key, and then the plain key.
func (c *chooser) addWithCertificates(signer ssh.Signer, origin string, own certificateFile) {
	for _, file := range []certificateFile{c.certificate, own} {
		if !file.fits(signer.PublicKey()) {
			continue
		}
		if !c.checkCurrent(file.Certificate, fault.OnClient("ssh-keygen -Lf %s", fault.Tilde(file.path))) {
			continue
		}
		if certified, err := ssh.NewCertSigner(file.Certificate, signer); err == nil {
			c.add(certified, origin+", with its certificate")
		}
	}
	c.add(signer, origin)
}

func (c *chooser) add(signer ssh.Signer, origin string) {
	if !slices.ContainsFunc(c.Keys, func(key Key) bool { return same(key.PublicKey(), signer.PublicKey()) }) {
		c.Keys = append(c.Keys, Key{Signer: signer, Origin: origin})
	}
}

// checkCurrent reports whether a certificate is valid now, and sets Lapsed if it is not.
// The next command only shows the certificate, since each site has its own way of issuing one.
func (c *chooser) checkCurrent(certificate *ssh.Certificate, inspect report.Next) bool {
	now := uint64(time.Now().Unix())
	var problem string
	switch {
	case now < certificate.ValidAfter:
		problem = "is not valid until " + formatTime(certificate.ValidAfter)
	case now >= certificate.ValidBefore:
		problem = "expired at " + formatTime(certificate.ValidBefore)
	default:
		return true
	}
	c.Lapsed = fault.New(report.CertificateExpired, inspect,
		"the certificate %q %s; get a new one from your certificate authority", certificate.KeyId, problem)
	return false
}

func formatTime(seconds uint64) string {
	return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339)
}
