package judge

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// A road is one way from the account to root, or a step on one.
type road struct {
	says string
	next report.Next
	// needs is the least manifest that allows it.
	needs capability.Privilege
	// risk marks a road that does not contradict a manifest on its own.
	risk bool
}

func (r road) allowedBy(declared capability.Privilege) bool {
	return declared == capability.PrivilegeRoot || declared == r.needs
}

func judgePrivilege(x exam) report.Check {
	declared := x.Target.Manifest.Privilege
	uid := x.systemFacts().UID
	if uid == "" && !x.done("system") && x.text("process-limit") != "" {
		return x.stuck(true, fault.OnTarget("id"), "the account's uid")
	}
	if uid == "" {
		next := fault.Ours("doctor %s -v", x.Target.Name)
		return x.fail(next, "can't tell: the host did not report the account's uid")
	}
	var faults, risks, allowed []road
	for _, r := range x.roads(uid) {
		switch {
		case r.allowedBy(declared):
			allowed = append(allowed, r)
		case r.risk:
			risks = append(risks, r)
		default:
			faults = append(faults, r)
		}
	}
	switch {
	case len(faults) > 0:
		check := x.fail(faults[0].next, "%s; the manifest says %s", sayRoads(faults), declared)
		return orDeclare(check, x.Evidence, "manifest.privilege="+string(leastFor(faults)))
	case !x.done("privilege") && x.text("waiting") == "sudo":
		required := !(road{needs: capability.PrivilegeSudoGated}).allowedBy(declared)
		return x.stuck(required, fault.OnTarget("sudo -n -l"), "sudo -n -l")
	case !x.done("privilege"):
		return x.stuck(declared != capability.PrivilegeRoot, fault.OnTarget("id"), "id")
	case !strings.HasPrefix(x.text("account"), "uid=") && declared != capability.PrivilegeRoot:
		return x.fail(fault.Ours("doctor %s -v", x.Target.Name), "can't tell: id did not report the account's groups")
	case len(risks) > 0:
		warning := x.warn(risks[0].next, "%s", sayRoads(risks))
		return orDeclare(warning, x.Evidence, "manifest.privilege="+string(leastFor(risks)))
	case len(allowed) > 0:
		return x.pass("%s; the manifest says %s", sayRoads(allowed), declared)
	}
	if x.scriptIsBefore(3) {
		return x.pass("uid %s, no road to root found%s; an earlier probe does not ask polkit", uid, x.sudo().age)
	}
	return x.pass("uid %s, no road to root found%s", uid, x.sudo().age)
}

func sayRoads(roads []road) string {
	const limit = 5
	var says []string
	for _, r := range roads {
		says = append(says, r.says)
	}
	return strings.Join(excerpt.Items(says, limit), "; ")
}

func leastFor(roads []road) capability.Privilege {
	if slices.ContainsFunc(roads, func(r road) bool { return r.needs != roads[0].needs }) {
		return capability.PrivilegeRoot
	}
	return roads[0].needs
}

func (x exam) roads(uid string) []road {
	// Inside a user namespace, root, its capabilities and its files end at the namespace's edge.
	inner := capability.PrivilegeRoot
	if mapping := strings.Fields(x.text("uid-map")); len(mapping) == 3 && mapping[0] == "0" && mapping[1] != "0" {
		inner = capability.PrivilegeRootlessContainer
	}
	if uid == "0" {
		root := road{says: x.user() + " has uid 0", needs: inner, next: fault.OnTarget("useradd --create-home agent")}
		if inner == capability.PrivilegeRoot {
			return []road{root}
		}
		root.says += " in a user namespace"
		return append([]road{root}, x.writableRoads(inner)...)
	}
	return slices.Concat(x.groupRoads(), x.sudo().roads, x.doasRoads(uid), x.polkitRoads(),
		x.writableRoads(inner), x.capabilityRoads(inner))
}

// user is safe in a sentence, and in a command once quoted.
func (x exam) user() string {
	return cmp.Or(x.Target.User, strings.TrimLeft(brief(x.login().name), "-"), "the account")
}

// A member is a user or a group as id prints one: 27(sudo), or the number alone.
type member struct{ id, name string }

func parseMember(text string) member {
	id, rest, named := strings.Cut(text, "(")
	if !named {
		id, _, _ = strings.Cut(id, " ")
		return member{id, id}
	}
	// SELinux adds its context after the last group.
	rest, _, _ = strings.Cut(rest, ") context=")
	return member{id, strings.TrimSuffix(rest, ")")}
}

