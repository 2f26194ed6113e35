package hostkeys

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/text/wildcard"
)

// A name is one item of a line's host list.
type name struct {
	written    string
	text       string // lower case, addresses canonical, without the "!"
	negated    bool
	salt, hash []byte // of a hashed name
}

// addressOf spells a host as OpenSSH does: bare on port 22, else [host]:port.
func addressOf(host string, port int) string {
	host = strings.ToLower(host)
	// Only an IPv6 address has more than one spelling.
	if strings.Contains(host, ":") {
		if address, err := netip.ParseAddr(host); err == nil {
			host = address.Unmap().String()
		}
	}
	if port == 22 {
		return host
	}
	return "[" + host + "]:" + strconv.Itoa(port)
}

func appendNames(names []name, list string) ([]name, error) {
	for written := range strings.SplitSeq(list, ",") {
		n := name{written: written}
		n.text, n.negated = strings.CutPrefix(written, "!")
		var ok bool
		if strings.HasPrefix(n.text, "|") {
			n.salt, n.hash, ok = parseHashed(n.text)
		} else {
			n.text, ok = canonicalName(n.text)
		}
		if !ok {
			return nil, fmt.Errorf("%q is not a host name, [name]:port, pattern or hashed name", written[:min(len(written), 80)])
		}
		names = append(names, n)
	}
	return names, nil
}

func parseHashed(text string) (salt, hash []byte, ok bool) {
	parts := strings.Split(text, "|")
	if len(parts) != 4 || parts[1] != "1" {
		return nil, nil, false
	}
	salt, saltErr := base64.StdEncoding.DecodeString(parts[2])
	hash, hashErr := base64.StdEncoding.DecodeString(parts[3])
	return salt, hash, saltErr == nil && hashErr == nil && len(hash) == sha1.Size
}

func isNeverInName(r rune) bool {
	return r <= ' ' || r > '~' || r == '"' || r == '\'' || r == '@' || r == ';' || r == '#'
}

func hasWildcard(text string) bool { return strings.Contains(text, "*") || strings.Contains(text, "?") }

func canonicalName(text string) (string, bool) {
	if text == "" || strings.ContainsFunc(text, isNeverInName) {
		return "", false
	}
	inner, bracketed := strings.CutPrefix(text, "[")
	if !bracketed {
		// With one colon it is host:port, which OpenSSH would silently never match.
		return addressOf(text, 22), strings.Count(text, ":") != 1 || hasWildcard(text)
	}
	// Without its brackets, [*]:22 would cover every port.
	if hasWildcard(text) {
		return strings.ToLower(text), true
	}
	host, rest, closed := strings.Cut(inner, "]")
	if closed && rest == "" {
		return addressOf(host, 22), true
	}
	digits, colon := strings.CutPrefix(rest, ":")
	port, err := strconv.ParseUint(digits, 10, 16)
	return addressOf(host, int(port)), err == nil && colon
}

func (n name) isPattern() bool {
	return n.negated || n.hash != nil || hasWildcard(n.text)
}

// isExactly reports whether the name stands for this address and no other.
func (n name) isExactly(address string) bool {
	if n.hash == nil {
		return !n.negated && n.text == address
	}
	return !n.negated && n.hashes(address)
}

func (n name) hashes(address string) bool {
	mac := hmac.New(sha1.New, n.salt)
	mac.Write([]byte(address))
	return hmac.Equal(mac.Sum(nil), n.hash)
}

func matchesAny(names []name, address string) bool {
	matched := false
	for _, n := range names {
		if n.hash != nil && n.hashes(address) || n.hash == nil && wildcard.Match(n.text, address) {
			if n.negated {
				return false
			}
			matched = true
		}
	}
	return matched
}
