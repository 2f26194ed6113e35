package sshconfig

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

// A Host is what ssh would use for a destination.
type Host struct {
	HostName, User string
	Port           int
	Jumps          []Destination
	Proxy          *Proxy
	HostKeyAlias   string
	ConnectTimeout string // as ssh_config spells it

	// The paths have their tokens filled in, and ~ left as it is.
	IdentityFiles, CertificateFiles []string
	IdentityAgent                   string
	IdentitiesOnly                  bool
	// RevokedHostKeys holds every file that may apply, even under a condition that we can't evaluate.
	RevokedHostKeys []string

	// KnownHostsFiles are the user's, and then the system's.
	KnownHostsFiles []string

	// Uncopied names the settings that apply, and that a target has no key for.
	Uncopied []string
	// Unknown says why the other fields can't be relied on, if they can't.
	Unknown string
}

type resolver struct {
	*Config
	alias    string
	name     string // what Host lines are matched against
	final    bool
	values   map[string]setting   // the first one wins
	lists    map[string][]setting // for the keywords whose values add up
	uncopied []string
	unknown  string
}

// Resolve applies the configuration to a destination, which is written at from.
func (c *Config) Resolve(to Destination, from textfile.Place) Host {
	r := resolver{Config: c, alias: to.Host, name: to.Host, values: map[string]setting{}, lists: map[string][]setting{}}
	for _, option := range to.Options {
		r.take(setting{place: from, keyword: option.Keyword, value: option.Value}, "")
	}
	if to.User != "" {
		r.take(setting{place: from, keyword: "user", value: to.User}, "")
	}
	if to.Port != 0 {
		r.take(setting{place: from, keyword: "port", value: strconv.Itoa(to.Port)}, "")
	}
	r.pass()
	// From here on the host name is settled, and is what Host lines see.
	r.name, r.final = r.hostname(), true
	mode := strings.ToLower(r.values["canonicalizehostname"].value)
	canonicalize := isYes(mode) || mode == "always"
	if canonicalize && r.wouldLookUp(mode == "always") {
		r.giveUp("its name depends on DNS look-ups by CanonicalizeHostname (%s)",
			r.values["canonicalizehostname"].place)
	}
	if c.finalPass || canonicalize {
		r.pass()
	}
	return r.host()
}

func (r *resolver) giveUp(format string, args ...any) {
	if r.unknown == "" {
		r.unknown = fmt.Sprintf(format, args...)
	}
}

func (r *resolver) pass() {
	order := slices.Concat(r.general, r.byAlias[r.name])
	slices.Sort(order)
	doubts := map[int]string{-1: ""} // of the sections that can hold
	for _, at := range order {
		s := &r.sections[at]
		holds, doubt := r.applies(s)
		if !holds {
			continue
		}
		if outer, inside := doubts[s.within]; inside {
			doubts[at] = cmp.Or(outer, doubt)
			for _, setting := range s.settings {
				r.take(setting, doubts[at])
			}
		}
	}
}

func isYes(value string) bool {
	return strings.EqualFold(value, "yes") || strings.EqualFold(value, "true")
}

// take applies a setting. doubt names a condition over it that we can't evaluate.
func (r *resolver) take(s setting, doubt string) {
	slot := s.keyword
	if slot == "proxyjump" || slot == "proxycommand" {
		slot = "proxy"
	}
	_, taken := r.values[slot]
	switch {
	case taken, slot == "hostname" && r.final:
	case slot == "include":
		r.giveUp("it depends on an Include whose path varies (%s)", s.place)
	case uncopied[slot] != "":
		r.takeUncopied(s)
	case slot == "revokedhostkeys", slot == "identityfile", slot == "certificatefile":
		// One key too many to offer, or to refuse, does no harm. So these are taken even in doubt.
		if !slices.ContainsFunc(r.lists[slot], func(other setting) bool { return other.value == s.value }) {
			r.lists[slot] = append(r.lists[slot], s)
		}
		if slot == "revokedhostkeys" && doubt == "" {
			r.values[slot] = s
		}
	case doubt == "":
		r.values[slot] = s
	case slot == "identityagent":
		r.uncopied = append(r.uncopied, "IdentityAgent under "+doubt)
	case slot == "identitiesonly", slot == "connecttimeout":
	default:
		r.giveUp("its settings depend on %s, which is never evaluated", doubt)
	}
}

func (r *resolver) takeUncopied(s setting) {
	r.values[s.keyword] = s
	if !slices.Contains([]string{"no", "none", "any", "/dev/null"}, strings.ToLower(s.value)) {
		r.uncopied = append(r.uncopied, uncopied[s.keyword])
	}
}

