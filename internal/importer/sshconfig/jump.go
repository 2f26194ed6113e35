package sshconfig

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// A Destination is [user@]host[:port], as given to ssh or ProxyJump. A zero
// User or Port leaves the choice to the configuration.
type Destination struct {
	User, Host string
	Port       int
	// Options are those of ssh's command line, in order. They beat User, Port and the configuration.
	Options []Option
	// File is the configuration that -F names, if one does.
	File string
}

// ParseJumps reads a value of ProxyJump, nearest hop first. "none" has no hops.
func ParseJumps(value string) ([]Destination, error) {
	if strings.EqualFold(value, "none") {
		return nil, nil
	}
	var hops []Destination
	for text := range strings.SplitSeq(value, ",") {
		var hop Destination
		text, isURL := strings.CutPrefix(text, "ssh://")
		if isURL {
			text = strings.TrimSuffix(text, "/")
		}
		if at := strings.LastIndexByte(text, '@'); at >= 0 {
			hop.User, text = text[:at], text[at+1:]
		}
		if host, port, err := net.SplitHostPort(text); err == nil {
			if hop.Port, err = parsePort(port); err != nil {
				return nil, fmt.Errorf("has a port that %w", err)
			}
			hop.Host = host
		} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			hop.Host = text[1 : len(text)-1]
		} else if !strings.ContainsAny(text, ":[]") {
			hop.Host = text
		}
		// In a URL, a colon in the user's part starts a password. That must not reach a name or a message.
		if hop.Host == "" || (isURL && strings.Contains(hop.User, ":")) {
			return nil, errors.New("is not a list of [user@]host[:port]")
		}
		hops = append(hops, hop)
	}
	return hops, nil
}
