package judge

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// A doasRule is a line of doas.conf: permit|deny [options] identity [as target] [cmd command [args …]].
type doasRule struct {
	permit, nopass            bool
	identity, target, command string
}

func parseDoasRule(line string) doasRule {
	words := strings.Fields(strings.ReplaceAll(line, `"`, ""))
	var rule doasRule
	for i, word := range words {
		switch {
		case i == 0:
			rule.permit = word == "permit"
		case rule.identity == "" && slices.Contains([]string{"nopass", "nolog", "persist", "keepenv", "setenv"}, word):
			rule.nopass = rule.nopass || word == "nopass"
		case rule.identity == "":
			rule.identity = word
		case words[i-1] == "as":
			rule.target = word
		case word == "cmd":
			rule.command = strings.Join(words[i+1:], " ")
			return rule
		}
	}
	return rule
}

// covers reports whether r matches all that an earlier rule does; the last match wins.
func (r doasRule) covers(earlier doasRule) bool {
	return (r.target == "" || r.target == earlier.target) && (r.command == "" || r.command == earlier.command)
}

func (x exam) doasRoads(uid string) []road {
	if _, installed := x.Facts.Get("doas"); !installed {
		return nil
	}
	identities := []string{uid, x.login().name}
	groups, allGroups := x.groups()
	for _, group := range groups {
		identities = append(identities, ":"+group.id, ":"+group.name)
	}
	lines, whole := x.list("doas")
	var standing []doasRule
	for _, line := range lines {
		if rule := parseDoasRule(line); rule.identity != "" && slices.Contains(identities, rule.identity) {
			standing = slices.DeleteFunc(standing, rule.covers)
			if rule.permit {
				standing = append(standing, rule)
			}
		}
	}
	next := fault.OnTarget("doas grep -rn permit /etc/doas.* /usr/local/etc/doas.conf")
	switch {
	case slices.ContainsFunc(standing, func(r doasRule) bool { return r.nopass }):
		return sudoRoad(next, false, "doas needs no password")
	case x.scriptIsBefore(2):
		// That script took rules that it could not read for no rules.
		return sudoRoad(fault.Ours("authorize %s", x.Target.Name), true,
			"can't tell what doas allows: the key is locked to an earlier probe")
	case !whole || !allGroups || slices.Contains(lines, "unreadable"):
		return sudoRoad(next, true, "can't tell what doas allows: this account can't read all of its rules")
	case len(standing) > 0:
		return sudoRoad(next, true, "doas is open with a password")
	}
	return nil
}
