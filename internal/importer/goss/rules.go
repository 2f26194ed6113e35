package goss

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/declared"
)

// A rule converts one of goss's types.
type rule struct {
	name    string // the attribute that may replace a test's key
	convert func(e *entry, value string) declared.Draft
	refusal string // for a type that has no convert
}

func rules() map[string]rule {
	const noEqual = "we have no check of this kind"
	return map[string]rule{
		"file":         {name: "path", convert: convertFile},
		"package":      {name: "name", convert: convertPackage},
		"service":      {name: "name", convert: convertService},
		"process":      {name: "comm", convert: convertProcess},
		"port":         {name: "port", convert: convertPort},
		"user":         {name: "username", convert: convertUser},
		"group":        {name: "groupname", convert: convertGroup},
		"mount":        {name: "mountpoint", convert: convertMount},
		"kernel-param": {name: "name", convert: convertKernelParam},
		"addr":         {name: "address", convert: convertAddr},
		"dns":          {name: "resolve", convert: convertDNS},
		"http":         {name: "url", convert: convertHTTP},
		"command":      {refusal: "it runs a command, and only our fixed probes ever run"},
		"interface":    {refusal: noEqual},
		"matching":     {refusal: noEqual},
		"registry":     {refusal: noEqual},
		"gossfile":     {},
	}
}

func convertFile(e *entry, path string) declared.Draft {
	draft, exists := e.start("file", path, "exists")
	if !exists {
		return draft
	}
	switch kind := e.text("filetype"); kind {
	case "":
	case "symlink":
		draft = draft.WithText("type", "link")
	case "file", "directory", "socket":
		draft = draft.WithText("type", kind)
	default:
		e.note("our check has no filetype %s", kind)
	}
	draft = e.copyText(draft, "mode", "mode")
	// Where both a name and a number are given, the number stays unused and is reported.
	user, group := e.text("owner"), e.text("group")
	if user == "" {
		user = e.text("uid")
	}
	if group == "" {
		group = e.text("gid")
	}
	if user+group != "" {
		draft = draft.WithText("owner", strings.TrimSuffix(user+":"+group, ":"))
	}
	draft = e.copyText(e.copyText(draft, "linked-to", "link_to"), "sha256", "sha256")
	lines := e.linePatterns(append(e.list("contents"), e.list("contains")...))
	draft = withList(draft, "contains", lines.contains)
	draft = withList(draft, "lacks", lines.lacks)
	return withList(draft, "matches", lines.matches)
}

type linePatterns struct{ contains, lacks, matches []string }

