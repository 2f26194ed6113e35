package judge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

func judgeFilesystems(x exam) report.Check {
	mounts, leftOut := x.filesystems("space")
	symptoms := x.damageSymptoms()
	var details []string
	for _, m := range mounts {
		if found, sick := spaceSymptom(m); sick {
			symptoms, details = append(symptoms, found), append(details, m.String())
		}
	}
	switch {
	case len(symptoms) > 0:
		return x.diagnose(symptoms, details...)
	case !x.done("filesystems"):
		return x.stuck(false, fault.OnTarget("df -l"), "a local file system")
	case len(mounts) == 0:
		return x.skip("no file system could be measured; that needs /proc/self/mountinfo, awk and stat -f")
	case leftOut > 0 && !slices.ContainsFunc(mounts, hasRoomByShare):
		// Those that are tight come first, so the list was cut among them.
		return x.warn(fault.OnTarget("df -l"), "too many file systems have under 5%% free to examine them all")
	}
	if leftOut > 0 {
		return x.pass("%d with room", len(mounts)+leftOut)
	}
	fullest := slices.MinFunc(mounts, func(a, b report.Filesystem) int {
		return cmp.Compare(freeShare(a), freeShare(b))
	})
	return x.pass("%d with room; the fullest is %s, with %.0f%% free",
		len(mounts), fullest.Mount, 100*freeShare(fullest))
}

func freeShare(m report.Filesystem) float64 { return float64(m.FreeBytes) / float64(m.SizeBytes) }

func hasRoomByShare(m report.Filesystem) bool {
	return m.FreeBytes >= m.SizeBytes/20 && m.FreeInodes >= m.Inodes/20
}

// filesystems reads lines of a block's size, all and free blocks, all and free inodes, a type and a mount point.
func (x exam) filesystems(key string) (mounts []report.Filesystem, leftOut int) {
	lines, leftOut := x.lines(key)
	for _, line := range lines {
		words := strings.SplitN(line, " ", 6)
		kind, path, _ := strings.Cut(word(words, 5), " /")
		block, _ := parseCount(words[0], 1<<30)
		blocks, free, sized := totalAndFree(word(words, 1), word(words, 2))
		if !sized || block == 0 || blocks == 0 || blocks > math.MaxInt64/block {
			continue
		}
		if kind == "ext2/ext3" {
			kind = "ext" // stat can't tell ext4 from those two
		}
		m := report.Filesystem{Mount: brief("/" + path), Type: brief(kind), SizeBytes: blocks * block}
		m.FreeBytes = free * block
		m.Inodes, m.FreeInodes, _ = totalAndFree(word(words, 3), word(words, 4))
		mounts = append(mounts, m)
	}
	return mounts, leftOut
}

func spaceSymptom(m report.Filesystem) (symptom, bool) {
	s := space{size: units.Size(m.SizeBytes), free: units.Size(m.FreeBytes), inodes: m.Inodes, freeInodes: m.FreeInodes}
	largest, most := fault.OnTarget("cd %s && "+largestFiles, m.Mount), fault.OnTarget("cd %s && "+mostFiles, m.Mount)
	switch {
	case s.full():
		return symptom{report.Fail, m.Mount + " is full", largest}, true
	case s.noInodes():
		return symptom{report.Fail, m.Mount + " is out of inodes", most}, true
	case s.low():
		return symptom{report.Warn, fmt.Sprintf("%s has only %v free", m.Mount, s.free), largest}, true
	case s.fewInodes():
		return symptom{
			report.Warn, m.Mount + " has only " + excerpt.Count(int(s.freeInodes), "inode") + " left", most,
		}, true
	}
	return symptom{}, false
}

// A mountLine is a line of /proc/self/mountinfo. A mount has options of its own, and so has its file system.
type mountLine struct {
	point, kind string
	writable    bool // as it was mounted
	stopped     bool // the file system itself takes no more writes
}

func parseMountLine(line string) (mountLine, bool) {
	before, after, found := strings.Cut(line, " - ")
	mount, filesystem := strings.Fields(before), strings.Fields(after)
	options := strings.Split(word(filesystem, 2), ",")
	return mountLine{
		point: brief(strings.ReplaceAll(word(mount, 4), `\040`, " ")), kind: brief(word(filesystem, 0)),
		writable: strings.HasPrefix(word(mount, 5), "rw"),
		stopped:  options[0] == "ro" || slices.Contains(options, "emergency_ro"),
	}, found && strings.HasPrefix(word(mount, 4), "/")
}

// A damage is what an error has done to a file system.
type damage struct {
	mountLine
	errors int64 // that ext4 has recorded
}

func (d damage) String() string {
	switch {
	case d.stopped && d.errors > 0:
		return "has turned read-only after an error"
	case d.stopped:
		return "has turned read-only, though it was mounted for writing"
	}
	return "has recorded " + excerpt.Count(int(d.errors), "error")
}

func (x exam) damages() (damages []damage) {
	booted, knowsBoot := x.counter("stat", "btime")
	// A line has the count of errors, the time of the last, what ext4 does after one, and the mount.
	for _, line := range x.Facts.All("ext4") {
		words := strings.SplitN(line, " ", 4)
		count, _ := parseCount(words[0], math.MaxInt32)
		last, _ := parseCount(word(words, 1), math.MaxInt64)
		mount, isVisible := parseMountLine(word(words, 3))
		// Some kernels stop all writes, and still show the file system as writable. The count outlives a reboot.
		stoppedUnseen := word(words, 2) == "errors=remount-ro" && knowsBoot && last >= booted
		mount.stopped = (mount.writable && mount.stopped) || stoppedUnseen
		if isVisible && count > 0 {
			damages = append(damages, damage{mount, count})
		}
	}
	for _, line := range x.Facts.All("read-only") {
		mount, ok := parseMountLine(line)
		isListed := slices.ContainsFunc(damages, func(d damage) bool { return d.point == mount.point })
		// What has no disk has no such error, and an image can't be written whatever its mount says.
		isDisk := !slices.Contains([]string{"tmpfs", "overlay", "squashfs", "erofs", "iso9660"}, mount.kind)
		if ok && mount.writable && isDisk && !isListed {
			damages = append(damages, damage{mountLine: mount})
		}
	}
	return damages
}

func (x exam) damageSymptoms() (symptoms []symptom) {
	for _, d := range x.damages() {
		found := symptom{report.Warn, d.point + " " + d.String(), fault.OnTarget("sudo dmesg | grep -i %s", d.kind)}
		if d.stopped {
			found.status = report.Fail
		}
		symptoms = append(symptoms, found)
	}
	unusable, _ := x.filesystems("io-error")
	for _, m := range unusable {
		// Any other was more likely unmounted as we looked.
		if m.Type == "xfs" {
			next := fault.OnTarget("sudo dmesg | grep -i xfs")
			symptoms = append(symptoms, symptom{report.Fail, m.Mount + " has shut down", next})
		}
	}
	return symptoms
}

func measureFilesystems(x exam) []report.Measure {
	mounts, _ := x.filesystems("space")
	if len(mounts) == 0 {
		return nil
	}
	space, inodes := 1.0, 1.0
	for _, m := range mounts {
		space = min(space, freeShare(m))
		if m.Inodes > 0 {
			inodes = min(inodes, float64(m.FreeInodes)/float64(m.Inodes))
		}
	}
	return []report.Measure{
		{Name: "filesystems_least_free_ratio", Value: space},
		{Name: "filesystems_least_free_inodes_ratio", Value: inodes},
		{Name: "filesystems_damaged", Value: float64(len(x.damageSymptoms()))},
	}
}
