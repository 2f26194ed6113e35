package declared

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

type mount struct {
	path, kind string
	options    []string
	minFree    units.Size
}

func readMount(value string, keys *reader) assertion {
	keys.require(strings.HasPrefix(value, "/"), "mount", "is %q, but must be an absolute path", value)
	m := mount{path: path.Clean(value), kind: keys.text("type")}
	for _, item := range keys.list("options") {
		// People also write them as fstab does.
		for option := range strings.SplitSeq(item, ",") {
			m.options = append(m.options, strings.TrimSpace(option))
		}
	}
	if text := keys.text("min_free"); text != "" {
		isSize := m.minFree.UnmarshalText([]byte(text)) == nil
		keys.require(isSize, "min_free", `is %q, but must be a number and a unit, such as "5GiB"`, text)
	}
	return m
}

// /proc/self/mounts writes these four characters of a path in octal.
var mountEscapes = []string{" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`}

func (m mount) value() string   { return m.path }
func (m mount) escaped() string { return strings.NewReplacer(mountEscapes...).Replace(m.path) }
func (m mount) table() question { return fromTable("mounts", m.escaped()) }
func (m mount) space() question { return alone("space", usualSeconds, m.path) }

func (m mount) questions() []question {
	if m.minFree > 0 {
		return []question{m.table(), m.space()}
	}
	return []question{m.table()}
}

// judge reads rows of "PATH TYPE OPTIONS". The last mount on a path hides the earlier ones.
func (m mount) judge(a *answers) finding {
	result := look(fault.OnTarget("findmnt -T %s; df -h %[1]s", m.path))
	r := a.to(m.table())
	var top []string
	escaped := m.escaped()
	for _, row := range r.all("mount") {
		if fields := strings.Split(row, " "); len(fields) == 3 && fields[0] == escaped {
			top = fields
		}
	}
	switch {
	case r.problem != "":
		return result.couldNotLook(r.problem)
	case top == nil:
		return result.is(missing, "it is not a mount point")
	}
	kind, options := top[1], strings.Split(top[2], ",")
	result = result.is(present, "%s is mounted there", shown(kind))
	result.expect(m.kind == "" || m.kind == kind, "its type is %s; expected %s", shown(kind), m.kind)
	for _, option := range m.options {
		result.expect(slices.Contains(options, option), "its options are %s; expected %s too", shown(top[2]), option)
	}
	if m.minFree > 0 {
		m.judgeSpace(&result, a.to(m.space()))
	}
	return result
}

func (m mount) judgeSpace(result *finding, r *reply) {
	// The BSDs count below zero once root's reserve is in use.
	kib, err := strconv.ParseInt(r.first("free"), 10, 53)
	if r.problem != "" || err != nil {
		result.expect(false, "could not look at its free space: %s", cmp.Or(r.problem, "df gave no figure"))
		return
	}
	free := units.Size(max(kib, 0) << 10)
	result.found += fmt.Sprintf(", with %v free", free)
	result.measures = append(result.measures, report.Measure{Name: "mount_free_bytes", Value: float64(free)})
	result.expect(free >= m.minFree, "%v is free; expected at least %v", free, m.minFree)
}
