package declared

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// freshness is what makes a file, such as a backup, recent and whole. The zero value asks for nothing.
type freshness struct {
	maxAge  time.Duration
	minSize units.Size
}

func readFreshness(keys *reader) freshness {
	f := freshness{maxAge: keys.duration("max_age")}
	if text := keys.text("min_size"); text != "" {
		isSize := f.minSize.UnmarshalText([]byte(text)) == nil && f.minSize > 0
		keys.require(isSize, "min_size", `is %q, but must be a number above zero and a unit, such as "1B" or "5MiB"`, text)
	}
	return f
}

// judge calls the file by the given words.
func (f freshness) judge(result *finding, it string, s fileStatus, targetsClock string) {
	if f.minSize > 0 {
		f.judgeSize(result, it, s)
	}
	if f.maxAge == 0 {
		return
	}
	now, err := strconv.ParseInt(targetsClock, 10, 40)
	if err != nil {
		result.expect(false, "could not look at its age: date gave no time")
		return
	}
	age, most := time.Unix(now, 0).Sub(time.Unix(s.modified, 0)), units.About(f.maxAge)
	result.measures = append(result.measures, report.Measure{Name: "file_age_seconds", Value: age.Seconds()})
	result.expect(age <= f.maxAge, "%s was changed %s ago; expected at most %s", it, units.About(age), most)
	// A date in the future would pass for ever.
	result.expect(age > -time.Minute,
		"%s is dated %s in the future; expected an age of at most %s", it, units.About(-age), most)
}

func (f freshness) judgeSize(result *finding, it string, s fileStatus) {
	switch {
	case s.kind() != "file":
		result.expect(false, "%s is a %s; expected a file of at least %v", it, s.kind(), f.minSize)
	case s.size < 0:
		result.expect(false, "could not look at its size: stat gave none")
	default:
		result.measures = append(result.measures, report.Measure{Name: "file_size_bytes", Value: float64(s.size)})
		result.expect(s.size >= f.minSize, "%s has %v; expected at least %v", it, s.size, f.minSize)
	}
}

// A fileStatus is a line of stat: MODE:UID:GID:MODIFIED:USER:GROUP:SIZE, with the mode in hexadecimal.
type fileStatus struct {
	mode, modified        int64
	uid, gid, user, group string
	size                  units.Size // -1 from the released script
}

func parseStatus(line string) (fileStatus, bool) {
	fields := strings.Split(line, ":")
	if len(fields) != 6 && len(fields) != 7 {
		return fileStatus{}, false
	}
	mode, modeErr := strconv.ParseInt(fields[0], 16, 32)
	modified, timeErr := strconv.ParseInt(fields[3], 10, 40)
	s := fileStatus{mode: mode, uid: fields[1], gid: fields[2], modified: modified, user: fields[4], group: fields[5]}
	s.size = -1
	if size, err := strconv.ParseInt(strings.Join(fields[6:], ""), 10, 64); err == nil {
		s.size = units.Size(size)
	}
	return s, modeErr == nil && timeErr == nil
}

func (s fileStatus) permissions() int64 { return s.mode & 0o7777 }

func (s fileStatus) kind() string {
	switch s.mode >> 12 {
	case 0o10:
		return "file"
	case 0o04:
		return "directory"
	case 0o12:
		return "link"
	case 0o14:
		return "socket"
	case 0o01:
		return "pipe"
	}
	return "device"
}

func (s fileStatus) String() string {
	return fmt.Sprintf("a %s, mode %04o, owner %s", s.kind(), s.permissions(), shown(s.user+":"+s.group))
}
