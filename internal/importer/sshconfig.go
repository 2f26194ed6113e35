package importer

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/proxycommand"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/importer/sshconfig"
	"github.com/spark-remote/spark-remote/redact"
)

// An sshReader turns ssh's destinations into hosts, as ssh would reach them.
type sshReader struct {
	*Source
	local   sshconfig.Local
	config  *sshconfig.Config            // for a destination that names no file
	files   map[string]*sshconfig.Config // those that -F names
	aliases map[string]*host
	hops    hopSet
	// resolved holds every route met so far. A nil host is one that is still being worked out.
	resolved map[string]*host
	uncopied []string
	err      error // the first file that could not be read
}

// A route is a destination, and the hop that a ProxyJump chain puts before it.
type route struct {
	to  sshconfig.Destination
	via *host
}

func (r route) key() string { return fmt.Sprintf("%#v %p", r.to, r.via) }

// newSSHReader reads the named file. With no path it reads what ssh does: the user's file and the system's.
func (s *Source) newSSHReader(local sshconfig.Local, path string) (*sshReader, error) {
	paths := []string{path}
	if path == "" {
		paths = nil
		for _, usual := range []string{inHome(local, ".ssh/config"), sshconfig.SystemFile} {
			if closed := sshconfig.ClosedPlace(usual); closed != "" {
				s.unread = fault.Tilde(closed)
			} else if exists(usual) {
				paths = append(paths, usual)
			}
		}
	}
	config, err := sshconfig.Load(local, paths...)
	if err == nil {
		s.unread = cmp.Or(s.unread, config.Unread)
	}
	return &sshReader{
		Source: s, local: local, config: config, files: map[string]*sshconfig.Config{},
		aliases: map[string]*host{}, hops: hopSet{}, resolved: map[string]*host{},
	}, err
}

func (s *Source) readSSHConfig(local sshconfig.Local) error {
	named := s.Path
	s.Path = cmp.Or(named, inHome(local, ".ssh/config"))
	if _, err := os.Stat(s.Path); err != nil {
		return textfile.Unreadable(s.Path, err)
	}
	r, err := s.newSSHReader(local, named)
	if err != nil {
		return err
	}
	if len(r.config.Aliases) > maxTargets {
		return tooMany(s.Path)
	}
	s.notes = r.config.Notes
	for _, alias := range r.config.Aliases {
		// The system's file names hosts that are nobody's own, such as systemd's .host.
		if named != "" || !alias.System {
			r.aliases[alias.Name] = &host{name: alias.Name, place: alias.Place}
			s.hosts = append(s.hosts, r.aliases[alias.Name])
		}
	}
	for _, listed := range s.hosts {
		r.resolve(route{to: sshconfig.Destination{Host: listed.name}}, listed.place, 0)
	}
	return r.finish()
}

func (r *sshReader) finish() error {
	slices.Sort(r.uncopied)
	for _, keyword := range slices.Compact(r.uncopied) {
		if strings.HasSuffix(keyword, "KnownHostsFile") {
			r.notef("%s was not carried over; to copy the pins of such a file, give it to --known-hosts", keyword)
		} else {
			r.notef("%s was not carried over; a host that needs it may not be reached", keyword)
		}
	}
	return r.err
}

// resolve returns nil if the way to the host leads through itself, or never ends.
// depth counts unlisted hosts in a row, since "ProxyJump x%h" makes them without end.
func (r *sshReader) resolve(way route, from textfile.Place, depth int) *host {
	if known, met := r.resolved[way.key()]; met || depth > maxJumps || len(r.hosts) > maxTargets {
		return known
	}
	r.resolved[way.key()] = nil
	listed := r.aliases[way.to.Host]
	plain := route{to: sshconfig.Destination{Host: way.to.Host}}
	if listed != nil && way.key() == plain.key() {
		r.fill(listed, way, 0)
		r.resolved[way.key()] = listed
		return listed
	}
	h := &host{name: hopName(way.to, way.via), place: from}
	r.fill(h, way, depth)
	// "ProxyJump ops@bastion" is the listed bastion, if ops is its user anyway.
	if listed != nil && r.resolve(plain, from, 0) != nil && listed.skip == h.skip && listed.sameLogin(h) {
		listed.gainKeys(h)
		h = listed
	} else {
		h = r.hops.add(r.Source, h)
	}
	r.resolved[way.key()] = h
	return h
}

func (r *sshReader) fill(h *host, way route, depth int) {
	jumps := r.fillLogin(h, way)
	for _, to := range jumps {
		h.jump = r.resolve(route{to, h.jump}, h.place, depth+1)
		if h.jump == nil {
			h.skipf("its ProxyJump makes a cycle")
			return
		}
	}
}

