package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/inventory/ansible"
	"github.com/spark-remote/spark-remote/internal/inventory/sshconfig"
)

func (s *Source) readAnsible(local sshconfig.Local) error {
	s.Path = cmp.Or(s.Path, ansible.DefaultPath)
	inventory, err := ansible.Load(s.Path)
	if err != nil {
		return err
	}
	s.notes = inventory.Notes
	jumps := make([][]sshconfig.Destination, len(inventory.Hosts))
	byAddress := map[string][]*host{}
	for i, listed := range inventory.Hosts {
		h := &host{name: listed.Name, place: listed.Place, groups: listed.Groups()}
		jumps[i] = h.fillFromAnsible(listed, local.User)
		s.hosts = append(s.hosts, h)
		byAddress[h.name] = append(byAddress[h.name], h)
		if h.address != h.name {
			byAddress[h.address] = append(byAddress[h.address], h)
		}
	}
	// A bastion that is in the inventory itself often inherits the ProxyJump that is meant for the rest.
	direct := map[*host]bool{}
	for i, h := range s.hosts {
		if own := slices.IndexFunc(jumps[i], h.answersTo); own >= 0 {
			jumps[i] = jumps[i][:own]
		}
		direct[h] = len(jumps[i]) == 0
	}
	hops := hopSet{}
	for i, h := range s.hosts {
		for _, to := range jumps[i] {
			listed := byAddress[to.Host]
			if at := slices.IndexFunc(listed, func(l *host) bool { return h.jump == nil && direct[l] && l.answersTo(to) }); at >= 0 {
				h.jump = listed[at]
				continue
			}
			h.jump = hops.add(s, &host{
				name: hopName(to, h.jump), place: h.place, jump: h.jump,
				address: to.Host, user: cmp.Or(to.User, local.User), port: strconv.Itoa(cmp.Or(to.Port, 22)),
			})
		}
	}
	return nil
}

// answersTo reports whether a hop names this host of the inventory, and contradicts it in nothing.
func (h *host) answersTo(to sshconfig.Destination) bool {
	byName := to.Host == h.name && to.Port == 0
	return (to.User == "" || to.User == h.user) &&
		(byName || (to.Host == h.name || to.Host == h.address) && strconv.Itoa(cmp.Or(to.Port, 22)) == h.port)
}

// fillFromAnsible returns the hops that the host's ssh arguments ask for.
func (h *host) fillFromAnsible(listed *ansible.Host, localUser string) []sshconfig.Destination {
	get := func(names ...string) string {
		text, err := listed.Variable(names...)
		if err != nil {
			h.skipf("%v", err)
		}
		return text
	}
	// A :vars section reads "a=1 b=2" as one value, whose tail may be a password.
	single := func(names ...string) string {
		text := get(names...)
		if _, tail, spaced := strings.Cut(strings.ReplaceAll(text, "\t", " "), " "); spaced && strings.ContainsAny(tail, "=#") {
			h.skipf("%s runs on into a comment or another variable; in a :vars section, each has its own line", names[len(names)-1])
			return ""
		}
		return text
	}
	connection := strings.TrimPrefix(single("ansible_connection"), "ansible.builtin.")
	if !slices.Contains([]string{"", "ssh", "smart", "paramiko", "paramiko_ssh"}, connection) {
		h.skipf("its ansible_connection is %s, not ssh", connection)
	}
	options := map[string]string{}
	for _, name := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"} {
		words, err := ansible.SplitWords(get(name))
		if err != nil {
			h.skipf("in its %s, %v", name, err)
		}
		readSSHArguments(words, options)
	}
	// Where both spellings are set, Ansible takes the older one.
	h.address = cmp.Or(options["hostname"], single("ansible_ssh_host", "ansible_host"), h.name)
	h.port = cmp.Or(single("ansible_ssh_port", "ansible_port"), options["port"], "22")
	h.keyAlias = options["hostkeyalias"]
	if h.user = cmp.Or(single("ansible_ssh_user", "ansible_user"), options["user"]); h.user == "" {
		h.user = localUser
		h.warnf("it has no ansible_user, so your own name, %s, was taken", localUser)
	}
	if key := cmp.Or(single("ansible_ssh_private_key_file", "ansible_private_key_file"), options["identityfile"]); key != "" {
		h.useKey(key)
	}
	if listed.Has("ansible_password", "ansible_ssh_pass", "ansible_ssh_password") {
		h.warnf("its password was not copied: logins use keys only")
	}
	switch {
	case options["proxycommand"] != "" && options["proxycommand"] != "none":
		h.skipf("it depends on a ProxyCommand, which is never run; ProxyJump can be imported")
	case options["config"] != "" && options["config"] != "none" && options["config"] != "/dev/null":
		h.skipf("its ssh arguments name an ssh_config with -F; import that file instead")
	}
	jumps, err := sshconfig.ParseJumps(cmp.Or(options["proxyjump"], "none"))
	if err != nil {
		h.skipf("its ProxyJump %v", err)
	} else if len(jumps) > maxJumps {
		h.skipf("it is more than %d jumps away", maxJumps)
	}
	if h.skip != "" {
		return nil
	}
	return jumps
}

// readSSHArguments adds the options on an ssh command line, by their lower-case
// ssh_config keywords. As in ssh, the first value wins.
func readSSHArguments(words []string, options map[string]string) {
	const takeValue = "BbcDEeFIiJLlmOoPpQRSWw"
	keywords := map[byte]string{'J': "proxyjump", 'l': "user", 'p': "port", 'i': "identityfile", 'F': "config"}
	for i := 0; i < len(words); i++ {
		at := strings.IndexAny(words[i], takeValue)
		if !strings.HasPrefix(words[i], "-") || at < 0 {
			continue
		}
		flag, value := words[i][at], words[i][at+1:]
		if value == "" && i+1 < len(words) {
			i++
			value = words[i]
		}
		keyword := keywords[flag]
		if value = strings.TrimSpace(value); flag == 'o' {
			if end := strings.IndexAny(value, " \t="); end > 0 {
				keyword, value = strings.ToLower(value[:end]), strings.Trim(value[end:], " \t=\"'")
			}
		}
		options[keyword] = cmp.Or(options[keyword], value)
	}
}
