package declared

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

type user struct {
	name, shell string
	uid         int64 // -1 for any
	groups      []string
}

func readUser(value string, keys *reader) assertion {
	keys.require(!isNumber(value), "user", "is a number; write the name, and the number in uid")
	return user{
		name:   value,
		uid:    keys.number("uid", 0, math.MaxUint32),
		groups: keys.list("groups"),
		shell:  keys.text("shell"),
	}
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

func userQuestion(name string) question { return batched("users", name) }

func (u user) value() string         { return u.name }
func (u user) memberships() question { return alone("memberships", usualSeconds, u.name) }

func (u user) questions() []question {
	if len(u.groups) > 0 {
		return []question{userQuestion(u.name), u.memberships()}
	}
	return []question{userQuestion(u.name)}
}

// An account is a row of passwd or of group, without its private fields.
type account struct{ id, shell string }

// findAccount reads rows of "NAME:ID:SHELL". A directory service may add its domain to a name, and change the case.
func findAccount(r *reply, name string) (account, bool) {
	var found account
	exists := false
	for _, row := range r.all("account") {
		fields := strings.SplitN(row, ":", 3)
		if len(fields) < 3 {
			continue
		}
		if fields[0] == name {
			return account{fields[1], fields[2]}, true
		}
		bare, _, hasDomain := strings.Cut(fields[0], "@")
		if hasDomain && (strings.EqualFold(bare, name) || strings.EqualFold(fields[0], name)) {
			found, exists = account{fields[1], fields[2]}, true
		}
	}
	return found, exists
}

// uidOf is empty for a user who does not exist.
func (a *answers) uidOf(name string) (uid, problem string) {
	if isNumber(name) {
		return name, ""
	}
	r := a.to(userQuestion(name))
	found, _ := findAccount(r, name)
	return found.id, r.problem
}

func (u user) judge(a *answers) finding {
	result := look(fault.OnTarget("id -- %s; getent passwd -- %[1]s", u.name))
	r := a.to(userQuestion(u.name))
	found, exists := findAccount(r, u.name)
	switch {
	case r.problem != "":
		return result.couldNotLook(r.problem)
	case !exists:
		return result.is(missing, "there is no such user")
	}
	result = result.is(present, "uid %s, shell %s", shown(found.id), shown(found.shell))
	uidFits := u.uid < 0 || found.id == strconv.FormatInt(u.uid, 10)
	result.expect(uidFits, "its uid is %s; expected %d", shown(found.id), u.uid)
	result.expect(u.shell == "" || u.shell == found.shell, "its shell is %s; expected %s", shown(found.shell), u.shell)
	if len(u.groups) > 0 {
		u.judgeGroups(&result, a.to(u.memberships()))
	}
	return result
}

// judgeGroups reads rows as id prints them: "27(sudo)".
func (u user) judgeGroups(result *finding, r *reply) {
	if r.problem != "" {
		result.expect(false, "could not look at its groups: %s", r.problem)
		return
	}
	var names, ids []string
	for _, row := range r.all("group") {
		id, name, _ := strings.Cut(strings.TrimSuffix(row, ")"), "(")
		ids = append(ids, id)
		names = append(names, cmp.Or(name, id))
	}
	for _, group := range u.groups {
		isMember := slices.Contains(names, group) || slices.Contains(ids, group)
		result.expect(isMember, "its groups are %s; expected %s too", few(names), group)
	}
}