func (r *resolver) fill(s setting, tokens map[byte]string) string {
	value, err := r.local.expand(s.value, tokens)
	if err != nil {
		r.giveUp("%s (%s) %v", s.keyword, s.place, err)
	}
	return value
}

func (r *resolver) hostname() string {
	if s, set := r.values["hostname"]; set && !r.final {
		return strings.ToLower(r.fill(s, map[byte]string{'h': r.alias}))
	}
	return strings.ToLower(r.name)
}

func (r *resolver) user() string { return cmp.Or(r.values["user"].value, r.local.User) }

func (r *resolver) wouldLookUp(evenThroughProxy bool) bool {
	_, notAddress := netip.ParseAddr(r.name)
	maxDots, _ := strconv.Atoi(cmp.Or(r.values["canonicalizemaxdots"].value, "1"))
	return notAddress != nil && (evenThroughProxy || r.optional("proxy") == "") &&
		r.optional("canonicaldomains") != "" &&
		!strings.HasSuffix(r.name, ".") && strings.Count(r.name, ".") <= maxDots
}

// optional is a value for which "none" means that it is not set.
func (r *resolver) optional(slot string) string {
	if value := r.values[slot].value; !strings.EqualFold(value, "none") {
		return value
	}
	return ""
}

func (r *resolver) host() Host {
	host := Host{
		HostName: r.name, User: r.user(), HostKeyAlias: strings.ToLower(r.values["hostkeyalias"].value),
		IdentitiesOnly: isYes(r.values["identitiesonly"].value), ConnectTimeout: r.optional("connecttimeout"),
		Uncopied: r.uncopied,
	}
	var err error
	if host.Port, err = parsePort(cmp.Or(r.values["port"].value, "22")); err != nil {
		r.giveUp("its port %v", err)
	}
	tokens := r.local.tokens()
	maps.Copy(tokens, map[byte]string{
		'h': host.HostName, 'n': r.alias, 'p': strconv.Itoa(host.Port), 'k': cmp.Or(host.HostKeyAlias, r.alias),
	})
	if user, set := r.values["user"]; set {
		host.User = r.fill(user, tokens)
	}
	tokens['r'] = host.User
	host.IdentityFiles = r.paths("identityfile", tokens)
	host.CertificateFiles = r.paths("certificatefile", tokens)
	host.RevokedHostKeys = r.paths("revokedhostkeys", tokens)
	host.KnownHostsFiles = slices.Concat(
		r.knownHostsFiles("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2", tokens),
		r.knownHostsFiles("globalknownhostsfile", "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2", tokens))
	if agent, set := r.values["identityagent"]; set {
		host.IdentityAgent = r.agentSocket(agent, tokens)
	}
	switch proxy := r.values["proxy"]; {
	case r.optional("proxy") == "":
	case proxy.keyword == "proxycommand":
		r.readProxyCommand(proxy, &host, tokens)
	default:
		if host.Jumps, err = ParseJumps(r.fill(proxy, tokens)); err != nil {
			r.giveUp("ProxyJump (%s) %v", proxy.place, err)
		}
	}
	if refusal, set := r.values["refuseconnection"]; set && r.optional("refuseconnection") != "" {
		r.giveUp("ssh refuses to connect to it (RefuseConnection, %s)", refusal.place)
	}
	host.Unknown = r.unknown
	return host
}

func (r *resolver) paths(keyword string, tokens map[byte]string) []string {
	var paths []string
	for _, s := range r.lists[keyword] {
		if path := r.fill(s, tokens); path != "" && !strings.EqualFold(s.value, "none") {
			paths = append(paths, path)
		}
	}
	return paths
}

// knownHostsFiles leaves out a path that can't be worked out, which only means less trust.
func (r *resolver) knownHostsFiles(keyword, usual string, tokens map[byte]string) (paths []string) {
	words, _ := splitWords(cmp.Or(r.values[keyword].value, usual))
	for _, word := range words {
		if path, err := r.local.expand(word, tokens); err == nil && !strings.EqualFold(word, "none") {
			paths = append(paths, path)
		}
	}
	return paths
}

// agentSocket also reads the form $VARIABLE, which only IdentityAgent has.
func (r *resolver) agentSocket(agent setting, tokens map[byte]string) string {
	name, isVariable := strings.CutPrefix(agent.value, "$")
	name = strings.Trim(name, "{}")
	switch {
	case name == "SSH_AUTH_SOCK":
		return name
	case isVariable && !strings.HasPrefix(agent.value, "${"):
		// As in ssh, an unset variable means no agent.
		socket, _ := r.local.LookupEnv(name)
		return cmp.Or(socket, "none")
	}
	return r.fill(agent, tokens)
}
