package importer

import (
	"bytes"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/report"
)

// readRevoked reads a file of RevokedHostKeys. If it can't, ssh trusts no host, so the import stops.
func (s *Source) readRevoked(path string) error {
	path, _ = textfile.ExpandHome(path)
	if _, done := s.revoked[path]; done {
		return nil
	}
	data, err := textfile.Read(path, maxKnownHosts)
	if err != nil {
		unreadable := fault.From(textfile.Unreadable(path, err))
		unreadable.Message = "can't read the file of RevokedHostKeys: " + unreadable.Message
		return unreadable
	}
	if body, isKRL := bytes.CutPrefix(data, []byte("SSHKRL\n\x00")); isKRL {
		s.revoked[path], err = parseKRL(path, body)
	} else {
		s.revoked[path], err = parseKeyList(path, data)
	}
	return err
}

func parseKeyList(path string, data []byte) ([]ssh.PublicKey, error) {
	place := textfile.Place{Path: path}
	text, err := textfile.Clean(data)
	if err != nil {
		return nil, place.Errorf("%v", err)
	}
	var keys []ssh.PublicKey
	for line := range strings.Lines(string(text)) {
		place.Line++
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		// Read as a line of known_hosts, it gets the same check for joined lines.
		file, err := knownhosts.Parse(path, []byte("@revoked * "+line))
		if err != nil {
			return nil, place.Errorf(
				"RevokedHostKeys names this file, but the line is not one public key of a type that we know")
		}
		keys = append(keys, file.Revocations()...)
	}
	return keys, nil
}

// parseKRL reads a key revocation list of OpenSSH's PROTOCOL.krl, after its magic. known_hosts can
// only revoke whole keys, so a list that revokes by hash or by serial number can't be carried over.
func parseKRL(path string, body cryptobyte.String) ([]ssh.PublicKey, error) {
	const headerSize, explicitKeys = 4 + 8 + 8 + 8, 2
	refusal := fault.New(report.ConfigInvalid, fault.OnClient("ssh-keygen -Q -l -f %s", fault.Tilde(path)),
		"%s, which RevokedHostKeys names, is damaged, "+
			"or revokes by hash or by certificate. Only whole keys can be carried over; "+
			"import a copy of the configuration that names a list of public keys", fault.Tilde(path))
	var reserved, comment cryptobyte.String
	if !body.Skip(headerSize) || !readString(&body, &reserved) || !readString(&body, &comment) {
		return nil, refusal
	}
	var keys []ssh.PublicKey
	for !body.Empty() {
		var kind uint8
		var section, blob cryptobyte.String
		if !body.ReadUint8(&kind) || kind != explicitKeys || !readString(&body, &section) {
			return nil, refusal
		}
		for !section.Empty() {
			if !readString(&section, &blob) {
				return nil, refusal
			}
			key, err := ssh.ParsePublicKey(blob)
			if err != nil {
				return nil, refusal
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// readString reads a string of SSH's wire format: four bytes of length, and then its bytes.
func readString(from, into *cryptobyte.String) bool {
	var length uint32
	return from.ReadUint32(&length) && from.ReadBytes((*[]byte)(into), int(length))
}
