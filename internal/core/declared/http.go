package declared

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

type httpGet struct {
	written   string
	scheme    string
	server    endpoint
	authority string // of the URL
	host      string // replaces the authority in the request, if it is set
	resource  string
	status    int64 // -1 for any 2xx
	contains  []string
	headers   []string // each as "name: value", with the name in lower case
	follows   bool
	metric    metric
	absent    bool
	seconds   int
}

// readHTTP takes the URL apart. The script gets only the parts, so no tool can read another host out of it.
func readHTTP(value string, keys *reader) assertion {
	h := httpGet{
		written:  value,
		status:   keys.number("status", 100, 599),
		contains: keys.list("contains"),
		host:     readHostHeader(keys),
		headers:  readHeaders(keys),
		follows:  isTrue(keys.flag("follow_redirects")),
		metric:   readMetric(keys),
		absent:   keys.saysAbsent(),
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
	h.authority = strings.TrimSuffix(h.server.String(), ":"+usualPort)
	h.resource = escapeForRequest(parsed.RequestURI())
	size := len(strings.Join(h.contains, ""))
	keys.require(size <= 4*maxText, "contains", "is longer than %d bytes in all", 4*maxText)
	return h
}

func readHostHeader(keys *reader) string {
	text := strings.TrimSpace(keys.text("host"))
	keys.require(text != "" && !strings.Contains(text, "/"), "host", `is %q, but must be a name such as "shop.example"`, text)
	if text == "" {
		return ""
	}
	if _, _, err := net.SplitHostPort(text); err == nil {
		return keys.endpoint("host", text).String()
	}
	return strings.TrimSuffix(net.JoinHostPort(keys.host("host", text), ""), ":")
}

var headerLine = regexp.MustCompile(`^([A-Za-z0-9_.-]+):[ \t]*(.*)$`)

func readHeaders(keys *reader) []string {
	var lines []string
	for _, text := range keys.list("headers") {
		parts := headerLine.FindStringSubmatch(strings.TrimSpace(text))
		isLine := parts != nil && parts[2] != ""
		keys.require(isLine, "headers", `holds %q, but takes whole lines, such as "Cache-Control: no-store"`, text)
		if isLine {
			lines = append(lines, strings.ToLower(parts[1])+": "+parts[2])
		}
	}
	size := len(strings.Join(lines, ""))
	keys.require(size <= 2*maxText, "headers", "is longer than %d bytes in all", 2*maxText)
	return lines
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

// qualifiers name their keys, since a URL has slashes of its own.
func (h httpGet) qualifiers() []string {
	var all []string
	if h.host != "" {
		all = append(all, "host="+h.host)
	}
	if h.follows {
		all = append(all, "follow_redirects")
	}
	if h.metric.name != "" {
		all = append(all, "metric="+h.metric.String())
	}
	return all
}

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
	fields := []string{h.scheme, h.server.host, h.server.port, cmp.Or(h.host, h.authority), h.resource, verify}
	if len(h.qualifiers()) == 0 && len(h.headers) == 0 {
		return []question{alone("http", h.seconds, append(fields, h.contains...)...).needs(capability.NetworkRead)}
	}
	onRedirect := "stay"
	if h.follows {
		onRedirect = "follow"
	}
	fields = slices.Concat(fields, []string{onRedirect},
		labelled("body", h.contains), labelled("header", h.headers), labelled("sample", h.metric.patterns()))
	return []question{alone("http_page", h.seconds, fields...).needs(capability.NetworkRead).onlyToday()}
}

// labelled puts a word before each text.
func labelled(word string, texts []string) (fields []string) {
	for _, text := range texts {
		fields = append(fields, word, text)
	}
	return fields
}

// inspect is the command that shows the response, with the tool that the script used.
func (h httpGet) inspect(tool string) report.Next {
	address := h.scheme + "://" + h.authority + h.resource
	unverified := h.scheme == "https" && h.isLoopback()
	curlsRedirects, wgetsRedirects := "", " --max-redirect=0"
	if h.follows {
		curlsRedirects, wgetsRedirects = " -L --max-redirs 10", " --max-redirect=10"
	}
	command := "curl -sSi -m 10" + curlsRedirects
	switch {
	case tool == "wget" && unverified:
		command = "wget -S -O - -t 1 -T 10" + wgetsRedirects + " --no-check-certificate"
	case tool == "wget":
		command = "wget -S -O - -t 1 -T 10" + wgetsRedirects
	case tool != "" && tool != "curl":
		return h.server.dialWith(tool)
	case unverified:
		command = "curl -sSik -m 10" + curlsRedirects
	}
	switch {
	case h.host == "":
		return fault.OnTarget(command+" %s", address)
	case tool == "wget":
		return fault.OnTarget(command+" --header %s %s", "Host: "+h.host, address)
	}
	return fault.OnTarget(command+" --connect-to %s %s", "::"+h.server.String(), h.scheme+"://"+h.host+h.resource)
}

func (h httpGet) judge(a *answers) finding {
	r := a.to(h.questions()[0])
	result := look(h.inspect(r.first("tool")))
	result.expects = "status 2xx"
	if h.status >= 0 {
		result.expects = fmt.Sprint("status ", h.status)
	}
	status, err := strconv.ParseInt(r.first("status"), 10, 16)
	if err != nil || r.problem != "" {
		return h.judgeFailure(result, r, a)
	}
	result.measures = []report.Measure{{Name: "http_status_code", Value: float64(status)}}
	answered := fmt.Sprint("answered ", status, h.aboutRedirect(status, r))
	if r.first("stopped") == "loop" {
		return result.is(between, "%s", answered)
	}
	if status != h.status && (h.status >= 0 || status/100 != 2) {
		return h.judgeOtherStatus(result, status, answered)
	}
	result = result.is(present, "%s", answered)
	// The script answers for each response on the way, and the last one counts.
	found := r.all("found")
	found = found[max(len(found)-len(h.contains), 0):]
	for i, text := range h.contains {
		isInBody := i < len(found) && found[i] == "yes"
		result.expect(isInBody, "%s, but the body's first MiB lacks the expected %q", answered, text)
	}
	for i, line := range h.headers {
		isInHeader := i < len(r.all("header")) && r.all("header")[i] == "yes"
		result.expect(isInHeader, "%s, but without the expected header %q", answered, line)
	}
	if h.metric.name != "" {
		h.metric.judge(&result, r)
	}
	return result
}

func (h httpGet) judgeFailure(result finding, r *reply, a *answers) finding {
	result = result.notReached(r)
	_, notAddress := netip.ParseAddr(h.server.host)
	switch {
	case result.presence != missing:
	case r.has("redirected"):
		return result.is(between, "after a redirect, %s", result.found)
	case a.Released && h.absent && h.scheme == "https" && !h.isLoopback() && notAddress != nil:
		// That script reports one address's refusal, even where another answered with a bad certificate.
		return result.couldNotLook(a.needsTodaysScript())
	}
	return result
}

// judgeOtherStatus takes only a server's own "no" for absence, unless the check names the status that must not come.
func (h httpGet) judgeOtherStatus(result finding, status int64, answered string) finding {
	saysNo := status/100 == 4 && status != 408 && status != 429
	switch {
	case saysNo || h.status >= 0:
		return result.is(missing, "%s", answered)
	case h.absent:
		return result.is(between, "%s, and only a 4xx or a refusal shows absence, unless the check has a status", answered)
	}
	return result.is(between, "%s", answered)
}

// aboutRedirect explains the one class of status whose failure may surprise.
func (h httpGet) aboutRedirect(status int64, r *reply) string {
	switch r.first("stopped") {
	case "elsewhere":
		return " (a redirect to another host is not followed)"
	case "downgrade":
		return " (a redirect from HTTPS to HTTP is not followed)"
	case "loop":
		return " (there were more than 10 redirects)"
	case "unreadable":
		return " (the redirect has no usable Location)"
	}
	if status/100 == 3 && !h.follows {
		return " (redirects are not followed without follow_redirects = true)"
	}
	if r.has("redirected") {
		return " after a redirect"
	}
	return ""
}
