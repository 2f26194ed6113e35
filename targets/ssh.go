package targets

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/capability"
)

// PinAddress returns the host and port under which the target's pins are filed.
// An alias has no port, which known_hosts writes as it does port 22.
func (t Target) PinAddress() (host string, port int) {
	if t.HostKeyAlias != "" {
		return t.HostKeyAlias, 22
	}
	return t.Host, t.Port
}

func (t *Target) validateSSH(c *checker) {
	c.require(t.Host != "", "host", "is missing")
	host, ok := canonicalHost(t.Host)
	c.require(ok, "host", "is %q, which is neither a host name nor an IP address", t.Host)
	t.Host = host
	c.require(t.Port >= 1 && t.Port <= 65535, "port", "is %d, but must be from 1 to 65535", t.Port)
	c.require(t.User != "", "user", "is missing")
	// Directory services hand out names such as first.last@example.com and DOMAIN\name.
	c.require(isWord(t.User, 128, `._-@+\`), "user", `is %q, but may hold only letters, digits and . _ - @ + \`, t.User)
	c.require(t.User != "root" || t.Manifest.Privilege == capability.PrivilegeRoot,
		"user", "is root, which needs manifest.privilege=root; an unprivileged account is safer")
	c.ifSet(validName(t.Jump), "jump", "is %q, but must be another target's name", t.Jump)
	c.require(t.Jump != t.Name, "jump", "names the target itself, which makes a cycle")
	c.ifSet(isLocalPath(t.IdentityFile), "identity_file", "must be a key file's path that is absolute or starts with ~/")
	c.ifSet(isRemotePath(t.Workspace), "workspace",
		"is %q, but must be absolute or start with ~/, and hold only letters, digits, spaces and . _ - + = , : @ /", t.Workspace)
}

func canonicalHost(host string) (string, bool) {
	if inner, ok := strings.CutPrefix(host, "["); ok && strings.HasSuffix(inner, "]") && strings.Contains(inner, ":") {
		host = strings.TrimSuffix(inner, "]")
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String(), address.Zone() == ""
	}
	host = strings.ToLower(host)
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	// 127.1 and 0x7f000001 are addresses to some resolvers and names to others.
	last := labels[len(labels)-1]
	numeric := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") && strings.Trim(last[2:], "0123456789abcdef") == ""
	return host, len(host) <= 254 && !numeric && !slices.ContainsFunc(labels, func(label string) bool { return !isWord(label, 63, "-_") })
}

// isLocalPath refuses relative paths, since nothing is picked up from the working directory.
func isLocalPath(path string) bool {
	return (filepath.IsAbs(path) || strings.HasPrefix(path, "/") || strings.HasPrefix(path, "~/")) &&
		len(path) <= 4096 && !strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) })
}

func isRemotePath(path string) bool {
	return (path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "/")) &&
		len(path) <= 1024 && !strings.HasSuffix(path, " ") &&
		!strings.ContainsFunc(path[1:], func(r rune) bool {
			return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune(" ._-+=,:@/", r)
		})
}
