package declared

import (
	"cmp"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/declared/version"
)

type installedPackage struct {
	name   string // perhaps with :ARCHITECTURE, for dpkg
	wanted version.Range
}

func readPackage(value string, keys *reader) assertion {
	// A pattern would match no package, and so always be absent.
	keys.require(!strings.ContainsAny(value, "*?[ \t"), "package", "is %q, which is not the name of one package", value)
	p := installedPackage{name: value}
	if text := keys.text("version"); text != "" {
		var err error
		p.wanted, err = version.ParseRange(text)
		keys.require(err == nil, "version", "%v", err)
	}
	return p
}

func (p installedPackage) value() string { return p.name }

func (p installedPackage) table() question {
	name, _, _ := strings.Cut(p.name, ":")
	return fromTable("packages", cmp.Or(name, p.name))
}

func (p installedPackage) questions() []question { return []question{p.table()} }

var queryCommands = map[string]string{
	"dpkg": "dpkg-query -l -- %s", "rpm": "rpm -q -- %s", "apk": "apk list -I -- %s", "pacman": "pacman -Q -- %s",
}

// judge reads rows of "NAME VERSION [STATE ARCHITECTURE]". Only dpkg has the last two.
func (p installedPackage) judge(a *answers) finding {
	r := a.to(p.table())
	manager := r.first("manager")
	compare, known := version.OrderOf(manager)
	if r.problem != "" || !known {
		next := fault.OnTarget("command -v dpkg-query rpm apk pacman")
		return look(next).couldNotLook(cmp.Or(r.problem, "no package manager answered"))
	}
	result := look(fault.OnTarget(queryCommands[manager], p.name))
	var versions []string
	for _, row := range r.all("package") {
		fields := append(strings.Fields(row), "", "", "", "")
		name, installed, state, architecture := fields[0], fields[1], fields[2], fields[3]
		if p.name != name && p.name != name+":"+architecture {
			continue
		}
		switch state {
		case "not-installed", "config-files":
		case "", "installed", "triggers-pending", "triggers-awaited":
			versions = append(versions, installed)
		default:
			return result.is(between, "it is only %s", shown(state))
		}
	}
	if len(versions) == 0 {
		return result.is(missing, "it is not installed")
	}
	result = result.is(present, "version %s", few(versions))
	for _, installed := range versions {
		inRange := p.wanted.Holds(installed, compare)
		result.expect(inRange, "version %s is installed; expected %v", shown(installed), p.wanted)
	}
	return result
}
