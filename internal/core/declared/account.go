package declared

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// An account is a row of passwd or of group, without its private fields.
type account struct{ name, id, gid, home, shell string }

// An accountName is a name to look up in one of the system's two databases.
type accountName struct {
	database string // "passwd" or "group"
	name     string
}

func userNamed(name string) accountName  { return accountName{"passwd", name} }
func groupNamed(name string) accountName { return accountName{"group", name} }

func (n accountName) question() question { return batched(n.database, n.name).onlyToday() }

func (n accountName) releasedQuestion() question {
	if n.database == "group" {
		return batched("groups", n.name).onlyReleased()
	}
	return batched("users", n.name).onlyReleased()
}

func (n accountName) questions() []question { return []question{n.question(), n.releasedQuestion()} }

// find trusts getent's answer for the name, however the row spells it. It returns nil if there is no such account.
func (n accountName) find(a *answers) (found *account, problem string) {
	if a.Released {
		return n.findReleased(a)
	}
	r := a.to(n.question())
	row := r.first(strconv.Itoa(a.places[n.question()].position))
	fields := strings.Split(row, ":")
	switch {
	case r.problem == "" && row == "none":
		return nil, silentDirectory(r)
	case r.problem != "" || len(fields) != 5:
		return nil, cmp.Or(r.problem, "the target left it out")
	}
	return &account{fields[0], fields[1], fields[2], fields[3], fields[4]}, ""
}

// silentDirectory returns the problem of a miss, if a directory service may be down.
func silentDirectory(r *reply) string {
	for _, service := range r.all("directory") {
		if !slices.Contains(r.all("answered"), service) {
			return "getent knows no such name, but nothing shows that the directory service " + shown(service) +
				" answered; for a local account, search /etc/passwd or /etc/group with never_matches"
		}
	}
	return ""
}

// findReleased reads rows of "NAME:ID:SHELL". That script did not look for a directory service,
// so a miss proves nothing.
func (n accountName) findReleased(a *answers) (found *account, problem string) {
	r := a.to(n.releasedQuestion())
	if r.problem != "" {
		return nil, r.problem
	}
	for _, row := range r.all("account") {
		fields := append(strings.SplitN(row, ":", 3), "", "")
		name, id := fields[0], fields[1]
		if name == n.name {
			return &account{name: name, id: id, shell: fields[2]}, ""
		}
		bare, _, hasDomain := strings.Cut(name, "@")
		if hasDomain && (strings.EqualFold(bare, n.name) || strings.EqualFold(name, n.name)) {
			found = &account{name: name, id: id, shell: fields[2]}
		}
	}
	if found == nil {
		return nil, a.needsTodaysScript()
	}
	return found, ""
}

// idOf takes a name or an id. It is empty for an account that does not exist.
func (a *answers) idOf(n accountName) (id, problem string) {
	if isNumber(n.name) {
		return cmp.Or(strings.TrimLeft(n.name, "0"), "0"), ""
	}
	found, problem := n.find(a)
	if found == nil {
		return "", problem
	}
	return found.id, ""
}
