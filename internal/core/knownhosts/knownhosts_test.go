package knownhosts

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	openssh "golang.org/x/crypto/ssh/knownhosts"

	"github.com/spark-remote/spark-remote/targets"
)

// A handshake is a known_hosts, and the key that one host offers.
type handshake struct {
	lines   []string
	target  targets.Target
	offered ssh.PublicKey
}

func (h *handshake) add(names string, key ssh.PublicKey) { h.lines = append(h.lines, line(names, key)) }

func (h *handshake) address() string { return addressOf(h.target.Host, h.target.Port) }

func (h *handshake) text() string { return strings.Join(h.lines, "") }

func (h *handshake) weAccept() bool {
	file, err := Parse("known_hosts", []byte(h.text()))
	if err == nil {
		_, err = file.Verify(h.target, h.offered)
	}
	return err == nil
}

func (h *handshake) libraryAccepts(t *testing.T, path string) bool {
	if err := os.WriteFile(path, []byte(h.text()), 0o600); err != nil {
		t.Fatal(err)
	}
	check, err := openssh.New(path)
	if err == nil {
		err = check(net.JoinHostPort(h.target.Host, strconv.Itoa(h.target.Port)), &net.TCPAddr{}, h.offered)
	}
	return err == nil
}

func hostCertificate(t *testing.T, authority ssh.Signer, own ssh.PublicKey, principal string) *ssh.Certificate {
	return certify(t, authority, func(c *ssh.Certificate) {
		c.Key = own
		c.ValidPrincipals = []string{principal}
	})
}

// ordinaryHandshake makes a random case that has none of the known differences.
func ordinaryHandshake(t *testing.T, random *rand.Rand) *handshake {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	anyHost := func() targets.Target { return randomHosts[random.IntN(len(randomHosts))] }
	h := &handshake{target: anyHost()}
	anyName := func() string {
		other := anyHost()
		return pick(h.address(), h.address(), addressOf(other.Host, other.Port),
			"*.example.com", "?.example.com", "a*", "10.0.0.?", "[*]:2222", "[a.*]:2222", "2001:db8::*")
	}
	for range 1 + random.IntN(6) {
		names := pick(anyName(), anyName()+","+pick("", "!")+anyName(), openssh.HashHostname(h.address()))
		switch random.IntN(8) {
		case 0:
			h.add("@revoked "+names, key(pick("a", "b", "certified", "ca1", "ca2")))
		case 1:
			h.add("# "+names, key(pick("a", "b")))
		case 2, 3, 4:
			h.add("@cert-authority "+names, key(pick("ca1", "ca2")))
		default:
			h.add(names, key(pick("a", "b")))
		}
	}
	h.offered = key(pick("a", "b"))
	if random.IntN(2) == 0 {
		return h
	}
	flaw := pick("", "", "", "other host", "user", "expired", "not yet valid", "critical option", "forged")
	certificate := certify(t, signer(pick("ca1", "ca2")), func(c *ssh.Certificate) {
		c.Key = key("certified")
		c.ValidPrincipals = []string{h.target.Host}
		switch flaw {
		case "other host":
			c.ValidPrincipals = []string{"other"}
		case "user":
			c.CertType = ssh.UserCert
		case "expired":
			c.ValidBefore = 1000
		case "not yet valid":
			c.ValidAfter = 1 << 40
		case "critical option":
			c.CriticalOptions = map[string]string{"unknown": "yes"}
		}
	})
	if flaw == "forged" {
		certificate.Serial++
	}
	h.offered = certificate
	return h
}

// A difference is a kind of case in which hostkeys and the library disagree.
type difference struct {
	name     string
	weAccept bool
	// arrange turns a case into one of this kind. The host offers own, which the file does not yet mention.
	arrange func(t *testing.T, h *handshake, own ssh.PublicKey)
}

