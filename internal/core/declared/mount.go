package declared

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

type mount struct {
	path, kind, source string
	options            []string
	minFree            freeSpace
}

func readMount(value string, keys *reader) assertion {
	keys.require(strings.HasPrefix(value, "/"), "mount", "is %q, but must be an absolute path", value)
	refuseImpossibleName(keys, "mount", value, "write one check for each mount point")
	m := mount{path: path.Clean(value), kind: keys.text("type"), source: keys.text("source")}
	for _, item := range keys.list("options") {
		// People also write them as fstab does.
		for option := range strings.SplitSeq(item, ",") {
			m.options = append(m.options, strings.TrimSpace(option))
		}
	}
	m.minFree = readFreeSpace(keys)
	return m
}

// The kernel's tables write four characters of a path in octal.
var (
	escapeMount   = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
)

func (m mount) value() string   { return m.path }
func (m mount) space() question { return alone("space", usualSeconds, m.path) }

func (m mount) table() question {
	return alone("mount_point", usualSeconds, m.path, m.device()).onlyToday()
}

func (m mount) releasedTable() question {
	return fromTable("mounts", escapeMount.Replace(m.path)).onlyReleased()
}

// device is the path of the source, which may be written as in fstab. It is empty for a source that is no device.
func (m mount) device() string {
	tag, name, _ := strings.Cut(m.source, "=")
	switch {
	case slices.Contains([]string{"UUID", "LABEL", "PARTUUID", "PARTLABEL"}, tag):
		return "/dev/disk/by-" + strings.ToLower(tag) + "/" + strings.ReplaceAll(strings.Trim(name, `"`), " ", `\x20`)
	case strings.HasPrefix(m.source, "/dev/"):
		return m.source
	}
	return ""
}

func (m mount) questions() []question {
	if m.minFree == (freeSpace{}) {
		return []question{m.table(), m.releasedTable()}
	}
	return []question{m.table(), m.releasedTable(), m.space()}
}

// A mountRow is one mount in the kernel's table. Its point and source are escaped.
type mountRow struct {
	id, parent, point, kind, source string
	options                         []string
}

func (m mount) judge(a *answers) finding {
	result := look(fault.OnTarget("df -h %s; grep -F -e %s /proc/mounts", m.path, escapeMount.Replace(m.path)))
	if a.Released {
		return m.judgeReleased(a, result)
	}
	r := a.to(m.table())
	if r.problem != "" || !r.has("point") {
		return result.couldNotLook(cmp.Or(r.problem, "the target left it out"))
	}
	rows, point := readMountRows(r), r.first("point")
	top := mountThatHolds(point, rows)
	switch {
	case r.has("device"):
		return result.is(between, "it is a device; name the folder that it is mounted on, and put the device in source")
	case top.point != point && slices.ContainsFunc(rows, func(row mountRow) bool { return row.point == point }):
		return result.is(between, "its mount is hidden by a later one on %s", shown(top.point))
	case top.point != point:
		return result.is(missing, "it is not a mount point")
	case top.kind == "autofs" && m.kind != "autofs" && !slices.Contains(top.options, "indirect"):
		return result.is(between, "it is an automount point with nothing mounted on it")
	}
	switch life, why, _ := strings.Cut(r.first("life"), " "); {
	case life == "dead":
		result.next = fault.OnTarget("grep -F -e %s /proc/mounts", point)
		return result.is(between, "%s is mounted there, but does not work (%s)", shown(top.kind), shown(why))
	case life != "answers" && hasServer(top.kind):
		return result.couldNotLook(shown(top.kind) + " is mounted there, but may be dead: " +
			cmp.Or(shown(why), "the target did not try it"))
	}
	source := unescapeMount.Replace(top.source)
	sourceFits := m.source == "" || path.Clean(m.source) == path.Clean(source) ||
		slices.Contains(r.all("same_device"), top.id)
	result.expect(sourceFits, "its source is %s; expected %s", shown(source), m.source)
	return m.judgeRow(a, result, top)
}

// hasServer is true of a file system that stays mounted when its server or its daemon has died.
func hasServer(kind string) bool {
	return fitsAny(strings.Fields("nfs nfs4 cifs smb3 ceph lustre beegfs gpfs afs 9p virtiofs fuse fuse.* fuseblk"), kind)
}

// readMountRows reads rows of "ID PARENT POINT TYPE SOURCE OPTIONS". The file system's options follow the mount's.
func readMountRows(r *reply) (rows []mountRow) {
	for _, row := range r.all("mount") {
		fields := strings.Split(row, " ")
		if len(fields) != 6 {
			continue
		}
		all := strings.Split(fields[5], ",")
		isReadOnly := slices.Contains(all, "ro") || slices.Contains(all, "emergency_ro")
		options := []string{"rw"}
		if isReadOnly {
			options[0] = "ro"
		}
		others := slices.DeleteFunc(all, func(option string) bool { return option == "rw" || option == "ro" })
		options = append(options, others...)
		rows = append(rows, mountRow{fields[0], fields[1], fields[2], fields[3], fields[4], options})
	}
	return rows
}

// mountThatHolds walks down to a point as the kernel does. So it passes over a mount that a later one hides.
func mountThatHolds(point string, rows []mountRow) (top mountRow) {
	isOnTop := func(row mountRow) bool {
		if top.id != "" {
			return row.parent == top.id
		}
		isParent := func(other mountRow) bool { return other.id == row.parent && other.id != row.id }
		return !slices.ContainsFunc(rows, isParent)
	}
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b mountRow) int { return len(a.point) - len(b.point) })
	for range rows {
		next := slices.IndexFunc(rows, func(row mountRow) bool {
			isAbove := strings.HasPrefix(point+"/", strings.TrimSuffix(row.point, "/")+"/")
			return isAbove && row.id != top.id && isOnTop(row)
		})
		if next < 0 {
			break
		}
		top = rows[next]
	}
	return top
}

func (m mount) judgeRow(a *answers, result finding, top mountRow) finding {
	result = result.is(present, "%s is mounted there", shown(top.kind))
	result.expect(m.kind == "" || m.kind == top.kind, "its type is %s; expected %s", shown(top.kind), m.kind)
	for _, option := range m.options {
		result.expect(slices.Contains(top.options, option),
			"its options are %s; expected %s too", shown(strings.Join(top.options, ",")), option)
	}
	if m.minFree != (freeSpace{}) {
		m.judgeSpace(a, &result)
	}
	return result
}

// judgeReleased reads rows of "PATH TYPE OPTIONS". That script did not follow a link, so a miss proves nothing.
// Nor did it count inodes, or try whether a mount answers.
func (m mount) judgeReleased(a *answers, result finding) finding {
	r := a.to(m.releasedTable())
	var top mountRow
	for _, row := range r.all("mount") {
		if fields := strings.Split(row, " "); len(fields) == 3 && fields[0] == escapeMount.Replace(m.path) {
			top = mountRow{point: fields[0], kind: fields[1], options: strings.Split(fields[2], ",")}
		}
	}
	switch {
	case r.problem != "":
		return result.couldNotLook(r.problem)
	case top.point == "":
		return result.couldNotLook("no mount has that path, and " + a.needsTodaysScript())
	case m.source != "", m.minFree != (freeSpace{}), hasServer(top.kind), top.kind == "autofs" && m.kind == "":
		return result.couldNotLook(a.needsTodaysScript())
	}
	return m.judgeRow(a, result, top)
}
