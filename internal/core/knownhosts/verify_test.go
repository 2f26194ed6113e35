package knownhosts

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

var rsaKey = sync.OnceValue(func() *rsa.PrivateKey {
	private, _ := rsa.GenerateKey(rand.Reader, 2048)
	return private
})

func rsaSigner(algorithm string) ssh.Signer {
	all, _ := ssh.NewSignerFromKey(rsaKey())
	one, _ := ssh.NewSignerWithAlgorithms(all.(ssh.AlgorithmSigner), []string{algorithm})
	return one
}

func certify(t testing.TB, authority ssh.Signer, change func(*ssh.Certificate)) *ssh.Certificate {
	certificate := &ssh.Certificate{Key: key("host"), CertType: ssh.HostCert, ValidPrincipals: []string{"web.example.com"}, ValidBefore: ssh.CertTimeInfinity}
	if change != nil {
		change(certificate)
	}
	if err := certificate.SignCert(rand.Reader, authority); err != nil {
		t.Fatal(err)
	}
	return certificate
}

func TestVerify(t *testing.T) {
	const web, trusted = "web.example.com", report.Code("")
	host, ca, old := key("host"), signer("ca"), rsaSigner(ssh.KeyAlgoRSA)
	pinned, covered := line(web, host), line("@cert-authority *.example.com", ca.PublicKey())
	good, forged := certify(t, ca, nil), certify(t, signer("forger"), nil)
	forged.SignatureKey = ca.PublicKey()
	// The same RSA key, with a needless zero before its exponent.
	padded := base64.StdEncoding.EncodeToString(ssh.Marshal(struct{ Type, E, N string }{"ssh-rsa", "\x00\x01\x00\x01", "\x00" + string(rsaKey().N.Bytes())}))
	for name, c := range map[string]struct {
		file    string
		offered ssh.PublicKey
		want    report.Code
	}{
		"pinned":                         {pinned, host, trusted},
		"second of two pins":             {line(web, key("twin")) + pinned, host, trusted},
		"another host's pin":             {line("db.example.com", host), host, report.HostKeyUntrusted},
		"another port's pin":             {line("["+web+"]:2222", host), host, report.HostKeyUntrusted},
		"changed":                        {pinned, key("other"), report.HostKeyChanged},
		"changed type":                   {pinned, old.PublicKey(), report.HostKeyChanged},
		"revoked later":                  {pinned + line("@revoked *", host), host, report.HostKeyRevoked},
		"revoked under another name":     {line("@revoked db", host) + pinned, host, report.HostKeyRevoked},
		"revoked in another encoding":    {line(web, old.PublicKey()) + "@revoked * ssh-rsa " + padded, old.PublicKey(), report.HostKeyRevoked},
		"revoked by its certificate":     {pinned + line("@revoked *", good), host, report.HostKeyRevoked},
		"certified":                      {covered, good, trusted},
		"certified by a pattern":         {covered, certify(t, ca, func(c *ssh.Certificate) { c.ValidPrincipals = []string{"*.example.com"} }), trusted},
		"pinned, with a certificate":     {pinned, forged, trusted},
		"certified key is revoked":       {covered + line("@revoked *", host), good, report.HostKeyRevoked},
		"authority is revoked":           {covered + line("@revoked *", ca.PublicKey()), good, report.HostKeyRevoked},
		"no certificate":                 {covered, host, report.HostKeyUntrusted},
		"authority's key as a host key":  {covered, ca.PublicKey(), report.HostKeyUntrusted},
		"pin as an authority":            {line(web, ca.PublicKey()), good, report.HostKeyChanged},
		"authority of other hosts":       {line("@cert-authority *.example.org", ca.PublicKey()), good, report.HostKeyUntrusted},
		"another authority":              {covered, certify(t, signer("other"), nil), report.HostKeyUntrusted},
		"forged signature":               {covered, forged, report.HostKeyUntrusted},
		"another host's certificate":     {covered, certify(t, ca, func(c *ssh.Certificate) { c.ValidPrincipals = []string{"db.*"} }), report.HostKeyUntrusted},
		"user's certificate":             {covered, certify(t, ca, func(c *ssh.Certificate) { c.CertType = ssh.UserCert }), report.HostKeyUntrusted},
		"expired certificate":            {covered, certify(t, ca, func(c *ssh.Certificate) { c.ValidBefore = 1000 }), report.HostKeyUntrusted},
		"certificate signed with SHA-1":  {line("@cert-authority *", old.PublicKey()), certify(t, old, nil), report.HostKeyUntrusted},
		"certificate signed with SHA-2":  {line("@cert-authority *", old.PublicKey()), certify(t, rsaSigner(ssh.KeyAlgoRSASHA512), nil), trusted},
		"only @revoked *, before a dial": {line("@revoked *", host), nil, report.HostKeyUntrusted},
		"nothing on file, before a dial": {line("db.example.com", host), nil, report.HostKeyUntrusted},
	} {
		pin, err := parse(t, c.file).Verify(targets.Target{Name: "web", Host: web, Port: 22}, c.offered)
		if (c.want == trusted && (err != nil || pin.Key == nil)) || (c.want != trusted && !fault.Is(err, c.want)) {
			t.Errorf("%s: %v, want %q", name, err, c.want)
		}
		if refusal := fault.From(err); refusal != nil && (!refusal.NeedsHuman || strings.Contains(refusal.Next.Command, "SHA256")) {
			t.Errorf("%s: an agent could follow %+v", name, refusal)
		}
	}
}