// differences is the list that SECURITY.md gives.
var differences = []difference{
	{"a revocation that is cut short", false, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.add(h.address(), own)
		h.lines = append(h.lines, line("@revoked *", own)[:60]+"\n")
	}},
	{"a revocation that is joined to another line", false, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.add(h.address(), own)
		h.lines = append(h.lines, "other "+spell(key("other"))+line("@revoked *", own))
	}},
	{"a revocation behind a byte order mark", false, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.add(h.address(), own)
		h.lines = slices.Insert(h.lines, 0, "\uFEFF"+line("@revoked *", own))
	}},
	{"any other damaged line", false, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.add(h.address(), own)
		h.lines = append(h.lines, "<<<<<<< HEAD\n")
	}},
	{"a pattern in brackets with port 22", false, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.target.Port = 22
		h.add("[*]:22", own)
	}},
	{"an authority's key as a host's own", false, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.add("@cert-authority "+h.address(), own)
	}},
	{"a certificate signed with SHA-1", false, func(t *testing.T, h *handshake, own ssh.PublicKey) {
		authority := rsaSigner(ssh.KeyAlgoRSA)
		h.add("@cert-authority "+h.address(), authority.PublicKey())
		h.offered = hostCertificate(t, authority, own, h.target.Host)
	}},
	{"a pinned key that arrives in a certificate", true, func(t *testing.T, h *handshake, own ssh.PublicKey) {
		h.add(h.address(), own)
		h.offered = hostCertificate(t, signer("ca3"), own, h.target.Host)
	}},
	{"a wildcard principal", true, func(t *testing.T, h *handshake, own ssh.PublicKey) {
		h.add("@cert-authority "+h.address(), key("ca3"))
		h.offered = hostCertificate(t, signer("ca3"), own, h.target.Host[:1]+"*")
	}},
	{"an upper-case name", true, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.target.Host = "web.example.com"
		h.add(strings.ToUpper(h.address()), own)
	}},
	{"a wildcard that covers the port", true, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.target.Port = 2222
		h.add("*", own)
		h.add("["+h.target.Host+"]:*", own)
	}},
	{"a last * that stands for nothing", true, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.target.Port = 22
		h.add(h.target.Host+"*", own)
	}},
	{"another spelling of an IPv6 address", true, func(_ *testing.T, h *handshake, own ssh.PublicKey) {
		h.target.Host = "2001:db8::1"
		h.add(strings.Replace(h.address(), "::", ":0::", 1), own)
	}},
}

func TestVerdictsDifferFromKnownhostsOnlyAsListed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "known_hosts")
	t.Run("ordinary cases agree", func(t *testing.T) {
		random := rand.New(rand.NewPCG(7, 8))
		seen := map[string]int{}
		for range 2000 {
			h := ordinaryHandshake(t, random)
			ours := h.weAccept()
			if theirs := h.libraryAccepts(t, path); ours != theirs {
				t.Fatalf("%s offers %s, whose key is %s. Accepted by us: %v, by knownhosts: %v. The file:\n%s",
					h.address(), h.offered.Type(), spell(plain(h.offered)), ours, theirs, h.text())
			}
			seen[fmt.Sprint(h.offered.Type(), " accepted: ", ours)]++
		}
		for _, keyType := range []string{ssh.KeyAlgoED25519, ssh.CertAlgoED25519v01} {
			for _, accepted := range []bool{true, false} {
				if outcome := fmt.Sprint(keyType, " accepted: ", accepted); seen[outcome] < 50 {
					t.Errorf("only %d cases of %q were compared", seen[outcome], outcome)
				}
			}
		}
	})
	for _, d := range differences {
		t.Run(d.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(9, 10))
			for range 20 {
				h := ordinaryHandshake(t, random)
				h.offered = key("own")
				d.arrange(t, h, h.offered)
				ours := h.weAccept()
				theirs := h.libraryAccepts(t, path)
				if ours != d.weAccept || theirs == d.weAccept {
					t.Fatalf("%s: accepted by us: %v, by knownhosts: %v. The file:\n%s", h.address(), ours, theirs, h.text())
				}
			}
		})
	}
}
