package declared

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// A certificate check judges dates and names. It does not ask whether any authority is trusted.
type certificate struct {
	path       string // empty for a server
	server     endpoint
	minValid   time.Duration
	serverName string
	seconds    int
}

func readTLS(value string, keys *reader) assertion {
	c := certificate{minValid: keys.duration("min_valid"), seconds: keys.timeout()}
	if name := strings.TrimSpace(keys.text("server_name")); name != "" {
		var valid bool
		c.serverName, valid = netguard.CanonicalHost(name)
		keys.require(valid, "server_name", "is %q, which is neither a host name nor an IP address", name)
	}
	if strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~/") {
		c.path = value
	} else {
		c.server = keys.endpoint("tls", value)
	}
	return c
}

func (c certificate) value() string { return cmp.Or(c.path, c.server.String()) }

func (c certificate) qualifiers() []string { return []string{c.serverName} }

// askedName is sent to the server, so that it picks the right certificate. An address is never sent.
func (c certificate) askedName() string {
	name := cmp.Or(c.serverName, c.server.host)
	if _, err := netip.ParseAddr(name); err == nil {
		return ""
	}
	return name
}

func (c certificate) questions() []question {
	if c.path != "" {
		return []question{alone("certificate_file", c.seconds, c.path)}
	}
	handshake := alone("tls", c.seconds, c.server.String(), cmp.Or(c.askedName(), "-"))
	return []question{handshake.needs(capability.NetworkRead)}
}

func (c certificate) inspect() report.Next {
	switch {
	case c.path != "":
		return fault.OnTarget("openssl x509 -noout -subject -dates -ext subjectAltName -in %s", c.path)
	case c.askedName() != "":
		return fault.OnTarget("openssl s_client -showcerts -connect %s -servername %s </dev/null",
			c.server.String(), c.askedName())
	}
	return fault.OnTarget("openssl s_client -showcerts -connect %s </dev/null", c.server.String())
}

func (c certificate) judge(a *answers) finding {
	result := look(c.inspect())
	r := a.to(c.questions()[0])
	switch {
	case r.problem != "":
		return result.couldNotLook(r.problem)
	case r.has("missing"):
		return result.is(missing, "the file does not exist")
	case !r.has("pem") && c.path != "":
		return result.couldNotLook("the file holds no certificate in PEM form")
	case !r.has("pem"):
		return result.notReached(r)
	}
	chain, err := parseChain(r.all("pem"))
	if err != nil {
		return result.couldNotLook("a certificate can't be read: " + shown(err.Error()))
	}
	return c.judgeChain(result, chain, a.Now)
}

func parseChain(lines []string) ([]*x509.Certificate, error) {
	text := []byte(strings.Join(lines, "\n") + "\n")
	begun := bytes.Count(text, []byte("-----BEGIN CERTIFICATE-----"))
	var chain []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		chain = append(chain, parsed)
	}
	// The library passes over a damaged block, which may be the very one that has expired.
	if len(chain) == 0 || len(chain) != begun {
		return nil, errors.New("it is damaged or cut short")
	}
	return chain, nil
}

// judgeChain goes by the first certificate to expire, since the whole chain fails with it.
func (c certificate) judgeChain(result finding, chain []*x509.Certificate, now time.Time) finding {
	first := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	youngest := slices.MaxFunc(chain, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) })
	describe := func(certificate *x509.Certificate) string {
		if certificate == chain[0] {
			return "the certificate"
		}
		return fmt.Sprintf("the chain's certificate %q", shown(certificate.Subject.CommonName))
	}
	const day = "2 Jan 2006"
	left := first.NotAfter.Sub(now)
	result.measures = []report.Measure{{Name: "tls_expiry_timestamp_seconds", Value: float64(first.NotAfter.Unix())}}
	switch {
	case left < 0:
		return result.is(missing, "%s expired on %s", describe(first), first.NotAfter.Format(day))
	case now.Before(youngest.NotBefore):
		start := youngest.NotBefore.Format(day + " 15:04 MST")
		return result.is(missing, "%s is not valid until %s", describe(youngest), start)
	case c.serverName != "" && chain[0].VerifyHostname(c.serverName) != nil:
		result.expects = "one for " + c.serverName
		return result.is(missing, "the certificate is for %s", cmp.Or(few(chain[0].DNSNames), "no DNS name"))
	}
	expiry := first.NotAfter.Format(day)
	result = result.is(present, "%s expires in %s, on %s", describe(first), units.About(left), expiry)
	result.expect(left >= c.minValid, "%s; expected at least %s", result.found, units.About(c.minValid))
	return result
}
