package judge

import (
	"cmp"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

func judgeDisk(x exam) report.Check {
	least := x.Target.Expect.MinDiskFree
	path, s := x.path("disk", cmp.Or(x.Target.Workspace, "~")), x.space("disk")
	// A full disk contradicts a declared workspace; under a mere home folder it is a risk.
	exhausted := x.warn
	if x.Target.Workspace != "" || least > 0 {
		exhausted = x.fail
	}
	switch {
	case !x.done("disk"):
		return x.stuck(least > 0, fault.OnTarget("df %s", path), "df "+path)
	case !s.known:
		return x.unknown(least > 0, fault.OnTarget("df -Pk %s", path), "df gave no usable figures for "+path)
	case s.free < least:
		return x.fail(whatFills(path), "%v free in %s; expected at least %v", s.free, path, least)
	case s.full():
		return exhausted(whatFills(path), "the disk that holds %s is full", path)
	case s.noInodes():
		return exhausted(whatHoldsInodes(path), "the disk that holds %s is out of inodes", path)
	case s.low() && least == 0:
		return x.warn(whatFills(path), "only %v free of %v in %s", s.free, s.size, path)
	case s.fewInodes():
		return x.warn(whatHoldsInodes(path), "only %d inodes left in %s", s.freeInodes, path)
	}
	return x.pass("%v free in %s", s.free, path)
}

func describeDisk(x exam, facts *report.Facts) { facts.DiskFreeBytes = int64(x.space("disk").free) }

func measureDisk(x exam) []report.Measure {
	s := x.space("disk")
	if !s.known {
		return nil
	}
	return []report.Measure{
		{Name: "disk_free_bytes", Value: float64(s.free)},
		{Name: "disk_size_bytes", Value: float64(s.size)},
	}
}
