package gate

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/internal/base/pathname"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file has the folders and the hosts that the everyday preset adds. Package programs has its commands.

// toolchains may be read. Each names the part that holds code, and never the one with a token.
const toolchains = `~/go/pkg ~/go/bin ~/.cache/go-build ~/sdk ~/.cargo/registry ~/.cargo/git ~/.cargo/bin
	~/.cargo/env ~/.rustup ~/.nvm ~/.volta ~/.bun/bin ~/.bun/install ~/.deno/bin ~/.pyenv ~/.rbenv ~/.asdf
	~/.sdkman/candidates ~/.local/bin ~/.local/lib ~/.local/share/mise ~/.local/share/pnpm
	~/.local/share/uv/python ~/.local/share/uv/tools ~/.cache/uv ~/.cache/pip ~/.cache/pypoetry/virtualenvs
	~/.cache/pre-commit ~/.cache/ms-playwright ~/.m2/repository ~/.gradle/caches ~/.nuget/packages
	~/.pub-cache/hosted ~/.gem/ruby /bin /usr/bin /usr/include /usr/lib /usr/lib64 /usr/libexec /usr/share
	/usr/local/bin /usr/local/go /usr/local/include /usr/local/lib /usr/local/share /usr/local/cuda
	/etc/alternatives /opt/homebrew/bin /opt/homebrew/Cellar /opt/homebrew/include /opt/homebrew/lib
	/opt/homebrew/opt /nix/store /etc/os-release /proc/cpuinfo /proc/meminfo /proc/version`

// othersInTemp are what other programs keep in the temp folder: agents' sockets, tickets and sessions.
var othersInTemp = pathname.Split("ssh-* gpg-* krb5cc* tmux-* .x11-unix .x*-lock .ice-unix " +
	"systemd-private-* spark-remote-* *.sock .s.pgsql*")

// everydayScope is what the everyday preset adds to a scope.
// Its folders are resolved only when a path falls outside the others.
type everydayScope struct {
	agentFolders []AgentFolder
	load         sync.Once
	roots        []root
	temps        []string
}

// An AgentFolder is one of an agent's own, such as that of its plans.
type AgentFolder struct {
	// Path is absolute, or else starts at the workspace. An element that is * stands for any one.
	Path     string
	Writable bool
}

func (s *scope) loadEverydayRoots() {
	w := s.everyday
	add := func(folder string, writable bool) {
		for _, spelling := range s.spellings(folder) {
			w.roots = append(w.roots, root{spelling, writable})
		}
	}
	for folder := range strings.FieldsSeq(toolchains) {
		add(strings.Replace(folder, "~", s.homes[0], 1), false)
	}
	for _, variable := range []string{"GOROOT", "GOMODCACHE", "JAVA_HOME", "RUSTUP_HOME", "VIRTUAL_ENV"} {
		if folder := os.Getenv(variable); strings.Count(folder, "/") > 1 && path.IsAbs(folder) && !s.holdsOurs(folder) {
			add(folder, false)
		}
	}
	w.temps = slices.Concat(s.spellings("/tmp"), s.spellings(tempFolder()))
}

// agentRootOf is rootOf among the agent's own folders. The first that holds the path decides.
func (s *scope) agentRootOf(name string) (found root, relative string, ok bool) {
	if !strings.Contains(name, "/.") && inAny([]string{s.workspace}, name) {
		return root{}, "", false
	}
	for _, folder := range s.everyday.agentFolders {
		pattern := folder.Path
		if !filepath.IsAbs(pattern) {
			pattern = s.workspace + "/" + pattern
		}
		// The home may be a link.
		for _, home := range s.homes {
			spelling := strings.Replace(pattern, s.homes[0]+"/", home+"/", 1)
			if top, inside := startOf(name, spelling); inside {
				relative, _ = below(top, name)
				return root{top, folder.Writable}, relative, true
			}
		}
	}
	return root{}, "", false
}

// startOf returns the start of a path that fits a folder's pattern.
func startOf(name, pattern string) (top string, ok bool) {
	if fixed, _, _ := strings.Cut(pattern, "*"); !strings.HasPrefix(name, fixed) {
		return "", false
	}
	wanted, parts := strings.Split(pattern, "/"), strings.Split(name, "/")
	parts = parts[:min(len(parts), len(wanted))]
	fits := func(want, part string) bool { return want == "*" || want == part }
	return strings.Join(parts, "/"), slices.EqualFunc(wanted, parts, fits)
}

// everydayRootOf is rootOf among the everyday preset's folders.
func (s *scope) everydayRootOf(name string, how programs.Access) (found root, relative string, ok bool) {
	s.everyday.load.Do(s.loadEverydayRoots)
	found, relative, ok = rootAmong(s.everyday.roots, name)
	if ok {
		return found, relative, true
	}
	for _, temp := range s.everyday.temps {
		rest, inside := below(temp, name)
		top, _, _ := strings.Cut(rest, "/")
		switch {
		case !inside, temp == "/", slices.Contains(s.homes, temp):
		case inAny(s.homes, name) && !inAny(s.homes, temp), pathname.Within(othersInTemp, pathname.Elements(top)):
		// The folder as a whole is everybody's.
		case strings.Trim(top, "*?.") == "" && (how == programs.Remove || how == programs.Read):
		case rest != "" && s.holdsOurs(name):
		default:
			return root{temp, true}, rest, true
		}
	}
	return root{}, "", false
}

// holdsOurs reports whether a folder is or holds the user's home, the workspace or spark-remote's home.
func (s *scope) holdsOurs(folder string) bool {
	return slices.ContainsFunc(slices.Concat(s.homes, s.ours, []string{s.workspace}), func(inner string) bool {
		return belowAny([]string{folder}, inner)
	})
}

func everydayVariables() []shellscan.Variable {
	if temp := os.Getenv("TMPDIR"); temp == "" || path.IsAbs(temp) {
		return []shellscan.Variable{{Name: "TMPDIR", Value: temp}}
	}
	return nil
}

// controlPorts are where this machine's container engine, cluster or secret store may listen.
var controlPorts = []string{"22", "2375", "2376", "2379", "6443", "8200", "10250"}

// everydayConnection judges a host that the policy does not list. It reports false where the strict rule stands.
func (r *review) everydayConnection(c programs.Connection, rule *rules.Rule) (judged bool) {
	name, kind := classifyHost(c.Host)
	isLocal := kind == netguard.Loopback || name == "0.0.0.0"
	switch {
	case isLocal && !mayBeControlPort(c.Port):
		return true
	case r.readsPage && kind == netguard.Public && !c.Sends && r.tuned(rule) == "":
		return true // the agent's own prompts decide
	case c.Sends && !isLocal,
		rule != rules.NetworkOff && rule != rules.SpecialAddress,
		r.tuned(rule) != "":
		return false
	}
	r.add(finding{rule: rule, level: rules.Ask, settings: r.hostSettings(c)})
	return true
}

// mayBeControlPort is also true of a port that is not known, which may end in "@another.host".
func mayBeControlPort(port string) bool {
	return slices.Contains(controlPorts, strings.TrimLeft(port, "0")) || strings.Contains(port, shellscan.Hole)
}
