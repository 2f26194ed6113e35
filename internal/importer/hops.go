package importer

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/spark-remote/spark-remote/internal/importer/sshconfig"
)

// sameLogin reports whether two hosts are one account, reached one way.
func (h *host) sameLogin(other *host) bool {
	sameRoute := h.jump == other.jump && slices.Equal(h.proxyCommand, other.proxyCommand)
	return h.address == other.address && h.port == other.port && h.user == other.user && sameRoute
}

// gainKeys adds the key files with which the same login is made somewhere else in the source.
func (h *host) gainKeys(other *host) {
	if len(h.identityFiles) == 0 {
		h.identityAgent = cmp.Or(h.identityAgent, other.identityAgent)
	}
	for _, path := range other.identityFiles {
		if !slices.Contains(h.identityFiles, path) {
			h.identityFiles = append(h.identityFiles, path)
		}
	}
}

// hopName names a jump host that the source does not list by itself. It holds
// all that sets the hop apart, so that it is the same in every import.
func hopName(to sshconfig.Destination, via *host) string {
	name := to.Host
	if to.User != "" {
		name += "-" + to.User
	}
	if to.Port != 0 && to.Port != 22 {
		name += "-" + strconv.Itoa(to.Port)
	}
	if via != nil {
		name += "-via-" + via.name
	}
	return name
}

// A hopSet makes each unlisted jump host once.
type hopSet map[string][]*host

func (set hopSet) add(source *Source, hop *host) *host {
	for _, known := range set[hop.name] {
		if known.sameLogin(hop) {
			known.gainKeys(hop)
			return known
		}
	}
	set[hop.name] = append(set[hop.name], hop)
	source.hosts = append(source.hosts, hop)
	return hop
}
