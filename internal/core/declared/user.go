package declared

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

type user struct {
	name, shell, home string
	uid, gid          int64 // -1 for any
	groups            []string
}

func readUser(value string, keys *reader) assertion {
	keys.require(!isNumber(value), "user", "is a number; write the name, and the number in uid")
	u := user{
		name:   readAccountName(keys, "user", value),
		uid:    keys.number("uid", 0, math.MaxUint32),
		gid:    keys.number("gid", 0, math.MaxUint32),
		groups: keys.list("groups"),
		shell:  keys.text("shell"),
		home:   keys.text("home"),
	}
	keys.require(strings.HasPrefix(u.home, "/"), "home", "is %q, but must be an absolute path", u.home)
	for _, name := range u.groups {
		readAccountName(keys, "groups", name)
	}
	return u
}

func (u user) value() string         { return u.name }
func (u user) memberships() question { return alone("memberships", usualSeconds, u.name) }

func (u user) questions() []question {
	asked := userNamed(u.name).questions()
	if len(u.groups) > 0 {
		asked = append(asked, u.memberships())
	}
	for _, name := range u.groups {
		asked = append(asked, groupNamed(name).question())
	}
	return asked
}

func (u user) judge(a *answers) finding {
	result := look(fault.OnTarget("id %s; getent passwd %[1]s", u.name))
	found, problem := userNamed(u.name).find(a)
	switch {
	case problem != "":
		return result.couldNotLook(problem)
	case found == nil:
		return result.is(missing, "there is no such user")
	case a.Released && (u.gid >= 0 || u.home != ""):
		return result.couldNotLook(a.needsTodaysScript())
	}
	result = result.is(present, "uid %s, shell %s", shown(found.id), shown(found.shell))
	result.expect(isID(found.id, u.uid), "its uid is %s; expected %d", shown(found.id), u.uid)
	result.expect(isID(found.gid, u.gid), "its gid is %s; expected %d", shown(found.gid), u.gid)
	result.expect(u.shell == "" || u.shell == found.shell, "its shell is %s; expected %s", shown(found.shell), u.shell)
	homeFits := u.home == "" || path.Clean(u.home) == path.Clean(found.home)
	result.expect(homeFits, "its home is %s; expected %s", shown(found.home), u.home)
	if len(u.groups) > 0 {
		u.judgeGroups(&result, a)
	}
	return result
}

func isID(found string, wanted int64) bool {
	return wanted < 0 || found == strconv.FormatInt(wanted, 10)
}

// judgeGroups reads rows as id prints them: "27(sudo)". A group may have several names, so its id decides.
func (u user) judgeGroups(result *finding, a *answers) {
	r := a.to(u.memberships())
	if r.problem != "" {
		result.expect(false, "could not look at its groups: %s", r.problem)
		return
	}
	var names, ids []string
	for _, row := range r.all("group") {
		id, name, _ := strings.Cut(strings.TrimSuffix(row, ")"), "(")
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
			names = append(names, cmp.Or(name, id))
		}
	}
	for _, group := range u.groups {
		isMember := slices.Contains(names, group) || slices.Contains(ids, group)
		if !isMember && !a.Released {
			id, _ := a.idOf(groupNamed(group))
			isMember = id != "" && slices.Contains(ids, id)
		}
		result.expect(isMember, "its groups are %s; expected %s too", few(names), group)
	}
}