// fillLogin sets all of a host but its jump hosts, and returns the destinations of those.
func (r *sshReader) fillLogin(h *host, way route) []sshconfig.Destination {
	found := r.configFor(h, way.to.File).Resolve(way.to, h.place)
	h.address = found.HostName
	h.user = found.User
	h.port = strconv.Itoa(found.Port)
	h.keyAlias = found.HostKeyAlias
	h.knownHostsFiles = found.KnownHostsFiles
	h.jump = way.via
	h.connectTimeout = longerTimeout(found.ConnectTimeout)
	r.fillKeys(h, found)
	r.uncopied = append(r.uncopied, found.Uncopied...)
	for _, path := range found.RevokedHostKeys {
		r.err = cmp.Or(r.err, r.readRevoked(r.locate(h, path)))
	}
	switch {
	case found.Unknown != "":
		h.skipf("%s", found.Unknown)
	case way.via != nil:
		// Within a chain, the hop before replaces the host's own proxy.
	case found.Proxy != nil:
		r.useProxy(h, *found.Proxy)
	case len(found.Jumps) > maxJumps:
		h.skipf("it is more than %d jumps away", maxJumps)
	default:
		for i := range found.Jumps {
			found.Jumps[i].File = cmp.Or(found.Jumps[i].File, way.to.File)
		}
		return found.Jumps
	}
	return nil
}

// configFor returns the configuration that -F names, or the usual one.
func (r *sshReader) configFor(h *host, file string) *sshconfig.Config {
	if file == "" {
		return r.config
	}
	var paths []string
	if file != "none" && file != os.DevNull {
		file, _ = textfile.ExpandHome(r.locate(h, file))
		paths = []string{file}
	}
	if r.files[file] == nil {
		config, err := sshconfig.Load(r.local, paths...)
		if err != nil {
			h.skipf("its ssh arguments name a file with -F that can't be used: %v", err)
			return r.config
		}
		r.files[file] = config
		r.unread = cmp.Or(r.unread, config.Unread)
	}
	return r.files[file]
}

func (r *sshReader) fillKeys(h *host, found sshconfig.Host) {
	r.useKeys(h, found.IdentityFiles...)
	h.identityAgent = found.IdentityAgent
	switch h.identityAgent {
	case "":
		// Without IdentitiesOnly, ssh offers the agent's keys besides the named ones.
		if len(h.identityFiles) > 0 && !found.IdentitiesOnly {
			h.identityAgent = "SSH_AUTH_SOCK"
		}
	case "SSH_AUTH_SOCK", "none":
	default:
		h.identityAgent = r.locate(h, h.identityAgent)
	}
	var certificates []string
	for _, path := range found.CertificateFiles {
		certificates = append(certificates, r.locate(h, path))
	}
	if len(certificates) == 0 {
		return
	}
	// A certificate that lies beside its key is found anyway, so the one key is better spent on another.
	elsewhere := slices.DeleteFunc(slices.Clone(certificates), func(path string) bool {
		return slices.Contains(h.identityFiles, strings.TrimSuffix(path, "-cert.pub"))
	})
	if len(elsewhere) == 0 {
		elsewhere = certificates[:1]
	}
	h.certificateFile = elsewhere[max(slices.IndexFunc(elsewhere, exists), 0)]
	if len(elsewhere) > 1 {
		h.warnf("a target has one CertificateFile, and %s was taken; "+
			"put each other one beside its key, as KEY-cert.pub", h.certificateFile)
	}
}

func (r *sshReader) useProxy(h *host, proxy sshconfig.Proxy) {
	shown, passwords := proxycommand.Mask(proxy.Argv)
	command := strings.Join(shown, " ")
	switch {
	case proxy.Problem != "":
		h.skipf("it depends on a ProxyCommand (%s) that %s", proxy.Place, proxy.Problem)
	case !r.ProxyCommands:
		h.hasUncopiedProxy = true
		h.skipf("it depends on a ProxyCommand (%s), "+
			"which runs a program on this machine; to copy it, add --proxy-commands", proxy.Place)
	case len(passwords) > 0 || redact.String(command) != command:
		h.skipf("it depends on a ProxyCommand (%s) that seems to hold a secret; put it in a script, and name that",
			proxy.Place)
	default:
		h.proxyCommand = slices.Clone(proxy.Argv)
		if strings.ContainsRune(h.proxyCommand[0], '/') {
			h.proxyCommand[0] = r.locate(h, h.proxyCommand[0])
		}
		h.warnf("each login will run %s on this machine, as its ProxyCommand (%s) says", h.proxyCommand[0], proxy.Place)
	}
}

// longerTimeout converts a ConnectTimeout that is above our own default. Any other is empty.
func longerTimeout(text string) string {
	if strings.Trim(text, "0123456789") == "" {
		text += "s"
	}
	if timeout, err := time.ParseDuration(strings.ToLower(text)); err == nil && timeout > 5*time.Second {
		return units.Duration(timeout).String()
	}
	return ""
}

// SSHAliases returns the hosts that the user's ssh_config names, in lower case. It is only for advice.
func SSHAliases() []string {
	local := thisMachine()
	config, err := sshconfig.Load(local, inHome(local, ".ssh/config"))
	if err != nil {
		return nil
	}
	var names []string
	for _, alias := range config.Aliases {
		names = append(names, strings.ToLower(alias.Name))
	}
	return names
}
