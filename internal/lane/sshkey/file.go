package sshkey

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
	"github.com/spark-remote/spark-remote/report"
)

// A keyFile is what an identity file holds.
type keyFile struct {
	path            string
	public          ssh.PublicKey // nil for an encrypted key in old PEM form with no .pub
	certificate     *ssh.Certificate
	certificatePath string
	signer          ssh.Signer // nil unless the private key can be used as it is
	encrypted       []byte
	// unusable says why only the agent can sign for this key.
	unusable error
}

func readKeyFile(path string) (*keyFile, error) {
	shown := fault.Tilde(path)
	data, err := readText(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(path, ".pub"):
		return nil, fault.New(report.KeyMissing, fault.OnClient("ssh-add -L"), "the public key %s does not exist; save the right one of the agent's keys there", shown)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(report.KeyMissing, fault.OnClient("ssh-keygen -t ed25519 -f %s", shown),
			"the key file %s does not exist; make it, or set identity_file to another", shown)
	case errors.Is(err, fs.ErrPermission):
		return nil, fault.New(report.KeyPermissions, fault.OnClient(`sudo chown "$(id -un)" %[1]s && chmod 600 %[1]s`, shown), "this account may not read the key file %s", shown)
	case err != nil:
		return nil, fault.New(report.KeyInvalid, fault.OnClient("file %s", shown), "%s is not a key file: %v", shown, err)
	}
	file := &keyFile{path: path}
	if !bytes.Contains(data, []byte("PRIVATE KEY")) {
		if public, _, _, _, err := ssh.ParseAuthorizedKey(data); err == nil && !bytes.HasPrefix(data, []byte("PuTTY")) {
			return publicOnly(path, public)
		}
	}
	file.signer, err = ssh.ParsePrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		file.public, file.encrypted = locked.PublicKey, data
	} else if err != nil {
		file.unusable = diagnose(shown, data, err)
	} else {
		file.public = file.signer.PublicKey()
	}
	if file.public == nil {
		file.public = readPublic(path + ".pub")
	}
	if info, err := os.Stat(path); file.unusable == nil && err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		return nil, fault.New(report.KeyPermissions, fault.OnClient("chmod 600 %s", shown),
			"the private key %s is open to other accounts (mode %04o)", shown, info.Mode().Perm())
	}
	file.findCertificate(path + "-cert.pub")
	return file, nil
}

// publicOnly handles an identity that is a .pub, which picks a key of the
// agent's, or a certificate, whose private key lies beside it.
func publicOnly(path string, public ssh.PublicKey) (*keyFile, error) {
	file := &keyFile{path: path, public: public}
	private := strings.TrimSuffix(strings.TrimSuffix(path, ".pub"), "-cert")
	if certificate, ok := public.(*ssh.Certificate); ok {
		if private != path {
			beside, err := readKeyFile(private)
			if err == nil && beside.public != nil && same(beside.public, certificate.Key) {
				beside.certificate, beside.certificatePath = certificate, path
				return beside, nil
			} else if err != nil && !fault.Is(err, report.KeyMissing) {
				return nil, err
			}
		}
		file.public, file.certificate, file.certificatePath = certificate.Key, certificate, path
	} else {
		file.findCertificate(private + "-cert.pub")
	}
	next := fault.OnClient("ssh-add -l")
	if _, err := os.Stat(private); err == nil && private != path {
		next = fault.OnClient("ssh-add %s", fault.Tilde(private))
	}
	file.unusable = fault.New(report.KeyMissing, next,
		"%s is a public key, and no ssh-agent holds its private half; add that, or set identity_file to the private key", fault.Tilde(path))
	return file, nil
}

func (f *keyFile) findCertificate(path string) {
	if certificate, ok := readPublic(path).(*ssh.Certificate); ok && f.public != nil && same(certificate.Key, f.public) {
		f.certificate, f.certificatePath = certificate, path
	}
}

func readText(path string) ([]byte, error) {
	data, err := textfile.Read(path, 1<<20)
	if err != nil {
		return nil, err
	}
	return textfile.Clean(data)
}

func readPublic(path string) ssh.PublicKey {
	data, _ := readText(path)
	public, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return public
}

func same(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// diagnose names the ways of getting a key wrong that the library reports alike,
// as "no key found". It never quotes the file.
func diagnose(shown string, data []byte, err error) error {
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	invalid := func(fix, problem string) error {
		return fault.New(report.KeyInvalid, fault.OnClient(fix, shown), "%s %s", shown, problem)
	}
	const convert = "cp -p %[1]s %[1]s.orig && puttygen %[1]s.orig -O private-openssh-new -o %[1]s"
	const inspect = "ssh-keygen -y -f %s"
	// One command undoes all three ways of pasting, which often come together.
	const unpaste = `perl -0777 -pi -e 's/(\\r)?\\n/\n/g; tr/\x22\x27//d; s/(KEY-----) +/$1\n/g; s/ +(-----END)/\n$1/; s/(\S{40,}) /$1\n/g; s/^\s+//mg' %s`
	block, _ := pem.Decode(data)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return invalid("ls -l %s", "is empty; in CI, the secret that fills it may be unset")
	case has("PuTTY-User-Key-File"):
		return invalid(convert, "is in PuTTY's PPK format; convert it to OpenSSH's")
	case has("BEGIN SSH2 ENCRYPTED PRIVATE"):
		return invalid(convert, "is in ssh.com's format; convert it to OpenSSH's")
	case has("PUBLIC KEY"), has("BEGIN CERTIFICATE"), has("BEGIN PGP"):
		return invalid("head -n 1 %s", "is a public key, an X.509 certificate or a PGP key, not an SSH private key")
	case has("BEGIN ENCRYPTED PRIVATE KEY"):
		return fault.New(report.KeyEncrypted, fault.OnClient("ssh-keygen -p -f %s", shown), "%s is encrypted PKCS#8, which can't be opened here; rewrite it in OpenSSH's format", shown)
	case block != nil && strings.Contains(err.Error(), "unhandled key type"):
		return invalid("ssh-add %s", "is of a type, such as a security key, that can only be used through ssh-agent")
	case block != nil:
		return invalid(inspect, "is damaged: "+strings.TrimPrefix(err.Error(), "ssh: "))
	case has(`-----\n`), has(`-----\r\n`):
		return invalid(unpaste, `has the two characters \n where its line breaks should be`)
	case !has("-----BEGIN"):
		return invalid(inspect, "has no BEGIN line: it is not a private key, is still base64-encoded, or was pasted in part")
	case !has("-----END"):
		return invalid(inspect, "has no END line, so it was cut short; copy it again")
	case bytes.Count(bytes.TrimSpace(data), []byte("\n")) == 0:
		return invalid(unpaste, "was pasted onto one line, and needs its line breaks")
	case has(" -----BEGIN"), has("\t-----BEGIN"), has(" -----END"), has("\t-----END"), has(`"-----BEGIN`), has(`'-----BEGIN`):
		return invalid(unpaste, "is indented or quoted, as when it is pasted from YAML")
	}
	return invalid(inspect, "is damaged between its BEGIN and END lines; copy it again")
}
