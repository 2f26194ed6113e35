//go:build linux

package check

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

type issued struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue makes shop.test a leaf and any other name an authority. It makes a key, or signs itself, where none is given.
func issue(t *testing.T, name string, days int, key *ecdsa.PrivateKey, by *issued) *issued {
	if key == nil {
		key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true, IsCA: name != "shop.test",
		NotBefore: time.Now().AddDate(0, 0, -30), NotAfter: time.Now().AddDate(0, 0, days),
	}
	if !template.IsCA {
		template.DNSNames = []string{name}
	}
	if by == nil {
		by = &issued{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, by.Certificate, key.Public(), by.key)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return &issued{certificate, key}
}

func pemOf(chain ...*issued) (text string) {
	for _, each := range chain {
		text += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: each.Raw}))
	}
	return text
}

// serveChain returns an address. greet, if it is set, speaks first in plain text.
func serveChain(t *testing.T, greet func(net.Conn), chain ...*issued) string {
	offer := tls.Certificate{PrivateKey: chain[0].key}
	for _, each := range chain {
		offer.Certificate = append(offer.Certificate, each.Raw)
	}
	return fmt.Sprint("shop.test:", sshtest.Listen(t, func(conn net.Conn) {
		if greet != nil {
			greet(conn)
		}
		secured := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{offer}})
		defer secured.Close()
		secured.Read(make([]byte, 4096))
	}))
}

func TestOnlyTheCertificatesThatAClientNeedsCount(t *testing.T) {
	oldRoot, root, foreign := issue(t, "Old Root", -1, nil, nil), issue(t, "Root", 900, nil, nil), issue(t, "Foreign", 900, nil, nil)
	issuer, ending := issue(t, "Issuer", 400, nil, root), issue(t, "Ending", 3, nil, root)
	expired, leaf := issue(t, "Issuer", -1, issuer.key, root), issue(t, "shop.test", 90, nil, issuer)
	for _, tool := range []string{"openssl", "curl"} {
		t.Run(tool, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Lab.Append(w.Lab.Etc+"/hosts", "127.0.0.1 shop.test blog.test\n")
			account := w.Lab.Add(sshtest.Account{Files: map[string]string{".bashrc": "export SSL_CERT_FILE=" + w.LabFile(pemOf(foreign))}})
			w.Box(account, w.Prepared(w.NoDNS()+onlyTool(t, tool)+"mount --bind "+w.LabFile(pemOf(root))+" /etc/ssl/certs/ca-certificates.crt"))
			good, stale := serveChain(t, nil, leaf, issuer), serveChain(t, nil, leaf, expired)
			crossed := []*issued{leaf, issuer, issue(t, "Root", -1, root.key, oldRoot), oldRoot}
			private := []*issued{issue(t, "shop.test", 90, nil, foreign), foreign}
			all := []expectation{
				passes("tls", good, "trusted", true, "min_valid", "60d"), passes("tls", serveChain(t, nil, crossed...), "trusted", true),
				passes("tls", serveChain(t, nil, leaf, oldRoot, expired, issuer)),
				fails("is for shop.test", "tls", "blog"+good[len("shop"):]), fails("is for shop.test", "tls", "blog"+good[len("shop"):], "absent", true),
				fails(`"Issuer" expired`, "tls", stale), fails("expected it to be absent", "tls", stale, "absent", true),
				fails(`"Ending" expires in`, "tls", serveChain(t, nil, issue(t, "shop.test", 90, nil, ending), ending), "min_valid", "14d"),
				fails("trust it", "tls", serveChain(t, nil, leaf), "trusted", true),
				passes("tls", serveChain(t, nil, private...)), fails("trust it", "tls", serveChain(t, nil, private...), "trusted", true),
				fails(`"Old Root" expired`, "tls", w.LabFile(pemOf(root, oldRoot))), fails(`"Issuer" expired`, "tls", w.LabFile(pemOf(leaf, expired))),
				fails("trust it", "tls", w.LabFile(pemOf(private...)), "trusted", true),
			}
			if tool == "openssl" {
				all = append(all, passes("tls", w.LabFile(pemOf(crossed...)), "trusted", true),
					passes("tls", serveChain(t, nil, leaf, issuer, issue(t, "Root", 3, root.key, oldRoot)), "min_valid", "14d"))
			}
			expect(w, t, all...)
		})
	}
}

// These servers are stand-ins. PostgreSQL and MariaDB are real, in their own tests.
func TestACertificateBehindSTARTTLS(t *testing.T) {
	w := rig.NewWorld(t)
	w.Lab.Append(w.Lab.Etc+"/hosts", "127.0.0.1 shop.test\n")
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()))
	leaf := issue(t, "shop.test", 9, nil, nil)
	var all []expectation
	for protocol, replies := range map[string][]string{
		"smtp": {"220 mail ESMTP\r\n", "250-mail\r\n250 STARTTLS\r\n", "220 go on\r\n"},
		"imap": {"* OK ready\r\n", "* CAPABILITY IMAP4rev1 STARTTLS\r\n. OK\r\n", ". OK go on\r\n"},
		"ldap": {"", "\x30\x0c\x02\x01\x01\x78\x07\x0a\x01\x00\x04\x00\x04\x00"},
	} {
		address := serveChain(t, func(conn net.Conn) {
			fmt.Fprint(conn, replies[0])
			for _, reply := range replies[1:] {
				conn.Read(make([]byte, 512))
				fmt.Fprint(conn, reply)
			}
		}, leaf)
		all = append(all, passes("tls", address, "starttls", protocol), fails("expected at least", "tls", address, "starttls", protocol, "min_valid", "14d"))
	}
	expect(w, t, all...)
}
