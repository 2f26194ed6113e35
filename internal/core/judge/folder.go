package judge

import (
	"math"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// A folder is what tell_folder said.
type folder struct {
	path                          string // absolute, so never taken for an option
	known, exists, isDir          bool
	readable, writable, enterable bool
	readOnly, noexec              bool
}

func (x exam) folder(key, usual string) folder {
	access, known := x.Facts.Get(key + "-access")
	options := strings.Split(x.text(key+"-mount"), ",")
	may := func(letter string) bool { return strings.Contains(access, letter) }
	return folder{
		path: x.path(key, usual), known: known, exists: may("e"), isDir: may("d"),
		readable: may("r"), writable: may("w"), enterable: may("x"),
		readOnly: slices.Contains(options, "ro"), noexec: slices.Contains(options, "noexec"),
	}
}

func (x exam) path(key, usual string) string {
	if path := x.text(key); strings.HasPrefix(path, "/") && path == brief(path) {
		return path
	}
	return usual
}

// space is what df said of one file system.
type space struct {
	known      bool
	size, free units.Size
	// A file system with no fixed number of inodes reports none at all.
	inodes, freeInodes int64
}

func (x exam) space(key string) space {
	var s space
	row := strings.Fields(x.text(key + "-space"))
	size, free, ok := dfColumns(row)
	if len(row) == 4 { // GNU's --output
		size, free, ok = totalAndFree(row[0], row[1])
		s.inodes, s.freeInodes, _ = totalAndFree(row[2], row[3])
	} else if strings.Contains(x.text(key+"-heading"), "Inodes") { // the BSDs' -i adds columns instead
		s.inodes, s.freeInodes, _ = dfColumns(strings.Fields(x.text(key + "-inodes")))
	}
	if !ok || size == 0 || size > math.MaxInt64>>10 {
		return space{}
	}
	s.known, s.size, s.free = true, units.Size(size<<10), units.Size(free<<10)
	return s
}

// dfColumns reads a POSIX row, in which the device and the mount point may hold spaces.
func dfColumns(row []string) (total, free int64, ok bool) {
	for i := 4; i < len(row); i++ {
		if strings.HasSuffix(row[i], "%") {
			return totalAndFree(row[i-3], row[i-1])
		}
	}
	return 0, 0, false
}

func totalAndFree(totalText, freeText string) (total, free int64, ok bool) {
	// The BSDs count below zero once root's reserve is in use.
	digits, overdrawn := strings.CutPrefix(freeText, "-")
	total, totalOK := parseCount(totalText, math.MaxInt64)
	free, freeOK := parseCount(digits, math.MaxInt64)
	if overdrawn {
		free = 0
	}
	if !totalOK || !freeOK || free > total {
		return 0, 0, false
	}
	return total, free, true
}

// Both a share and an amount must be small, so that neither a huge disk nor a tiny one misleads.
func (s space) low() bool       { return s.free < s.size/20 && s.free < 5<<30 }
func (s space) full() bool      { return s.free == 0 || (s.low() && s.free < 1<<20) }
func (s space) fewInodes() bool { return s.freeInodes < s.inodes/20 && s.freeInodes < 50_000 }
func (s space) noInodes() bool  { return s.inodes > 0 && s.freeInodes == 0 }

// atMountPoint goes to the top of the file system that holds a path, since what fills it may be anywhere on it.
const atMountPoint = `cd "$(df -P %s | sed -n '2s/.*%% *//p')" && `

// largestFiles and mostFiles work with BusyBox too. An account sees only what it may read.
const (
	largestFiles = `du -xak "$PWD" 2>/dev/null | sort -n | tail -n 20`
	mostFiles    = `find "$PWD" -xdev 2>/dev/null | sed 's,/[^/]*$,,' | sort | uniq -c | sort -n | tail`
)

func whatFills(path string) report.Next { return fault.OnTarget(atMountPoint+largestFiles, path) }

func whatHoldsInodes(path string) report.Next { return fault.OnTarget(atMountPoint+mostFiles, path) }

func showReadOnly(path string) report.Next {
	return fault.OnTarget("df -P %s; grep ' ro[ ,]' /proc/mounts", path)
}