// linePatterns sorts goss's forms: TEXT, !TEXT, /PATTERN/ and !/PATTERN/.
func (e *entry) linePatterns(items []string) linePatterns {
	expression := regexp.MustCompile(`^/(.*)/([ims]*)$`)
	var sorted linePatterns
	for i, item := range items {
		text, negated := strings.CutPrefix(item, "!")
		match := expression.FindStringSubmatch(text)
		switch {
		case match == nil && negated:
			sorted.lacks = append(sorted.lacks, text)
		case match == nil:
			sorted.contains = append(sorted.contains, strings.TrimPrefix(text, `\`))
		case !negated && match[2] == "" && toPOSIX(match[1]) != "":
			sorted.matches = append(sorted.matches, toPOSIX(match[1]))
		default:
			e.note("its pattern %d is negated, has flags, or is not a POSIX one", i+1)
		}
	}
	return sorted
}

// toPOSIX spells out the usual classes of Go's patterns. It is empty if the result is not a POSIX pattern.
func toPOSIX(pattern string) string {
	// Inside brackets, a backslash means something else in POSIX.
	if regexp.MustCompile(`\[[^\]]*\\`).MatchString(pattern) {
		return ""
	}
	classes := strings.NewReplacer(`\\`, `\\`, `\/`, `/`, `\d`, `[0-9]`,
		`\s`, `[[:space:]]`, `\S`, `[^[:space:]]`, `\w`, `[[:alnum:]_]`)
	pattern = classes.Replace(pattern)
	if _, err := (declared.Draft{}).WithText("file", "/").WithText("matches", pattern).Validate(); err != nil {
		return ""
	}
	return pattern
}

func convertPackage(e *entry, name string) declared.Draft {
	draft, installed := e.start("package", name, "installed")
	if !installed {
		return draft
	}
	versions := e.list("versions")
	if len(versions) == 1 {
		return draft.WithText("version", "="+versions[0])
	}
	if len(versions) > 1 {
		e.note("it wants several versions at once")
	}
	return draft
}

func convertService(e *entry, name string) declared.Draft {
	draft, _ := e.start("service", name, "running")
	if enabled := e.flag("enabled"); enabled != "" {
		return draft.With("enabled", enabled)
	}
	return draft
}

func convertProcess(e *entry, name string) declared.Draft {
	draft, _ := e.start("process", name, "running")
	return draft
}

func convertPort(e *entry, key string) declared.Draft {
	family, number, hasFamily := strings.Cut(key, ":")
	if !hasFamily {
		family, number = "tcp", key
	}
	protocol := strings.TrimSuffix(family, "6")
	draft, listens := e.start("port", number, "listening")
	if protocol != "tcp" {
		draft = draft.WithText("protocol", protocol)
	}
	if !listens {
		bare := protocol == "tcp" && e.listening(number)
		if bare || e.listening(protocol+":"+number) || e.listening(protocol+"6:"+number) {
			e.refuse("our check counts IPv4 and IPv6 together, and another test wants this port to listen")
		}
		return draft
	}
	addresses := e.list("ip")
	isLoopback := func(text string) bool { return strings.HasPrefix(text, "127.") || text == "::1" }
	if len(addresses) > 0 && !slices.ContainsFunc(addresses, func(text string) bool { return !isLoopback(text) }) {
		return draft.With("loopback_only", "true")
	}
	if len(addresses) > 0 {
		e.note("our check takes any address, and not only its ip")
	}
	return draft
}

func convertUser(e *entry, name string) declared.Draft {
	draft, exists := e.start("user", name, "exists")
	if !exists {
		return draft
	}
	return withList(e.copyText(e.copyText(draft, "uid", "uid"), "shell", "shell"), "groups", e.list("groups"))
}

func convertGroup(e *entry, name string) declared.Draft {
	draft, _ := e.start("group", name, "exists")
	return draft
}

func convertMount(e *entry, path string) declared.Draft {
	e.take("timeout")
	draft, exists := e.start("mount", path, "exists")
	if !exists {
		return draft
	}
	return withList(e.copyText(draft, "filesystem", "type"), "options", append(e.list("opts"), e.list("vfs-opts")...))
}

func convertKernelParam(e *entry, name string) declared.Draft {
	value := e.text("value")
	if value == "" {
		e.refuse("it has no plain value")
	}
	return declared.Draft{}.WithText("sysctl", name).WithText("value", value)
}

func convertAddr(e *entry, address string) declared.Draft {
	address = strings.TrimPrefix(address, "tcp://")
	if strings.Contains(address, "://") {
		e.refuse("our check connects over TCP only")
	}
	e.refuseIfSet("local-address")
	draft, _ := e.start("connect", address, "reachable")
	return e.copyTimeout(draft)
}

func convertDNS(e *entry, name string) declared.Draft {
	if strings.Contains(name, ":") {
		e.refuse("our check asks for any address, and not for one type of record")
	}
	e.refuseIfSet("server")
	draft, _ := e.start("dns", name, "resolvable", "resolveable")
	return e.copyTimeout(draft)
}

func convertHTTP(e *entry, url string) declared.Draft {
	e.refuseIfSet("request-headers", "request-body", "username",
		"password", "ca-file", "cert-file", "key-file", "proxy")
	if method := e.text("method"); method != "" && !strings.EqualFold(method, "GET") {
		e.refuse("our check only sends GET")
	}
	if e.flag("allow-insecure") == "true" {
		e.note("our check verifies a certificate, except on loopback")
	}
	// We never follow a redirect. A check that relied on one fails, and says so.
	e.take("no-follow-redirects")
	status := e.text("status")
	if status == "" {
		e.refuse("it has no plain status")
	}
	lines := e.linePatterns(e.list("body"))
	if len(lines.lacks)+len(lines.matches) > 0 {
		e.note("our check only looks for fixed texts in a body, and not for patterns or their absence")
	}
	request := declared.Draft{}.WithText("http", url).WithText("status", status)
	return e.copyTimeout(withList(request, "contains", lines.contains))
}
