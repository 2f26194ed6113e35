package tree

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"regexp"
	"strings"
	"sync"
)

const (
	chunkSize = 128 << 10
	// keyWindow is room for a key's first line, its headers and the start of its body. Chunks overlap by more than
	// that, so one of them holds it all.
	keyWindow    = 1 << 10
	chunkOverlap = 2 * keyWindow
	maxBinaryKey = 16 << 10
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// HoldsPrivateKey reports whether a file of the given size has a private key anywhere in it, in PEM, OpenSSH, PGP or
// PuTTY form, or is one in DER.
func HoldsPrivateKey(file io.ReaderAt, size int64) (bool, error) {
	buffer := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buffer)
	for offset := int64(0); ; offset += chunkSize - chunkOverlap {
		n, err := file.ReadAt(buffer[:min(chunkSize, size-offset)], offset)
		if err != nil && err != io.EOF {
			return false, err
		}
		chunk := buffer[:n]
		if offset == 0 && (startsAsKey(chunk) || isBinaryKey(chunk)) {
			return true, nil
		}
		if holdsArmoredKey(chunk) || holdsPuttyKey(chunk) {
			return true, nil
		}
		if n < chunkSize {
			return false, nil
		}
	}
}

// startsAsKey takes a file's first line at its word, whatever follows.
func startsAsKey(chunk []byte) bool {
	line, _, _ := bytes.Cut(bytes.TrimSpace(chunk[:min(len(chunk), 64)]), []byte("\n"))
	if bytes.HasPrefix(line, []byte("-----BEGIN ")) {
		return bytes.Contains(line, []byte("PRIVATE KEY"))
	}
	return bytes.HasPrefix(line, []byte("PuTTY-User-Key-File"))
}

func isBinaryKey(data []byte) bool {
	const sequenceTag = 0x30
	if len(data) == 0 || len(data) > maxBinaryKey || data[0] != sequenceTag {
		return false
	}
	_, pkcs8 := x509.ParsePKCS8PrivateKey(data)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(data)
	_, sec1 := x509.ParseECPrivateKey(data)
	return pkcs8 == nil || pkcs1 == nil || sec1 == nil
}

// armoredKey matches from the end of a key's first line into its body. A program that reads keys has that line too,
// but no body after it.
var armoredKey = sync.OnceValue(func() *regexp.Regexp {
	const (
		firstLine = `^PRIVATE KEY(?: BLOCK)? ?----`
		lineBreak = `\\+[nrt]|&#\w+;|<br ?/?>` // as a string or markup spells it
		header    = `[A-Z][A-Za-z-]+: [^\n\\]*`
		margin    = `[^A-Za-z0-9]` // white space, quotes and comment marks
		body      = `([A-Za-z0-9][A-Za-z0-9+/\\]{39})`
	)
	return regexp.MustCompile(firstLine + `(?:` + lineBreak + `|` + header + `|` + margin + `)*` + body)
})

func holdsArmoredKey(chunk []byte) bool {
	return anyMatch(chunk, "PRIVATE KEY", func(before, from []byte) bool {
		label := before[max(0, len(before)-len("BEGIN SSH2 ENCRYPTED ")):]
		if !bytes.Contains(label, []byte("BEGIN ")) {
			return false
		}
		match := armoredKey().FindSubmatch(from)
		if match == nil {
			return false
		}
		// A placeholder such as XXXX is in one case.
		body := string(match[1])
		return body != strings.ToLower(body) && body != strings.ToUpper(body)
	})
}

var puttyKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^PuTTY-User-Key-File-\d: [a-z].*Public-Lines: \d`)
})

func holdsPuttyKey(chunk []byte) bool {
	return anyMatch(chunk, "PuTTY-User-Key-File-", func(_, from []byte) bool { return puttyKey().Match(from) })
}

// anyMatch tests each place where a marker stands. Searching for it is far quicker than a regular expression.
func anyMatch(chunk []byte, marker string, test func(before, from []byte) bool) bool {
	for at := 0; ; at += len(marker) {
		distance := bytes.Index(chunk[at:], []byte(marker))
		if distance < 0 {
			return false
		}
		at += distance
		if test(chunk[:at], chunk[at:min(len(chunk), at+keyWindow)]) {
			return true
		}
	}
}

// onlyCertificates reports whether a text has PEM blocks, and each is a whole certificate.
func onlyCertificates(text []byte) bool {
	count := 0
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" && block.Type != "TRUSTED CERTIFICATE" {
			return false
		}
		count++
	}
	// Decode passes over a damaged block.
	begun, ended := bytes.Count(text, []byte("-----BEGIN")), bytes.Count(text, []byte("-----END"))
	return count > 0 && begun == count && ended == count
}