func (x exam) login() member {
	user, _, _ := strings.Cut(strings.TrimPrefix(x.text("account"), "uid="), " gid=")
	return parseMember(user)
}

// groups includes the primary one, which not every id repeats in its list.
func (x exam) groups() (groups []member, whole bool) {
	_, primary, found := strings.Cut(x.text("account"), " gid=")
	if !found {
		return nil, false
	}
	groups = []member{parseMember(primary)}
	items, whole := x.list("groups")
	for _, item := range items {
		if group := parseMember(item); !strings.HasPrefix(item, "uid=") && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups, whole
}

// These names also stand in privilege.sh, which keeps room for them in a long list.
var (
	rootGroups  = []string{"docker", "lxd", "incus-admin", "libvirt", "libvirtd", "microk8s", "disk"}
	riskyGroups = []string{"kmem", "shadow", "root"}
	adminGroups = []string{"sudo", "wheel", "admin"}
)

func (x exam) groupRoads() (roads []road) {
	groups, _ := x.groups()
	for _, group := range groups {
		says := x.user() + " is in group " + group.name
		r := road{says: says, needs: capability.PrivilegeRoot, next: x.leave(group.name)}
		switch {
		case slices.Contains(rootGroups, group.name):
			r.says += ", which amounts to root"
		case slices.Contains(riskyGroups, group.name):
			r.says, r.risk = r.says+", which can read some of root's secrets", true
		default:
			continue
		}
		roads = append(roads, r)
	}
	return roads
}

func (x exam) leave(group string) report.Next {
	return fault.OnTarget("sudo gpasswd -d %s %s", x.user(), group)
}

func (x exam) writableRoads(files capability.Privilege) (roads []road) {
	paths := x.Facts.All("writable")
	for _, path := range paths {
		r := road{
			says:  "the container socket " + brief(path) + " is writable",
			needs: capability.PrivilegeRoot,
			next:  fault.OnTarget("sudo chmod o-rw -- %s", brief(path)),
		}
		switch {
		case strings.HasPrefix(path, "/var/run/") && slices.Contains(paths, strings.TrimPrefix(path, "/var")):
			continue
		case strings.HasPrefix(path, "/etc/") && files != capability.PrivilegeRoot:
			continue // a sandbox's own copy
		case strings.HasPrefix(path, "/etc/"):
			r.says = brief(path) + " is writable"
			r.next = fault.OnTarget("sudo chown root -- %[1]s && sudo chmod go-w -- %[1]s", brief(path))
		}
		roads = append(roads, r)
	}
	return roads
}

// rootCapabilities each lead to root, by their bit in capabilities(7).
var rootCapabilities = [...]string{
	0: "CHOWN", 1: "DAC_OVERRIDE", 2: "DAC_READ_SEARCH", 3: "FOWNER", 6: "SETGID", 7: "SETUID", 8: "SETPCAP",
	16: "SYS_MODULE", 17: "SYS_RAWIO", 19: "SYS_PTRACE", 21: "SYS_ADMIN", 22: "SYS_BOOT", 27: "MKNOD",
	31: "SETFCAP", 32: "MAC_OVERRIDE", 33: "MAC_ADMIN", 39: "BPF",
}

func (x exam) capabilityRoads(needs capability.Privilege) []road {
	const netAdmin, netRaw = 1 << 12, 1 << 13
	r := road{needs: needs, next: fault.OnTarget("grep Cap /proc/self/status; cat /etc/security/capability.conf")}
	text, told := x.Facts.Get("capabilities")
	held, err := strconv.ParseUint(text, 16, 64)
	var names []string
	for bit, name := range rootCapabilities {
		if name != "" && held&(1<<bit) != 0 {
			names = append(names, "CAP_"+name)
		}
	}
	switch {
	case !told && x.text("ostype") != "Linux":
		return nil
	case err != nil:
		r.says, r.risk = "can't tell which capabilities the login holds", true
	case len(names) > 0:
		r.says = "the login holds " + few(names)
	case held&netAdmin != 0:
		r.says, r.risk = "the login holds CAP_NET_ADMIN, and so can watch the network", true
	case held&netRaw != 0:
		r.says, r.risk = "the login holds CAP_NET_RAW, and so can watch the network", true
	default:
		return nil
	}
	return []road{r}
}
