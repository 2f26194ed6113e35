package declared

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// A file check follows a link for all but type and link_to, unless type is "link".
type file struct {
	path, kind, linkTo string
	mode, maxMode      int64 // -1 for any
	user, group        string
	maxAge             time.Duration
	contents           contents
}

func readFile(value string, keys *reader) assertion {
	f := file{
		path:    keys.path("file", value),
		kind:    keys.oneOf("type", "file", "directory", "link", "socket"),
		mode:    readMode(keys, "mode"),
		maxMode: readMode(keys, "max_mode"),
	}
	keys.require(f.mode < 0, "max_mode", "says nothing more beside mode; remove one of them")
	owner := keys.text("owner")
	f.user, f.group, _ = strings.Cut(owner, ":")
	isOwner := f.user+f.group != "" && !strings.Contains(f.group, ":")
	keys.require(isOwner, "owner", `is %q, but must be "USER" or "USER:GROUP"`, owner)
	f.linkTo = keys.text("link_to")
	keys.require(f.kind == "" || f.kind == "link", "link_to", `needs type = "link", or no type`)
	f.maxAge = keys.duration("max_age")
	f.contents = readContents(keys)
	return f
}

// readMode takes "0640", "640", 640 and 0o640 alike.
func readMode(keys *reader, key string) int64 {
	text := keys.text(key)
	if text == "" {
		return -1
	}
	digits := strings.TrimPrefix(strings.TrimSpace(text), "0o")
	mode, err := strconv.ParseUint(digits, 8, 12)
	isMode := err == nil && len(digits) >= 3
	keys.require(isMode, key, `is %q, but must be three or four octal digits, such as "0640"`, text)
	return int64(mode)
}

func (f file) value() string { return f.path }

func (f file) status() question { return batched("files", f.path) }
func (f file) link() question   { return alone("link", usualSeconds, f.path, f.linkTo) }

func (f file) questions() []question {
	asked := []question{f.status()}
	if f.linkTo != "" {
		asked = append(asked, f.link())
	}
	if len(f.contents) > 0 {
		asked = append(asked, f.contents.question(f.path))
	}
	return asked
}

func (f file) judge(a *answers) finding {
	result := look(fault.OnTarget("namei -l %s || ls -ld %[1]s", f.path))
	r := a.to(f.status())
	line := r.first(strconv.Itoa(a.places[f.status()].position))
	own, behind, isLink := strings.Cut(line, "|")
	self, ok := parseStatus(own)
	switch {
	case line == "":
		return result.couldNotLook(cmp.Or(r.problem, "the target left it out"))
	case own == "missing":
		return result.is(missing, "it does not exist")
	case !ok:
		return result.couldNotLook(shown(own))
	}
	result = result.is(present, "%v", self)
	result.expect(f.kind == "" || f.kind == self.kind(), "it is a %s; expected a %s", self.kind(), f.kind)
	if f.linkTo != "" {
		f.judgeLink(&result, self, a.to(f.link()))
	}
	subject := self
	if isLink && f.kind != "link" && (f.linkTo == "" || f.asksBehindLink()) {
		if behind == "missing" {
			return result.is(between, "it is a link that leads nowhere")
		}
		if subject, ok = parseStatus(behind); !ok {
			return result.couldNotLook("it is a link; " + shown(behind))
		}
		result.found = "a link to " + subject.String()
	}
	f.judgeStatus(&result, subject, r.first("now"))
	if len(f.contents) > 0 {
		f.contents.judge(&result, a.to(f.contents.question(f.path)))
	}
	return result
}

func (f file) asksBehindLink() bool {
	return f.mode >= 0 || f.maxMode >= 0 || f.user+f.group != "" || f.maxAge > 0
}

func (f file) judgeLink(result *finding, self fileStatus, r *reply) {
	switch {
	case self.kind() != "link":
		result.expect(false, "it is a %s; expected a link to %s", self.kind(), f.linkTo)
	case r.problem != "":
		result.expect(false, "could not look where it leads: %s", r.problem)
	default:
		result.expect(r.has("same"), "it leads to %s; expected %s", shown(r.first("other")), f.linkTo)
	}
}

func (f file) judgeStatus(result *finding, s fileStatus, targetsClock string) {
	result.expect(f.mode < 0 || f.mode == s.permissions(), "its mode is %04o; expected %04o", s.permissions(), f.mode)
	result.expect(f.maxMode < 0 || s.permissions()&^f.maxMode == 0,
		"its mode is %04o; expected no bit beyond %04o", s.permissions(), f.maxMode)
	ownerFits := f.user == "" || f.user == s.user || f.user == s.uid
	result.expect(ownerFits, "its owner is %s; expected %s", shown(s.user), f.user)
	groupFits := f.group == "" || f.group == s.group || f.group == s.gid
	result.expect(groupFits, "its group is %s; expected %s", shown(s.group), f.group)
	if f.maxAge == 0 {
		return
	}
	now, err := strconv.ParseInt(targetsClock, 10, 40)
	if err != nil {
		result.expect(false, "could not look at its age: date gave no time")
		return
	}
	age := time.Unix(now, 0).Sub(time.Unix(s.modified, 0))
	result.measures = append(result.measures, report.Measure{Name: "file_age_seconds", Value: age.Seconds()})
	result.expect(age <= f.maxAge,
		"it was changed %s ago; expected at most %s", units.About(age), units.About(f.maxAge))
	// A date in the future would pass for ever.
	result.expect(age > -time.Minute,
		"it is dated %s in the future; expected an age of at most %s", units.About(-age), units.About(f.maxAge))
}

// A fileStatus is a line of stat: MODE:UID:GID:MODIFIED:USER:GROUP, with the mode in hexadecimal.
type fileStatus struct {
	mode, modified        int64
	uid, gid, user, group string
}

func parseStatus(line string) (fileStatus, bool) {
	fields := strings.Split(line, ":")
	if len(fields) != 6 {
		return fileStatus{}, false
	}
	mode, modeErr := strconv.ParseInt(fields[0], 16, 32)
	modified, timeErr := strconv.ParseInt(fields[3], 10, 40)
	s := fileStatus{mode: mode, uid: fields[1], gid: fields[2], modified: modified, user: fields[4], group: fields[5]}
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
