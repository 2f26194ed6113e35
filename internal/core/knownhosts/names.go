package knownhosts

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/targets"
)

// A name is one item in a line's list of hosts.
type name struct {
	written string // as the file spells it
	text    string // in the form of addressOf, without the "!"
	negated bool
	hashed  *hashedName // nil unless the name is hashed
}

// A hashedName is written as |1|SALT|HASH. The hash is an HMAC of the address.
type hashedName struct{ salt, hash []byte }

// addressOf spells a host as OpenSSH does: host for port 22, and [host]:port for any other.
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

// parseNames reads a list of names that commas separate.
func parseNames(list string) ([]name, error) {
	var names []name
	for written := range strings.SplitSeq(list, ",") {
		n := name{written: written}
		n.text, n.negated = strings.CutPrefix(written, "!")
		var ok bool
		if strings.HasPrefix(n.text, "|") {
			n.hashed, ok = parseHashed(n.text)
		} else {
			n.text, ok = canonicalName(n.text)
		}
		if !ok {
			return nil, fmt.Errorf("%.80q is not a host name, [name]:port, pattern or hashed name", written)
		}
		names = append(names, n)
	}
	return names, nil
}

func parseHashed(text string) (*hashedName, bool) {
	parts := strings.Split(text, "|")
	if len(parts) != 4 || parts[1] != "1" {
		return nil, false
	}
	salt, err := base64.StdEncoding.DecodeString(parts[2])
	if err != nil {
		return nil, false
	}
	hash, err := base64.StdEncoding.DecodeString(parts[3])
	if err != nil || len(hash) != sha1.Size {
		return nil, false
	}
	return &hashedName{salt: salt, hash: hash}, true
}

// canonicalName returns a name or a pattern in the form of addressOf, and whether it is valid.
func canonicalName(text string) (string, bool) {
	if text == "" || strings.ContainsFunc(text, isForbiddenInName) {
		return "", false
	}
	inner, bracketed := strings.CutPrefix(text, "[")
	if !bracketed {
		// OpenSSH never matches host:port, and gives no warning. Refuse it, so that the user finds out.
		if strings.Count(text, ":") == 1 && !hasWildcard(text) {
			return "", false
		}
		return addressOf(text, 22), true
	}
	// A pattern keeps its brackets. Otherwise [*]:22 would become *, which covers every port.
	if hasWildcard(text) {
		return strings.ToLower(text), true
	}
	host, rest, closed := strings.Cut(inner, "]")
	if closed && rest == "" {
		return addressOf(host, 22), true
	}
	digits, hasPort := strings.CutPrefix(rest, ":")
	port, err := strconv.ParseUint(digits, 10, 16)
	if !hasPort || err != nil {
		return "", false
	}
	return addressOf(host, int(port)), true
}

func isForbiddenInName(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'@;#`, r) }

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?") }

// isPattern reports whether the name can't be found by looking up an address.
func (n name) isPattern() bool { return n.negated || n.hashed != nil || hasWildcard(n.text) }

// matches reports whether the address fits the name. It ignores a negation.
func (n name) matches(address string) bool {
	if n.hashed == nil {
		return wildcard.Match(n.text, address)
	}
	mac := hmac.New(sha1.New, n.hashed.salt)
	mac.Write([]byte(address))
	return hmac.Equal(mac.Sum(nil), n.hashed.hash)
}

// isExactly reports whether the name stands for this address and no other.
func (n name) isExactly(address string) bool {
	switch {
	case n.negated:
		return false
	case n.hashed != nil:
		return n.matches(address)
	}
	return n.text == address
}

// covers reports whether some name matches the address, and no negated name does.
func covers(names []name, address string) bool {
	covered := false
	for _, n := range names {
		if !n.matches(address) {
			continue
		}
		if n.negated {
			return false
		}
		covered = true
	}
	return covered
}

// namesWithout returns names that cover the same hosts, except for one address.
// There are none if that address was the only name.
func namesWithout(names []name, address string) []name {
	others := slices.DeleteFunc(slices.Clone(names), func(n name) bool { return n.isExactly(address) })
	if covers(others, address) {
		return append(others, name{written: "!" + address, text: address, negated: true})
	}
	return others
}

func joinNames(names []name) string {
	var list []string
	for _, n := range names {
		list = append(list, n.written)
	}
	return strings.Join(list, ",")
}

// PinAddress returns the host and port under which the target's pins are filed.
// An alias has no port, which known_hosts writes as it does port 22.
func PinAddress(t targets.Target) (host string, port int) {
	if t.HostKeyAlias != "" {
		return t.HostKeyAlias, 22
	}
	return t.Host, t.Port
}
