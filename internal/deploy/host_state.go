package deploy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/report"
)

// A release is one that has passed its health check on a host.
type release struct {
	id       string
	settings settings
	// note is the encoded time, person and label of its deploy. A release from the first version has none.
	note string
}

func (r release) origin() report.Release {
	fields := decodeFields(r.note, 3)
	at, _ := time.Parse(time.RFC3339, fields[0])
	return report.Release{ID: r.id, Time: at, By: fields[1], Label: fields[2]}
}

// stateVersion 2 makes the first version's script, whose prune deletes an app's data, refuse the folder.
const stateVersion = "2"

// A hostState is the host's file "state": the good releases, and which is live.
// Those before the live one are the way back, oldest first. Those after it were rolled back from.
type hostState struct {
	live string // empty before the first deploy
	good []release
}

func (s hostState) String() string {
	words := []string{stateVersion, cmp.Or(s.live, "none")}
	for _, r := range s.good {
		words = append(words, r.id+","+string(r.settings))
		if r.note != "" {
			words = append(words, "@"+r.note)
		}
	}
	return strings.Join(words, " ")
}

// parseState takes only words that are safe to send back in a script's input.
func parseState(words []string) (s hostState, ok bool) {
	if len(words) < 2 || len(words) > 4*mostKept || (words[0] != "1" && words[0] != stateVersion) {
		return hostState{}, false
	}
	wellFormed := regexp.MustCompile(`^([0-9a-f]{16},|@)[-0-9A-Za-z/._:@+=,\\]+$`)
	for _, word := range words[2:] {
		if !wellFormed.MatchString(word) {
			return hostState{}, false
		}
		if note, isNote := strings.CutPrefix(word, "@"); !isNote {
			s.good = append(s.good, release{id: word[:idLength], settings: settings(word[idLength+1:])})
		} else if len(s.good) > 0 {
			s.good[len(s.good)-1].note = note
		}
	}
	if words[1] == "none" {
		return s, len(s.good) == 0
	}
	s.live = words[1]
	return s, s.index(s.live) >= 0
}

func (s hostState) index(id string) int {
	return slices.IndexFunc(s.good, func(r release) bool { return r.id == id })
}

// find returns the zero release if there is none with that id.
func (s hostState) find(id string) release {
	if at := s.index(id); at >= 0 {
		return s.good[at]
	}
	return release{}
}

func (s hostState) ids() []string {
	var ids []string
	for _, r := range s.good {
		ids = append(ids, r.id)
	}
	return ids
}

// before returns the id that a rollback from the live release goes to, or "".
func (s hostState) before() string {
	if at := s.index(s.live); at > 0 {
		return s.good[at-1].id
	}
	return ""
}

// withLive puts a release right after the live one, so that a rollback returns to what really ran.
func (s hostState) withLive(next release) hostState {
	after := hostState{next.id, slices.Clone(s.good)}
	if s.live == next.id {
		after.good[s.index(s.live)] = next
		return after
	}
	after.good = slices.DeleteFunc(after.good, func(r release) bool { return r.id == next.id })
	after.good = slices.Insert(after.good, after.index(s.live)+1, next)
	return after
}

// afterDeploy drops the oldest releases. The new one and the one that it replaces are always kept, and so are
// the ones that are live elsewhere in the fleet.
func (s hostState) afterDeploy(next release, keep int, liveElsewhere ...string) hostState {
	after := s.withLive(next)
	if s.live == next.id {
		return after
	}
	old := slices.DeleteFunc(slices.Clone(s.good), func(r release) bool { return r.id == next.id || r.id == s.live })
	slices.SortStableFunc(old, func(a, b release) int { return a.origin().Time.Compare(b.origin().Time) })
	spared := 0
	for _, r := range slices.Backward(old[:max(0, len(after.good)-max(keep, 2))]) {
		if slices.Contains(liveElsewhere, r.id) && spared < mostKept/2 {
			spared++
			continue
		}
		at := after.index(r.id)
		after.good = slices.Delete(after.good, at, at+1)
	}
	return after
}

// afterRollback carries the live release's shared paths back, so that the older one sees today's data.
func (s hostState) afterRollback(to string) hostState {
	after, at := hostState{to, slices.Clone(s.good)}, s.index(to)
	if at < 0 {
		return after
	}
	after.good[at].settings = s.withLiveShared(s.good[at].settings)
	if at > s.index(s.live) {
		return s.withLive(after.good[at])
	}
	return after
}

// withLiveShared adds the live release's shared paths, if there is room for them.
func (s hostState) withLiveShared(own settings) settings {
	if sharing := own.sharing(s.find(s.live).settings.shared()); len(sharing) <= maxSettings {
		return sharing
	}
	return own
}

func (s hostState) origins() []report.Release {
	var origins []report.Release
	for _, r := range s.good {
		origins = append(origins, r.origin())
	}
	return origins
}
