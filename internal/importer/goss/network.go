package goss

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/internal/core/declared"
)

const (
	// The milliseconds that goss waits, unless it is told.
	usualDialTimeout = 500
	usualHTTPTimeout = 5000
)

// A socket is a port as goss names it, in which tcp and tcp6 are apart.
type socket struct {
	protocol, number string
	isIPv6           bool
}

func readSocket(key string) socket {
	family, number, hasFamily := strings.Cut(key, ":")
	if !hasFamily {
		family, number = "tcp", key
	}
	protocol, isIPv6 := strings.CutSuffix(family, "6")
	return socket{protocol, number, isIPv6}
}

func convertPort(e *entry, key string) declared.Draft {
	port := readSocket(key)
	draft, listens := e.start("port", port.number, "listening")
	if port.protocol != "tcp" {
		draft = draft.WithText("protocol", port.protocol)
	}
	if !listens {
		switch twinListens, hasTwin := e.sockets[socket{port.protocol, port.number, !port.isIPv6}]; {
		case twinListens:
			e.refuse("our check counts IPv4 and IPv6 together, and another test wants this port to listen")
		case !hasTwin:
			e.differs(bothFamilies)
		}
		return draft
	}
	addresses := e.list("ip")
	if len(addresses) == 0 {
		e.differs(bothFamilies)
		return draft
	}
	for i, text := range addresses {
		address, err := netip.ParseAddr(text)
		switch {
		case err == nil && address.Is6() != port.isIPv6:
			e.differs(neverPasses("lists an IPv6 address only under tcp6 or udp6, and no other there"))
		case address == netip.IPv4Unspecified():
			e.differs(dualStack)
		}
		if i > 0 {
			e.also(draft.WithText("address", text))
		}
	}
	return draft.WithText("address", addresses[0])
}

func convertAddr(e *entry, address string) declared.Draft {
	address = strings.TrimPrefix(address, "tcp://")
	if strings.Contains(address, "://") {
		e.refuse("our check connects only as tcp:// does")
	}
	e.refuseIfSet("local-address")
	timeout := e.timeout(usualDialTimeout)
	draft, reachable := e.start("connect", address, "reachable")
	if !reachable {
		e.differs(wantsRefusal)
	}
	return withText(draft, "timeout", timeout)
}

func convertDNS(e *entry, name string) declared.Draft {
	if strings.Contains(name, ":") {
		e.refuse("our check asks for any address, and not for one type of record")
	}
	e.refuseIfSet("server")
	timeout := e.timeout(usualDialTimeout)
	draft, resolves := e.start("dns", name, "resolvable", "resolveable")
	if !resolves {
		e.differs(wantsNoName)
	}
	return withText(draft, "timeout", timeout)
}

func convertHTTP(e *entry, address string) declared.Draft {
	e.refuseIfSet("request-body", "username", "password", "ca-file", "cert-file", "key-file", "proxy")
	if method := e.text("method"); method != "" && method != "GET" {
		e.refuse("our check only sends GET")
	}
	status := e.text("status")
	if status == "" {
		e.refuse("it has no plain status")
	}
	host := e.hostHeader()
	e.compareTLS(address, host)
	draft := withText(declared.Draft{}.WithText("http", address).WithText("status", status), "host", host)
	if e.flag("no-follow-redirects") != "true" {
		draft = draft.With("follow_redirects", "true")
		e.differs(sameHost)
	}
	body := e.linePatterns("body")
	if len(body.lacks)+len(body.matches)+len(body.neverMatches) > 0 {
		e.note("our check only looks for fixed texts in a body, and not for patterns or their absence")
	}
	draft = withList(withList(draft, "contains", body.contains), "headers", e.responseHeaders())
	return withText(draft, "timeout", e.timeout(usualHTTPTimeout))
}

func (e *entry) hostHeader() (host string) {
	for _, line := range e.list("request-headers") {
		name, value, _ := strings.Cut(line, ": ")
		if !strings.EqualFold(name, "Host") {
			e.refuse("our check sends none of its request-headers but Host")
		}
		host = cmp.Or(host, value)
	}
	return host
}

func (e *entry) compareTLS(address, host string) {
	isInsecure := e.flag("allow-insecure") == "true"
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" {
		return
	}
	switch kind, _ := netguard.ClassifyHost(parsed.Hostname()); {
	case kind == netguard.Loopback && !isInsecure:
		e.differs(trustsLocal)
	case kind != netguard.Loopback && isInsecure:
		e.differs(verifies)
	}
	if host != "" {
		e.differs(hostIsTLSName)
	}
}

func (e *entry) responseHeaders() []string {
	wanted := e.linePatterns("headers")
	lines := slices.DeleteFunc(slices.Clone(wanted.contains), func(text string) bool {
		_, value, _ := strings.Cut(text, ": ")
		return value == ""
	})
	if len(lines) < len(wanted.contains)+len(wanted.lacks)+len(wanted.matches)+len(wanted.neverMatches) {
		e.note(`of its headers, our check takes only those written as "Name: value"`)
	}
	if len(lines) > 0 {
		e.differs(wholeHeader)
	}
	return lines
}
