package declared

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// A file check follows a link for all but type and link_to, unless type is "link".
type file struct {
	path, kind, linkTo string
	mode, maxMode      int64 // -1 for any
	user, group        string
	freshness          freshness
	// banned has a question of its own, so that adding it leaves the released question as it is.
	contents, banned contents
}

func readFile(value string, keys *reader) assertion {
	f := file{
		path:    keys.onePath("file", value),
		kind:    keys.oneOf("type", "file", "directory", "link", "socket"),
		mode:    readMode(keys, "mode"),
		maxMode: readMode(keys, "max_mode"),
	}
	keys.require(f.mode < 0, "max_mode", "says nothing more beside mode; remove one of them")
	owner := strings.TrimSpace(keys.text("owner"))
	f.user, f.group, _ = strings.Cut(owner, ":")
	isOwner := f.user+f.group != "" && !strings.Contains(f.group, ":")
	keys.require(isOwner, "owner", `is %q, but must be "USER" or "USER:GROUP"`, owner)
	f.linkTo = keys.text("link_to")
	keys.require(f.kind == "" || f.kind == "link", "link_to", `needs type = "link", or no type`)
	f.freshness = readFreshness(keys)
	f.contents = append(readDigest(keys), readContents(keys, "contains", "lacks", "matches")...)
	f.banned = readContents(keys, "never_matches")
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
	if len(f.banned) > 0 {
		asked = append(asked, f.banned.question(f.path).onlyToday())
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
	case own == "missing" && strings.ContainsAny(f.path, "*?"):
		return result.is(missing, "it does not exist (for a pattern, write files = PATTERN)")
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
	if a.Released && f.freshness.minSize > 0 {
		return result.couldNotLook(a.needsTodaysScript())
	}
	f.judgeStatus(&result, subject, r.first("now"))
	if len(f.contents) > 0 {
		f.contents.judge(&result, a.to(f.contents.question(f.path)))
	}
	if len(f.banned) > 0 {
		f.banned.judge(&result, a.to(f.banned.question(f.path).onlyToday()))
	}
	return result
}

// isMeantToBeClosed is true of a secret file, and of one whose declared mode shuts others out, unless it is searched.
func (f file) isMeantToBeClosed() bool {
	const othersRead = 0o004
	mode := max(f.mode, f.maxMode)
	isPrivate := isSecret(f.path) || (mode >= 0 && mode&othersRead == 0)
	return isPrivate && len(f.contents)+len(f.banned) == 0
}

func (f file) asksBehindLink() bool {
	return f.mode >= 0 || f.maxMode >= 0 || f.user+f.group != "" || f.freshness != freshness{}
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
	f.freshness.judge(result, "it", s, targetsClock)
}
