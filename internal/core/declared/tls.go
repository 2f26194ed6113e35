package declared

import (
	"cmp"
	"crypto/x509"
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

// A certificate check judges dates and names here. Only the target can say whether it trusts the authority.
type certificate struct {
	path       string // empty for a server
	server     endpoint
	minValid   time.Duration
	serverName string
	starttls   string
	trusted    bool
	seconds    int
}

func readTLS(value string, keys *reader) assertion {
	c := certificate{minValid: keys.duration("min_valid"), seconds: keys.timeout()}
	if name := strings.TrimSpace(keys.text("server_name")); name != "" {
		var valid bool
		c.serverName, valid = netguard.CanonicalHost(name)
		keys.require(valid, "server_name", "is %q, which is neither a host name nor an IP address", name)
	}
	c.starttls = keys.oneOf("starttls", "postgres", "mysql", "smtp", "imap", "ldap")
	c.trusted = isTrue(keys.flag("trusted"))
	if strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~/") {
		c.path = keys.onePath("tls", value)
		keys.require(false, "starttls", "is for a server, and not for a file; remove it")
	} else {
		c.server = keys.endpoint("tls", value)
	}
	return c
}

func (c certificate) value() string { return cmp.Or(c.path, c.server.String()) }

func (c certificate) qualifiers() []string { return []string{c.serverName, c.starttls} }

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
	if c.starttls != "" {
		handshake = alone("tls", c.seconds, c.server.String(), cmp.Or(c.askedName(), "-"), c.starttls).onlyToday()
	}
	return []question{handshake.needs(capability.NetworkRead)}
}

func (c certificate) inspect() report.Next {
	if c.path != "" {
		return fault.OnTarget("openssl x509 -noout -subject -dates -ext subjectAltName -in %s", c.path)
	}
	command, words := "openssl s_client -showcerts -connect %s", []string{c.server.String()}
	if c.askedName() != "" {
		command += " -servername %s"
		words = append(words, c.askedName())
	}
	if c.starttls != "" {
		command += " -starttls %s"
		words = append(words, c.starttls)
	}
	return fault.OnTarget(command+" </dev/null", words...)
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
	case !r.has("pem") && c.starttls != "" && r.first("failed") == "other":
		return result.couldNotLook("no TLS handshake began; the server may have TLS turned off, or may not be " + c.starttls)
	case !r.has("pem"):
		return result.notReached(r)
	}
	all, err := parseChain(r.all("pem"))
	if err != nil {
		return result.couldNotLook("a certificate can't be read: " + shown(err.Error()))
	}
	needed := all.needed(r, a.Now)
	if c.path != "" {
		needed = all.neededOfFile(r, a.Now)
	}
	result = c.judgeChain(result, needed, a.Now)
	if c.trusted {
		judgeTrust(&result, r, a)
	}
	return result
}

func judgeTrust(result *finding, r *reply, a *answers) {
	switch {
	case a.Released:
		result.expect(false, "could not look whether it is trusted: %s", a.needsTodaysScript())
	case r.has("untrusted"):
		result.expect(false, "the target does not trust it: %s", whyUntrusted(r.first("untrusted")))
	default:
		result.expect(r.has("trusted"), "the target was not seen to trust it; with openssl there, this check says why")
	}
}

// whyUntrusted takes one of OpenSSL's X509_V_ERR numbers.
func whyUntrusted(number string) string {
	switch number {
	case "2", "20", "21":
		return "its issuer is unknown there, or an intermediate certificate is missing"
	case "9", "10":
		return "by the target's clock, a certificate of its chain is not valid now"
	case "18":
		return "it is self-signed"
	case "19":
		return "its root is not among the target's authorities"
	}
	return "openssl gives the verification error " + shown(number)
}

// judgeChain goes by the first certificate to expire, since the whole chain fails with it.
func (c certificate) judgeChain(result finding, chain chain, now time.Time) finding {
	first := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	youngest := slices.MaxFunc(chain, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) })
	describe := func(certificate *x509.Certificate) string {
		if certificate == chain[0] {
			return "the certificate"
		}
		return fmt.Sprintf("the chain's certificate %q", shown(certificate.Subject.CommonName))
	}
	const day = "2 Jan 2006"
	name := cmp.Or(c.serverName, c.askedName())
	left := first.NotAfter.Sub(now)
	result.measures = []report.Measure{{Name: "tls_expiry_timestamp_seconds", Value: float64(first.NotAfter.Unix())}}
	switch {
	case left < 0:
		return result.is(between, "%s expired on %s", describe(first), first.NotAfter.Format(day))
	case now.Before(youngest.NotBefore):
		start := youngest.NotBefore.Format(day + " 15:04 MST")
		return result.is(between, "%s is not valid until %s", describe(youngest), start)
	case name != "" && chain[0].VerifyHostname(name) != nil:
		result.expects = "one for " + name
		// Only server_name asks whether there is a certificate for a name. An address asks whether there is any.
		state := between
		if c.serverName != "" {
			state = missing
		}
		return result.is(state, "the certificate is for %s", cmp.Or(few(chain[0].DNSNames), "no DNS name"))
	}
	expiry := first.NotAfter.Format(day)
	result = result.is(present, "%s expires in %s, on %s", describe(first), units.About(left), expiry)
	result.expect(left >= c.minValid, "%s; expected at least %s", result.found, units.About(c.minValid))
	return result
}
