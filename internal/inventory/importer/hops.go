package importer

import (
	"strconv"

	"github.com/spark-remote/spark-remote/internal/inventory/sshconfig"
)

// sameLogin reports whether two hosts are one account, reached one way.
func (h *host) sameLogin(other *host) bool {
	return h.address == other.address && h.port == other.port && h.user == other.user && h.jump == other.jump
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
			return known
		}
	}
	set[hop.name], source.hosts = append(set[hop.name], hop), append(source.hosts, hop)
	return hop
}
