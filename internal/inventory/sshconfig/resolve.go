package sshconfig

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Host is what ssh would use for a destination.
type Host struct {
	HostName, User string
	Port           int
	IdentityFiles  []string // with tokens filled in, and ~ left as it is
	Jumps          []Destination
	// ProxyCommand is the place of one that applies. The command itself is not kept.
	ProxyCommand string

	HostKeyAlias, IdentityAgent, CertificateFile string

	// Unknown says why the other fields can't be relied on, if they can't.
	Unknown string
}

type resolver struct {
	*Config
	alias      string
	name       string // what Host lines are matched against
	final      bool
	values     map[string]setting // the first one wins
	identities []setting
	unknown    string
}

// Resolve applies the configuration to a destination.
func (c *Config) Resolve(to Destination) Host {
	r := resolver{Config: c, alias: to.Host, name: to.Host, values: map[string]setting{}}
	if to.User != "" {
		r.values["user"] = setting{value: to.User}
	}
	if to.Port != 0 {
		r.values["port"] = setting{value: strconv.Itoa(to.Port)}
	}
	r.pass()
	// From here on the host name is settled, and is what Host lines see.
	r.name, r.final = r.hostname(), true
	mode := strings.ToLower(r.values["canonicalizehostname"].value)
	canonicalize := mode == "yes" || mode == "true" || mode == "always"
	if canonicalize && r.wouldLookUp(mode == "always") {
		r.giveUp("its name depends on DNS look-ups by CanonicalizeHostname (%s)", r.values["canonicalizehostname"].place)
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
	case doubt != "" && (slot == "identityagent" || slot == "certificatefile" || slot == "identityfile" && r.identities != nil):
		// These don't change the target that is made.
	case doubt != "":
		r.giveUp("its settings depend on %s, which is never evaluated", doubt)
	case slot == "identityfile":
		if !slices.ContainsFunc(r.identities, func(other setting) bool { return other.value == s.value }) {
			r.identities = append(r.identities, s)
		}
	default:
		r.values[slot] = s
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
	return notAddress != nil && (evenThroughProxy || r.optional("proxy") == "") && r.optional("canonicaldomains") != "" &&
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
		IdentityAgent: r.optional("identityagent"), CertificateFile: r.optional("certificatefile"),
	}
	host.Port, _ = parsePort(cmp.Or(r.values["port"].value, "22"))
	tokens := r.local.tokens()
	tokens['h'], tokens['n'], tokens['p'], tokens['k'] = host.HostName, r.alias, strconv.Itoa(host.Port), cmp.Or(host.HostKeyAlias, r.alias)
	if user, set := r.values["user"]; set {
		host.User = r.fill(user, tokens)
	}
	tokens['r'] = host.User
	for _, identity := range r.identities {
		if !strings.EqualFold(identity.value, "none") {
			host.IdentityFiles = append(host.IdentityFiles, r.fill(identity, tokens))
		}
	}
	if proxy := r.values["proxy"]; proxy.keyword == "proxyjump" {
		var err error
		if host.Jumps, err = ParseJumps(r.fill(proxy, tokens)); err != nil {
			r.giveUp("ProxyJump (%s) %v", proxy.place, err)
		}
	} else if r.optional("proxy") != "" {
		host.ProxyCommand = proxy.place.String()
	}
	host.Unknown = r.unknown
	return host
}