func TestAlgorithmsStartWithWhatIsOnFile(t *testing.T) {
	rsaPin, authority := line("web", rsaSigner(ssh.KeyAlgoRSA).PublicKey()), line("@cert-authority *", key("ca"))
	for text, want := range map[string][]string{
		"":     {ssh.KeyAlgoED25519},
		rsaPin: {ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA, ssh.KeyAlgoED25519},
		authority + line("@revoked *", key("ca")): {ssh.CertAlgoED25519v01},
		authority + line("web", key("a")):         {ssh.KeyAlgoED25519, ssh.CertAlgoED25519v01},
	} {
		if got := parse(t, text).Algorithms("web", 22); !slices.Equal(got[:len(want)], want) || (text != rsaPin && got[len(got)-1] != ssh.KeyAlgoRSA) {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestFingerprintsAreReadAsPeoplePasteThem(t *testing.T) {
	want := ssh.FingerprintSHA256(key("host"))
	bare := strings.TrimPrefix(want, "SHA256:")
	for _, pasted := range []string{
		want, bare, want + "=", bare + "=", "sha256:" + bare, "SHA256: " + bare, " \uFEFF" + want + "\r\n", "“" + want + "”", "<" + want + ">", "key=" + want,
		"256 " + want + " root@web (ED25519)", "256 " + want + " " + strings.Repeat("c", 43) + " (ED25519)", "ED25519 key fingerprint is " + want + ".",
		"Fingerprint:" + want, spell(key("host")) + " root@web", line("[web]:2222", key("host")), spell(certify(t, signer("ca"), nil)), want + "\n" + spell(key("host")),
	} {
		if got, err := ParseFingerprint(pasted); got != want {
			t.Errorf("%q gives %q, %v", pasted, got, err)
		}
	}
	md5 := ssh.FingerprintLegacyMD5(key("host"))
	for pasted, cause := range map[string]string{
		md5: "MD5", "256 MD5:" + md5 + " root@web (ED25519)": "MD5", strings.ReplaceAll(md5, ":", ""): "MD5",
		want[:len(want)-1]: "not a fingerprint", want + "A": "not a fingerprint", "yes": "not a fingerprint", spell(key("host"))[:70]: "not a fingerprint",
		want + " " + ssh.FingerprintSHA256(key("other")): "2 fingerprints", bare + "=\n-----END OPENSSH PRIVATE KEY-----": "private key",
	} {
		_, err := ParseFingerprint(pasted)
		if refusal := fault.From(err); !fault.Is(err, report.Usage) || !strings.Contains(refusal.Message, cause) ||
			strings.Contains(refusal.Message, bare[:20]) || !strings.HasPrefix(refusal.Next.Command, "ssh-keygen -E sha256 -lf") {
			t.Errorf("%q gives %v, want %q", pasted, err, cause)
		}
	}
}

func FuzzParseFingerprint(f *testing.F) {
	f.Add("256 " + ssh.FingerprintSHA256(key("host")) + " root@web (ED25519)")
	f.Add(spell(key("host")))
	f.Fuzz(func(t *testing.T, pasted string) {
		if got, err := ParseFingerprint(pasted); err == nil {
			if again, _ := ParseFingerprint(got); again != got || len(got) != 50 {
				t.Fatalf("%q gives %q, and that gives %q", pasted, got, again)
			}
		}
	})
}

func TestEveryByteOfAKeyIsComparedWithItsPin(t *testing.T) {
	pinned := key("host")
	target := targets.Target{Name: "web", Host: "web.example.com", Port: 22}
	file, err := Parse("known_hosts", []byte(Pin{Key: pinned}.Line(target.Host, target.Port)))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.Verify(target, pinned); err != nil {
		t.Fatal(err)
	}
	for i := range ed25519.PublicKeySize {
		flipped := slices.Clone(pinned.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey))
		flipped[i] ^= 0xff
		offered, err := ssh.NewPublicKey(flipped)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.Verify(target, offered); !fault.Is(err, report.HostKeyChanged) {
			t.Errorf("with byte %d flipped: got %v", i, err)
		}
	}
}
