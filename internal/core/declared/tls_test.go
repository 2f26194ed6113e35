package declared

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"regexp"
	"testing"
)

func TestTLS(t *testing.T) {
	lines := func(name string, fromDay, toDay int) string {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, DNSNames: []string{"*.shop.test"},
			NotBefore: now.AddDate(0, 0, fromDay), NotAfter: now.AddDate(0, 0, toDay),
		}
		public, private, _ := ed25519.GenerateKey(nil)
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), "pem $1")
	}
	good := lines("leaf", -1, 90)
	judgeRows(t, []row{
		{`tls = "a:1"; min_valid = "14d"; server_name = "www.shop.test"`, said{"tls": good}, "pass: the certificate expires in 90 days"},
		{`tls = "www.shop.test:1"; min_valid = "14d"`, said{"tls": good + lines("unrelated", -9, 3)}, "pass"},
		{`tls = "/a"; min_valid = "14d"`, said{"certificate_file": good + lines("second", -9, 3)}, `fail: the chain's certificate "second" expires in 3 days`},
		{`tls = "blog.test:1"`, said{"tls": good}, "fail: the certificate is for *.shop.test; expected one for blog.test"},
		{`tls = "[::1]:1"`, said{"tls": good}, "pass"},
		{`tls = "[::1]:1"; trusted = true`, said{"tls": good}, "fail: the target was not seen to trust it"},
		{`tls = "[::1]:1"; trusted = true`, said{"tls": good + "untrusted 18"}, "fail: the target does not trust it: it is self-signed"},
		{`tls = "a:1"`, said{"tls": lines("leaf", -9, -1)}, "fail: the certificate expired on 14 Jan 2027"},
		{`tls = "a:1"`, said{"tls": lines("leaf", 1, 9)}, "fail: the certificate is not valid until"},
		{`tls = "a:1"; server_name = "other.test"`, said{"tls": good}, "fail: the certificate is for *.shop.test; expected one for other.test"},
		{`tls = "a:1"`, said{"tls": good + "pem -----BEGIN CERTIFICATE-----\npem !\npem -----END CERTIFICATE-----"}, "fail: could not look"},
		{`tls = "/a"`, said{"certificate_file": ""}, "fail: could not look: the file holds no certificate"},
		{`tls = "/a"; absent = true`, said{"certificate_file": "missing"}, "pass"},
	})
}
