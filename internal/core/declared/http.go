package declared

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

type httpGet struct {
	written  string
	scheme   string
	server   endpoint
	host     string // for the Host header
	resource string
	status   int64 // -1 for any 2xx
	contains []string
	seconds  int
}

// readHTTP takes the URL apart. The script gets only the parts, so no tool can read another host out of it.
func readHTTP(value string, keys *reader) assertion {
	h := httpGet{
		written:  value,
		status:   keys.number("status", 100, 599),
		contains: keys.list("contains"),
		seconds:  keys.timeout(),
	}
	parsed, err := url.Parse(strings.TrimSpace(value))
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Opaque != "" {
		keys.require(false, "http", `must be a URL such as "http://127.0.0.1:8080/healthz"`)
		return h
	}
	// The URL is in the arguments of a tool on the target, and in every report.
	hasNoSecret := parsed.User == nil && redact.String(value) == value
	keys.require(hasNoSecret, "http", "seems to hold a secret; use a URL that needs none")
	h.scheme = parsed.Scheme
	usualPort := map[string]string{"http": "80", "https": "443"}[h.scheme]
	h.server = keys.endpoint("http", net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), usualPort)))
	h.host = strings.TrimSuffix(h.server.String(), ":"+usualPort)
	h.resource = escapeForRequest(parsed.RequestURI())
	size := len(strings.Join(h.contains, ""))
	keys.require(size <= 4*maxText, "contains", "is longer than %d bytes in all", 4*maxText)
	return h
}

// escapeForRequest escapes what net/url leaves alone in a query, but a request line can't hold.
func escapeForRequest(resource string) string {
	var escaped strings.Builder
	for _, c := range []byte(resource) {
		if c <= ' ' || c > '~' {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func (h httpGet) value() string { return h.written }

// isLoopback means that nobody can stand between, and that no public certificate could name the host.
func (h httpGet) isLoopback() bool {
	kind, _ := netguard.ClassifyHost(h.server.host)
	return kind == netguard.Loopback
}

func (h httpGet) questions() []question {
	verify := "verify"
	if h.isLoopback() {
		verify = "loopback"
	}
	fields := append([]string{h.scheme, h.server.host, h.server.port, h.host, h.resource, verify}, h.contains...)
	return []question{alone("http", h.seconds, fields...).needs(capability.NetworkRead)}
}

func (h httpGet) judge(a *answers) finding {
	command := "curl -sSi -m 10 %s"
	if h.scheme == "https" && h.isLoopback() {
		command = "curl -sSik -m 10 %s"
	}
	result := look(fault.OnTarget(command, h.scheme+"://"+h.host+h.resource))
	result.expects = "status 2xx"
	if h.status >= 0 {
		result.expects = fmt.Sprint("status ", h.status)
	}
	r := a.to(h.questions()[0])
	status, err := strconv.ParseInt(r.first("status"), 10, 16)
	if err != nil || r.problem != "" {
		return result.notReached(r)
	}
	result.measures = []report.Measure{{Name: "http_status_code", Value: float64(status)}}
	answered := strings.TrimSpace(fmt.Sprint("answered ", status, " ", statusText(status)))
	if status != h.status && (h.status >= 0 || status/100 != 2) {
		return result.is(missing, "%s", answered)
	}
	result = result.is(present, "%s", answered)
	found := r.all("found")
	for i, text := range h.contains {
		isInBody := i < len(found) && found[i] == "yes"
		result.expect(isInBody, "%s, but the body's first MiB lacks the expected %q", answered, text)
	}
	return result
}

// statusText explains the one class of status whose failure may surprise.
func statusText(status int64) string {
	if status/100 == 3 {
		return "(redirects are not followed)"
	}
	return ""
}
