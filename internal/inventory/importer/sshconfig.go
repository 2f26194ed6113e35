package importer

import (
	"os"
	"strconv"

	"github.com/spark-remote/spark-remote/internal/inventory/sshconfig"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
)

type sshReader struct {
	*Source
	config  *sshconfig.Config
	aliases map[string]*host
	hops    hopSet
	// resolved holds every destination met so far; nil marks one that is still being worked out.
	resolved map[route]*host
}

// A route is a destination, and the hop that a ProxyJump chain puts before it.
type route struct {
	to  sshconfig.Destination
	via *host
}

func (s *Source) readSSHConfig(local sshconfig.Local) error {
	paths := []string{s.Path}
	// As with ssh -F, naming a file leaves out the system's.
	if s.Path == "" {
		s.Path = inHome(local, ".ssh/config")
		paths = []string{s.Path}
		if _, err := os.Stat(sshconfig.SystemFile); err == nil {
			paths = append(paths, sshconfig.SystemFile)
		}
	}
	config, err := sshconfig.Load(local, paths...)
	if err != nil {
		return err
	}
	if len(config.Aliases) > maxTargets {
		return tooMany(s.Path)
	}
	s.notes = config.Notes
	r := sshReader{Source: s, config: config, aliases: map[string]*host{}, hops: hopSet{}, resolved: map[route]*host{}}
	for _, alias := range config.Aliases {
		// The system's file names hosts that are nobody's own, such as systemd's .host.
		if len(paths) == 1 || !alias.System {
			r.aliases[alias.Name] = &host{name: alias.Name, place: alias.Place}
			s.hosts = append(s.hosts, r.aliases[alias.Name])
		}
	}
	for _, listed := range s.hosts {
		r.resolve(route{to: sshconfig.Destination{Host: listed.name}}, listed.place, 0)
	}
	return nil
}

// resolve returns nil if the way to the host leads through itself, or never ends.
// depth counts unlisted hosts in a row, of which "ProxyJump x%h" makes no end.
func (r *sshReader) resolve(way route, from textfile.Place, depth int) *host {
	if known, met := r.resolved[way]; met || depth > maxJumps || len(r.hosts) > maxTargets {
		return known
	}
	r.resolved[way] = nil
	listed, plain := r.aliases[way.to.Host], route{to: sshconfig.Destination{Host: way.to.Host}}
	h := listed
	if listed == nil || way != plain {
		h = &host{name: hopName(way.to, way.via), place: from}
	} else {
		depth = 0
	}
	r.fill(h, way, depth)
	if h != listed {
		// "ProxyJump ops@bastion" is the listed bastion, if ops is its user anyway.
		if listed != nil && r.resolve(plain, from, 0) != nil && listed.skip == h.skip && listed.sameLogin(h) {
			h = listed
		} else {
			h = r.hops.add(r.Source, h)
		}
	}
	r.resolved[way] = h
	return h
}

func (r *sshReader) fill(h *host, way route, depth int) {
	found := r.config.Resolve(way.to)
	h.address, h.user, h.port, h.keyAlias, h.jump = found.HostName, found.User, strconv.Itoa(found.Port), found.HostKeyAlias, way.via
	h.useKey(found.IdentityFiles...)
	if found.IdentityAgent != "" && found.IdentityAgent != "SSH_AUTH_SOCK" {
		h.warnf("IdentityAgent was not copied: point SSH_AUTH_SOCK at that agent")
	}
	if found.CertificateFile != "" {
		h.warnf("CertificateFile was not copied: a certificate is looked for beside the key, as KEY-cert.pub")
	}
	switch {
	case found.Unknown != "":
		h.skipf("%s", found.Unknown)
	case way.via != nil:
		// Within a chain, the hop before replaces the host's own proxy.
	case found.ProxyCommand != "":
		h.skipf("it depends on a ProxyCommand (%s), which is never run; ProxyJump can be imported", found.ProxyCommand)
	case len(found.Jumps) > maxJumps:
		h.skipf("it is more than %d jumps away", maxJumps)
	default:
		for _, to := range found.Jumps {
			if h.jump = r.resolve(route{to, h.jump}, h.place, depth+1); h.jump == nil {
				h.skipf("its ProxyJump makes a cycle")
				return
			}
		}
	}
}
