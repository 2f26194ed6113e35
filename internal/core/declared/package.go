package declared

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/declared/version"
)

type installedPackage struct {
	name   string // in any spelling that its manager takes
	wanted version.Range
}

func readPackage(value string, keys *reader) assertion {
	refuseImpossibleName(keys, "package", value, "write one check for each package")
	hasBound := strings.ContainsAny(value, "<=>")
	keys.require(!hasBound, "package", "is %q; write the name alone, and the rest in version", value)
	isFile := strings.HasSuffix(value, ".deb") || strings.HasSuffix(value, ".rpm")
	isWhole := !strings.HasPrefix(value, "-") && strings.Trim(value, ":") == value
	isName := isWhole && !isFile && !strings.ContainsAny(value, " ,/()")
	keys.require(isName, "package", "is %q, which is not the name of one package; write one check for each", value)
	p := installedPackage{name: value}
	if text := keys.text("version"); text != "" {
		var err error
		p.wanted, err = version.ParseRange(text)
		keys.require(err == nil, "version", "%v", err)
	}
	return p
}

func (p installedPackage) value() string { return p.name }

// bareName lacks dpkg's ":ARCHITECTURE".
func (p installedPackage) bareName() string {
	name, _, _ := strings.Cut(p.name, ":")
	return name
}

func (p installedPackage) table() question {
	if p.bareName() == p.name {
		return fromTable("installed", p.name).onlyToday()
	}
	return fromTable("installed", p.name+"\n"+p.bareName()).onlyToday()
}

func (p installedPackage) releasedTable() question {
	return fromTable("packages", p.bareName()).onlyReleased()
}

func (p installedPackage) questions() []question { return []question{p.table(), p.releasedTable()} }

var queryCommands = map[string]string{
	"dpkg": "dpkg-query -l -- %s", "rpm": "rpm -q -- %s", "apk": "apk list -I -- %s", "pacman": "pacman -Q -- %s",
}

func (p installedPackage) judge(a *answers) finding {
	asked := p.table()
	if a.Released {
		asked = p.releasedTable()
	}
	r := a.to(asked)
	native := r.first("native")
	isUnknown := func(manager string) bool { return queryCommands[manager] == "" }
	managers := slices.DeleteFunc(slices.Clone(r.all("manager")), isUnknown)
	if r.problem != "" || len(managers) == 0 {
		next := fault.OnTarget("for tool in dpkg-query rpm apk pacman; do command -v $tool; done")
		return look(next).couldNotLook(cmp.Or(r.problem, "none of dpkg, rpm, apk and pacman lists any package"))
	}
	// If two managers have the name, the system's own decides.
	if slices.Contains(managers, native) {
		managers = append([]string{native}, managers...)
	}
	for _, manager := range managers {
		rows := r.all(manager)
		if a.Released {
			rows = r.all("package")
		}
		if result := p.judgeRows(manager, rows); result.presence != missing {
			return result
		}
	}
	switch {
	case !isUnknown(native) && native != managers[0]:
		return look(fault.OnTarget(queryCommands[native], p.name)).couldNotLook(native + " lists no package")
	case a.Released && !p.releasedProvesAbsence(managers[0]):
		return finding{}.couldNotLook(a.needsTodaysScript())
	}
	return p.judgeRows(managers[0], nil)
}

var rpmSuffix = regexp.MustCompile(`\.|-[0-9]`)

// releasedProvesAbsence knows that the released script took the first manager that had any package, and rpm last.
// It did not know rpm's names with a version or an architecture.
func (p installedPackage) releasedProvesAbsence(manager string) bool {
	return manager == "apk" || (manager == "rpm" && !rpmSuffix.MatchString(p.name))
}

// judgeRows reads rows of "NAME VERSION STATE ARCHITECTURE OTHER-NAME…".
func (p installedPackage) judgeRows(manager string, rows []string) finding {
	result := look(fault.OnTarget(queryCommands[manager], p.name))
	var versions []string
	for _, row := range rows {
		fields := append(strings.Split(row, " "), "", "", "")
		name, installed, state, architecture := fields[0], fields[1], fields[2], fields[3]
		isNamed := name == p.name || slices.Contains(fields[4:], p.name)
		if manager == "dpkg" {
			isNamed = slices.Contains([]string{name, name + ":" + architecture, name + ":any"}, strings.ToLower(p.name))
		}
		switch {
		case !isNamed, state == "not-installed", state == "config-files":
		case slices.Contains([]string{"", "installed", "triggers-pending", "triggers-awaited"}, state):
			versions = append(versions, installed)
		default:
			return result.is(between, "it is only %s", shown(state))
		}
	}
	if len(versions) == 0 {
		return result.is(missing, "it is not installed")
	}
	order, _ := version.OrderOf(manager)
	slices.SortFunc(versions, order)
	versions = slices.Compact(versions)
	result = result.is(present, "version %s", few(versions))
	inRange := p.wanted.HoldsForSeveral(versions, order)
	result.expect(inRange, "version %s is installed; expected %v", few(versions), p.wanted)
	return result
}
