package importer

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/importer/ansible"
	"github.com/spark-remote/spark-remote/internal/importer/sshconfig"
)

func (s *Source) readAnsible(local sshconfig.Local) error {
	inventory, err := ansible.Load(s.Path)
	if err != nil {
		return err
	}
	s.Path = inventory.Path
	s.root = inventory.Root
	s.notes = inventory.Notes
	// Ansible starts ssh, so the user's ssh_config applies.
	r, err := s.newSSHReader(local, "")
	if err != nil {
		return err
	}
	jumps := map[*host][]sshconfig.Destination{}
	byAddress := map[string][]*host{}
	for _, listed := range inventory.Hosts {
		h := &host{name: listed.Name, place: listed.Place, groups: listed.Groups()}
		jumps[h] = r.fillFromAnsible(h, listed)
		s.hosts = append(s.hosts, h)
		for _, name := range slices.Compact([]string{h.name, h.address}) {
			byAddress[name] = append(byAddress[name], h)
		}
	}
	listed := slices.Clone(s.hosts)
	// A bastion that is in the inventory itself often inherits the ProxyJump that is meant for the rest.
	for _, h := range listed {
		isItself := func(to sshconfig.Destination) bool { return h.answersTo(to) || h.answersTo(r.lookUp(h, to)) }
		if own := slices.IndexFunc(jumps[h], isItself); own >= 0 {
			jumps[h] = jumps[h][:own]
		}
	}
	isDirect := func(h *host) bool { return len(jumps[h]) == 0 }
	for _, h := range listed {
		for _, to := range jumps[h] {
			if h.jump == nil {
				h.jump = r.listedHop(h, to, byAddress, isDirect)
				if h.jump != nil {
					continue
				}
			}
			h.jump = r.resolve(route{to, h.jump}, h.place, 1)
			if h.jump == nil {
				h.skipf("its ProxyJump makes a cycle")
				break
			}
		}
	}
	return r.finish()
}

// lookUp returns a hop under its real address, which differs if it is an alias of the ssh_config.
func (r *sshReader) lookUp(from *host, to sshconfig.Destination) sshconfig.Destination {
	found := r.configFor(from, to.File).Resolve(to, from.place)
	if len(found.Jumps) > 0 || found.Proxy != nil {
		return to
	}
	return sshconfig.Destination{User: found.User, Host: found.HostName, Port: found.Port}
}

// listedHop returns the host of the inventory that a first hop names, or nil.
func (r *sshReader) listedHop(
	from *host, to sshconfig.Destination, byAddress map[string][]*host, isDirect func(*host) bool,
) *host {
	for _, named := range []sshconfig.Destination{to, r.lookUp(from, to)} {
		for _, candidate := range byAddress[named.Host] {
			if isDirect(candidate) && candidate.answersTo(named) {
				asHop := &host{place: from.place}
				r.fillLogin(asHop, route{to: to})
				candidate.gainKeys(asHop)
				return candidate
			}
		}
	}
	return nil
}

// answersTo reports whether a hop names this host of the inventory, and contradicts it in nothing.
func (h *host) answersTo(to sshconfig.Destination) bool {
	byName := to.Host == h.name && to.Port == 0
	byAddress := (to.Host == h.name || to.Host == h.address) && strconv.Itoa(cmp.Or(to.Port, 22)) == h.port
	return (to.User == "" || to.User == h.user) && (byName || byAddress)
}

// fillFromAnsible returns the hops that the host's ssh arguments ask for.
func (r *sshReader) fillFromAnsible(h *host, listed *ansible.Host) []sshconfig.Destination {
	v := hostVariables{h, listed}
	connection := strings.TrimPrefix(v.single("ansible_connection"), "ansible.builtin.")
	if !slices.Contains([]string{"", "ssh", "smart", "paramiko", "paramiko_ssh"}, connection) {
		h.skipf("its ansible_connection is %s, not ssh", connection)
	}
	// Where both spellings are set, Ansible takes the older one.
	to := sshconfig.Destination{Host: cmp.Or(v.single("ansible_ssh_host", "ansible_host"), h.name)}
	// This is the order of Ansible's command line, on which the first value wins.
	v.addArguments(&to, "ansible_ssh_args")
	v.addOption(&to, "port", "ansible_ssh_port", "ansible_port")
	v.addOption(&to, "identityfile", "ansible_ssh_private_key_file", "ansible_private_key_file")
	v.addOption(&to, "user", "ansible_ssh_user", "ansible_user")
	v.addArguments(&to, "ansible_ssh_common_args")
	v.addArguments(&to, "ansible_ssh_extra_args")
	jumps := r.fillLogin(h, route{to: to})

	h.unread = map[string]string{
		"host":          listed.HiddenBy("ansible_ssh_host", "ansible_host"),
		"port":          listed.HiddenBy("ansible_ssh_port", "ansible_port"),
		"user":          listed.HiddenBy("ansible_ssh_user", "ansible_user"),
		"identity_file": listed.HiddenBy("ansible_ssh_private_key_file", "ansible_private_key_file"),
		"jump":          listed.HiddenBy("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"),
	}
	namesUser := slices.ContainsFunc(to.Options, func(option sshconfig.Option) bool { return option.Keyword == "user" })
	if !namesUser && h.user == r.local.User {
		h.warnf("it has no ansible_user, so your own name, %s, was taken", h.user)
	}
	if listed.Has("ansible_password", "ansible_ssh_pass", "ansible_ssh_password") {
		h.warnf("its password was not copied: logins use keys only")
	}
	if program, _ := listed.Variable("ansible_ssh_executable"); program != "" && filepath.Base(program) != "ssh" {
		h.warnf("its ssh_executable was not carried over, so it may not be reached")
	}
	if h.skip != "" {
		return nil
	}
	return jumps
}

// hostVariables reads a host's variables. One that can't be read skips the host.
type hostVariables struct {
	host   *host
	listed *ansible.Host
}

func (v hostVariables) get(names ...string) string {
	text, err := v.listed.Variable(names...)
	if err != nil {
		v.host.skipf("%v", err)
	}
	return text
}

// single is for a value of one word. A :vars section reads "a=1 b=2" as one value, whose tail may be a password.
func (v hostVariables) single(names ...string) string {
	text := v.get(names...)
	_, tail, spaced := strings.Cut(strings.ReplaceAll(text, "\t", " "), " ")
	if spaced && strings.ContainsAny(tail, "=#") {
		v.host.skipf("%s runs on into a comment or another variable; in a :vars section, each has its own line",
			names[len(names)-1])
		return ""
	}
	return text
}

func (v hostVariables) addOption(to *sshconfig.Destination, keyword string, names ...string) {
	value := v.single(names...)
	// ssh would take a service's name too, but Ansible does not.
	if keyword == "port" && strings.Trim(value, "0123456789") != "" {
		v.host.skipf("port must be a whole number")
	}
	if value != "" {
		to.Options = append(to.Options, sshconfig.Option{Keyword: keyword, Value: value})
	}
}

func (v hostVariables) addArguments(to *sshconfig.Destination, name string) {
	words, err := ansible.SplitWords(v.get(name))
	if err != nil {
		v.host.skipf("in its %s, %v", name, err)
	}
	arguments := sshconfig.ParseArguments(words)
	to.Options = append(to.Options, arguments.Options...)
	to.File = cmp.Or(arguments.File, to.File)
}
