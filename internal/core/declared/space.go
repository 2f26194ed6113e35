package declared

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// A freeSpace is a mount's min_free. At most one of its fields is set.
type freeSpace struct {
	size    units.Size
	percent float64
}

func readFreeSpace(keys *reader) (least freeSpace) {
	text := keys.text("min_free")
	var valid bool
	if number, isShare := strings.CutSuffix(strings.TrimSpace(text), "%"); isShare {
		least.percent, _ = strconv.ParseFloat(strings.TrimSpace(number), 64)
		valid = least.percent > 0 && least.percent < 100
	} else {
		valid = text != "" && least.size.UnmarshalText([]byte(text)) == nil
	}
	keys.require(valid, "min_free",
		`is %q, but must be a size such as "5GiB", or a share below 100 such as "10%%"`, text)
	return least
}

// usage is how full a file system is, for a plain account.
type usage struct {
	free       units.Size
	percent    float64 // that is free, counted as df does, without root's reserve
	hasNoInode bool
}

// readUsage reads the figures of stat -f. Some file systems have no fixed number of inodes, and count none.
func readUsage(row string) (usage, bool) {
	var block, blocks, unused, available, inodes, freeInodes float64
	if _, err := fmt.Sscan(row, &block, &blocks, &unused, &available, &inodes, &freeInodes); err != nil {
		return usage{}, false
	}
	available = max(available, 0)
	return usage{
		free:       units.Size(min(available*block, 1<<62)),
		percent:    100 * available / max(blocks-unused+available, 1),
		hasNoInode: inodes > 0 && freeInodes == 0,
	}, true
}

func (m mount) judgeSpace(a *answers, result *finding) {
	r := a.to(m.space())
	found, ok := readUsage(r.first("space"))
	if r.problem != "" || !ok {
		result.expect(false, "could not look at its free space: %s", cmp.Or(r.problem, "the target gave no figure"))
		return
	}
	result.found += fmt.Sprintf(", with %v free", found.free)
	result.measures = append(result.measures, report.Measure{Name: "mount_free_bytes", Value: float64(found.free)})
	switch {
	case found.hasNoInode:
		result.expect(false, "no inode is free, so no file can be made; expected free space")
		result.next = fault.OnTarget("find %s -xdev | sed 's|/[^/]*$||' | sort | uniq -c | sort -n | tail", m.path)
	case found.free < m.minFree.size:
		result.expect(false, "%v is free; expected at least %v", found.free, m.minFree.size)
		result.next = largestIn(m.path)
	case found.percent < m.minFree.percent:
		result.expect(false, "%.1f%% (%v) is free; expected at least %v%%",
			found.percent, found.free, m.minFree.percent)
		result.next = largestIn(m.path)
	}
}

func largestIn(point string) report.Next {
	return fault.OnTarget("du -xak %s 2>/dev/null | sort -n | tail -n 20", strings.TrimSuffix(point, "/")+"/")
}
