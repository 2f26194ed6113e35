package sshkey

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// A keyFile is what an identity file holds.
type keyFile struct {
	path        string
	public      ssh.PublicKey // nil for an encrypted key in old PEM form with no .pub
	certificate certificateFile
	signer      ssh.Signer // nil unless the private key can be used as it is
	encrypted   []byte
	// unusable says why only the agent can sign for this key.
	unusable error
}

// A certificateFile has a nil Certificate if the file is missing or holds none.
type certificateFile struct {
	*ssh.Certificate
	path string
}

func readCertificate(path string) certificateFile {
	certificate, _ := readPublic(path).(*ssh.Certificate)
	return certificateFile{certificate, path}
}

func (f certificateFile) fits(key ssh.PublicKey) bool {
	return f.Certificate != nil && same(f.Key, key)
}

func readKeyFile(path string) (*keyFile, error) {
	data, err := readText(path)
	if err != nil {
		return nil, explainUnreadable(path, err)
	}
	if !bytes.Contains(data, []byte("PRIVATE KEY")) && !bytes.HasPrefix(data, []byte("PuTTY")) {
		if public, _, _, _, err := ssh.ParseAuthorizedKey(data); err == nil {
			return publicOnly(path, public)
		}
	}
	file := parsePrivate(path, data)
	if file.public == nil {
		file.public = readPublic(path + ".pub")
	}
	if info, err := os.Stat(path); err == nil && file.unusable == nil && isOpenToOthers(info) {
		return nil, fault.New(report.KeyPermissions, fault.OnClient("chmod 600 %s", fault.Tilde(path)),
			"the private key %s is open to other accounts (mode %04o)", fault.Tilde(path), info.Mode().Perm())
	}
	file.certificate = readCertificate(path + "-cert.pub")
	return file, nil
}

func explainUnreadable(path string, err error) error {
	shown := fault.Tilde(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(path, ".pub"):
		return fault.New(report.KeyMissing, fault.OnClient("ssh-add -L"),
			"the public key %s does not exist; save the right one of the agent's keys there", shown)
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(report.KeyMissing, fault.OnClient("ssh-keygen -t ed25519 -f %s", shown),
			"the key file %s does not exist; make it, set identity_file to another, "+
				"or set identity_agent if an agent holds the key", shown)
	case errors.Is(err, fs.ErrPermission):
		return fault.New(report.KeyPermissions,
			fault.OnClient(`sudo chown "$(id -un)" %[1]s && chmod 600 %[1]s`, shown),
			"this account may not read the key file %s", shown)
	}
	return fault.New(report.KeyInvalid, fault.OnClient("file %s", shown), "%s is not a key file: %w", shown, err)
}

func parsePrivate(path string, data []byte) *keyFile {
	// openssl ecparam -genkey writes the curve's name before the key.
	if block, rest := pem.Decode(data); block != nil && block.Type == "EC PARAMETERS" {
		data = rest
	}
	signer, err := ssh.ParsePrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		return &keyFile{path: path, public: locked.PublicKey, encrypted: data}
	}
	if err != nil {
		return &keyFile{path: path, unusable: diagnose(fault.Tilde(path), data, err)}
	}
	return &keyFile{path: path, public: signer.PublicKey(), signer: signer}
}

// keyFromVariable reads the text of --identity-env. A runner has nobody to ask, so the key can't be encrypted.
func keyFromVariable(given lane.GivenKey) (*keyFile, error) {
	name := "$" + given.Variable
	inspect := fault.OnClient("printenv %s | wc -l", given.Variable)
	// Text that can't be cleaned is diagnosed below as an empty key.
	text, _ := textfile.Clean(given.Text)
	file := parsePrivate(name, append(text, '\n'))
	switch {
	case file.unusable != nil:
		err := fault.From(file.unusable)
		err.Next = inspect
		return nil, err
	case file.signer == nil:
		return nil, fault.New(report.KeyEncrypted, fault.Ours("authorize --help"),
			"the key in %s is encrypted; store one without a passphrase, and lock it with authorize", name)
	}
	return file, nil
}

// publicOnly handles an identity that is not a private key. A .pub picks one of the
// agent's keys. A certificate's private key may also lie beside it.
func publicOnly(path string, public ssh.PublicKey) (*keyFile, error) {
	private := strings.TrimSuffix(strings.TrimSuffix(path, ".pub"), "-cert")
	file := &keyFile{path: path, public: Plain(public), certificate: readCertificate(private + "-cert.pub")}
	if certificate, ok := public.(*ssh.Certificate); ok {
		file.certificate = certificateFile{certificate, path}
		if private != path {
			beside, err := readKeyFile(private)
			if err != nil && !fault.Is(err, report.KeyMissing) {
				return nil, err
			}
			if err == nil && beside.public != nil && same(beside.public, file.public) {
				beside.certificate = file.certificate
				return beside, nil
			}
		}
	}
	next := fault.OnClient("ssh-add -l")
	if _, err := os.Stat(private); err == nil && private != path {
		next = fault.OnClient("ssh-add %s", fault.Tilde(private))
	}
	file.unusable = fault.New(report.KeyMissing, next,
		"%s is a public key, and no ssh-agent holds its private half; "+
			"add that, set identity_agent to the agent that has it, "+
			"or set identity_file to the private key", fault.Tilde(path))
	return file, nil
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
