package certify

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// MaxSize is the limit for a certificate's file.
const MaxSize = 1 << 20

const ending = "-cert.pub"

// A Folder holds certificates as TARGET@KEY-cert.pub, and those for deploys as TARGET@KEY+APP-cert.pub.
// The zero value holds none.
type Folder string

// A Slot is the place of one certificate.
type Slot struct {
	Folder Folder
	Target string
	Key    ssh.PublicKey
	App    string
}

// Path is the slot's file.
func (s Slot) Path() string { return filepath.Join(string(s.Folder), s.name()+ending) }

// Principal is the name under which the target's line admits the slot's certificate, and no other slot's.
func (s Slot) Principal() string { return "spark-remote-" + s.name() }

// name is unambiguous, since the name of a target or an app has neither @ nor +.
func (s Slot) name() string {
	name := s.Target + "@" + keyDigest(s.Key)
	if s.App != "" {
		name += "+" + s.App
	}
	return name
}

// A Certificate is one that Sign made for its slot, and that is whole.
type Certificate struct {
	*ssh.Certificate
	Slot
	by      string
	allowed []string // digests
}

// Read returns nil, and no error, if the slot is empty.
func (s Slot) Read() (*Certificate, error) {
	if s.Folder == "" {
		return nil, nil
	}
	found, err := read(s.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !slices.Contains(found.ValidPrincipals, s.Principal()):
		err = errors.New("is foreign: it is for another target, key or app")
	case err == nil && keyDigest(found.Certificate.Key) != keyDigest(s.Key):
		err = errors.New("is foreign: it is for another key")
	}
	if err != nil {
		return nil, fault.New(report.KeyInvalid, s.Renew(false), "the certificate %s %v", fault.Tilde(s.Path()), err)
	}
	found.Slot = s
	return found, nil
}

func read(path string) (*Certificate, error) {
	text, err := textfile.Read(path, MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if err != nil {
		return nil, errors.New("can't be read: " + err.Error())
	}
	// Text that can't be cleaned is reported below as no certificate.
	text, _ = textfile.Clean(text)
	key, comment, _, _, _ := ssh.ParseAuthorizedKey(text)
	certificate, isCertificate := key.(*ssh.Certificate)
	if !isCertificate {
		return nil, errors.New("is damaged: the file holds no OpenSSH certificate")
	}
	isOurs := strings.HasPrefix(certificate.KeyId, keyIDPrefix) && len(certificate.ValidPrincipals) > 0
	if !isOurs || certificate.CriticalOptions[forceCommand] == "" {
		return nil, errors.New("is foreign: authorize did not make it")
	}
	checker := ssh.CertChecker{SupportedCriticalOptions: []string{forceCommand}}
	if checker.CheckCert(certificate.ValidPrincipals[0], certificate) != nil || certificate.KeyId != keyID(comment) {
		return nil, errors.New("is damaged: it was changed after it was signed")
	}
	values, _ := url.ParseQuery(comment)
	return &Certificate{
		Certificate: certificate, by: values.Get("by"), allowed: strings.Split(values.Get("allowed"), "."),
	}, nil
}

// IsBy reports whether the authority signed it.
func (c *Certificate) IsBy(authority ssh.PublicKey) bool {
	return keyDigest(c.SignatureKey) == keyDigest(authority)
}

// Has reports whether it was made from exactly these terms.
func (c *Certificate) Has(terms Terms) bool {
	return c.KeyId == keyID(terms.comment()) && c.CriticalOptions[forceCommand] == terms.Command &&
		c.PermitsTunnels() == terms.Tunnels
}

// IsReplaced reports whether its slot now holds another certificate.
func (c *Certificate) IsReplaced() bool {
	current, _ := c.Slot.Read()
	return current != nil && keyDigest(current.Certificate) != keyDigest(c.Certificate)
}

// Allows reports whether the text was among the Allowed of its terms.
func (c *Certificate) Allows(text string) bool { return slices.Contains(c.allowed, digest(text)) }

// PermitsTunnels reports whether it is for a jump host.
func (c *Certificate) PermitsTunnels() bool {
	_, permits := c.Extensions[permitTunnels]
	return permits
}

// Renew is the command that fills the slot, and renews the target's other certificates for the key.
// It permits tunnels if jump is set, or if they are permitted now.
func (s Slot) Renew(jump bool) report.Next {
	base := Slot{Folder: s.Folder, Target: s.Target, Key: s.Key}
	format, words := "authorize %s --by %s", []string{s.Target, s.authority()}
	if current, _ := read(base.Path()); jump || (current != nil && current.PermitsTunnels()) {
		format += " --jump"
	}
	apps := append(s.Folder.Apps()[base.Path()], s.App)
	slices.Sort(apps)
	for _, app := range slices.Compact(apps) {
		if app != "" {
			format += " --deploy %s"
			words = append(words, app)
		}
	}
	return fault.Ours(format, words...)
}

// authority is the path that --by had for this slot, or else for any of the key's. It may be a placeholder.
func (s Slot) authority() string {
	if own, err := read(s.Path()); err == nil {
		return own.by
	}
	for _, path := range s.Folder.For(s.Key) {
		if other, err := read(path); err == nil {
			return other.by
		}
	}
	return "AUTHORITY"
}

// Of lists the files of a target.
func (f Folder) Of(target string) []string {
	return f.list(func(name string) bool { return strings.HasPrefix(name, target+"@") })
}

// For lists the files for a key.
func (f Folder) For(key ssh.PublicKey) []string {
	part := "@" + keyDigest(key)
	return f.list(func(name string) bool { return strings.Contains(name, part) })
}

// Apps lists the apps that have a certificate, by the path of the same target's and key's slot for no app.
func (f Folder) Apps() map[string][]string {
	apps := map[string][]string{}
	for _, path := range f.list(func(name string) bool { return strings.Contains(name, "+") }) {
		base, app, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ending), "+")
		base = filepath.Join(string(f), base+ending)
		apps[base] = append(apps[base], app)
	}
	return apps
}

// Authorities holds the fingerprint of each key that has signed one of the certificates.
func (f Folder) Authorities() map[string]bool {
	authorities := map[string]bool{}
	for _, path := range f.list(func(string) bool { return true }) {
		if found, err := read(path); err == nil {
			authorities[ssh.FingerprintSHA256(found.SignatureKey)] = true
		}
	}
	return authorities
}

func (f Folder) list(wanted func(name string) bool) (paths []string) {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ending) && wanted(entry.Name()) {
			paths = append(paths, filepath.Join(string(f), entry.Name()))
		}
	}
	return paths
}
