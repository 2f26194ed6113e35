package goss

import (
	"fmt"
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

func convertPackage(e *entry, name string) declared.Draft {
	draft, _ := e.start("package", name, "installed")
	versions := e.list("versions")
	if len(versions) == 0 {
		return draft
	}
	if slices.ContainsFunc(versions, func(version string) bool { return !strings.Contains(version, ":") }) {
		e.differs(ignoresEpoch)
	}
	for _, version := range versions[1:] {
		e.also(draft.WithText("version", "="+version))
	}
	return draft.WithText("version", "="+versions[0])
}

func convertService(e *entry, name string) declared.Draft {
	e.differs(judgesService)
	// goss judges these whether or not the service runs.
	enabled := e.assertion("enabled")
	if e.take("runlevels") != nil {
		e.note("our check has nothing like its runlevels")
	}
	draft, _ := e.start("service", name, "running")
	if enabled != "" {
		return draft.With("enabled", enabled)
	}
	return draft
}

func convertProcess(e *entry, name string) declared.Draft {
	e.differs(judgesProcess)
	draft, _ := e.start("process", name, "running")
	return draft
}

func convertUser(e *entry, name string) declared.Draft {
	draft, _ := e.start("user", name, "exists")
	for _, key := range []string{"uid", "gid", "home", "shell"} {
		draft = e.copyText(draft, key, key)
	}
	return withList(draft, "groups", e.list("groups"))
}

func convertGroup(e *entry, name string) declared.Draft {
	draft, _ := e.start("group", name, "exists")
	return draft
}

// mountOptions are those that the kernel lists for a mount. All others belong to its file system.
var mountOptions = []string{"ro", "rw", "nosuid", "nodev", "noexec", "noatime", "nodiratime", "relatime", "nosymfollow"}

func convertMount(e *entry, path string) declared.Draft {
	e.take("timeout")
	draft, exists := e.start("mount", path, "exists")
	if !exists {
		e.differs(neverPasses("takes a missing mount for an error"))
	}
	draft = e.copyText(e.copyText(draft, "filesystem", "type"), "source", "source")
	own, ofFileSystem := e.list("opts"), e.list("vfs-opts")
	isForeign := func(option string) bool { return !slices.Contains(mountOptions, option) }
	if len(ofFileSystem) > 0 || slices.ContainsFunc(own, isForeign) {
		e.differs(mergesOptions)
	}
	for _, matcher := range []string{"lt", "le"} {
		if percent, ok := e.bound("usage", matcher); ok && percent > 0 && percent < 100 {
			draft = draft.WithText("min_free", fmt.Sprintf("%d%%", 100-percent))
			e.differs(countsAsDF)
		} else if ok {
			e.note("our check wants a usage between 0 and 100")
		}
	}
	return withList(draft, "options", append(own, ofFileSystem...))
}

func convertKernelParam(e *entry, name string) declared.Draft {
	value := e.text("value")
	if value == "" {
		e.refuse("it has no plain value")
	}
	if strings.Contains(value, " ") {
		e.differs(foldsBlanks)
	}
	// To goss, a slash is one more dot.
	return declared.Draft{}.WithText("sysctl", strings.ReplaceAll(name, "/", ".")).WithText("value", value)
}
