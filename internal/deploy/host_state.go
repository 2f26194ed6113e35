package deploy

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
)

// A release is one that has passed its health check on a host.
type release struct {
	id       string
	settings settings
}

// A hostState is the host's file "state": the good releases, oldest first, and which is live.
type hostState struct {
	live string // empty before the first deploy
	good []release
}

func (s hostState) String() string {
	words := []string{"1", cmp.Or(s.live, "none")}
	for _, r := range s.good {
		words = append(words, r.id+","+string(r.settings))
	}
	return strings.Join(words, " ")
}

// parseState takes only words that are safe to send back in a script's input.
func parseState(words []string) (s hostState, ok bool) {
	if len(words) < 2 || len(words) > mostKept+2 || words[0] != "1" {
		return hostState{}, false
	}
	wellFormed := regexp.MustCompile(`^[0-9a-f]{16},[-0-9A-Za-z/._:@+=,\\]+$`)
	for _, word := range words[2:] {
		if !wellFormed.MatchString(word) {
			return hostState{}, false
		}
		s.good = append(s.good, release{word[:idLength], settings(word[idLength+1:])})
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

// afterDeploy puts the release that was live just before the new one, so that a rollback returns to
// what really ran. Those two are always kept.
func (s hostState) afterDeploy(next release, keep int) hostState {
	good := slices.DeleteFunc(slices.Clone(s.good), func(r release) bool { return r.id == next.id || r.id == s.live })
	switch {
	case s.live == next.id:
		good = slices.Insert(good, s.index(s.live), next)
		return hostState{next.id, good}
	case s.live != "":
		good = append(good, s.find(s.live))
	}
	good = append(good, next)
	return hostState{next.id, good[max(0, len(good)-max(keep, 2)):]}
}

// A host is what the releases script saw.
type host struct {
	hostState
	digest  string // of the state
	present []string
	// current is the release that the link points at, which differs from live during a switch.
	current         string
	locked, pending bool
	down            string // why the live release is not healthy, if it is not
	freeBytes       int64  // negative if unknown
	unwritable      bool
	envIsOpen       bool
}

func readHost(facts evidence.Facts) (h host, ok bool) {
	text := func(key string) string {
		value, _ := facts.Get(key)
		return value
	}
	h = host{
		digest: text("digest"), present: facts.All("present"),
		current: strings.TrimPrefix(text("current"), "releases/"),
		locked:  text("locked") != "", pending: text("pending") != "", down: text("down"),
		freeBytes: -1, unwritable: text("unwritable") != "", envIsOpen: text("env-open") != "",
	}
	if kibibytes, err := strconv.ParseUint(text("df"), 10, 50); err == nil {
		h.freeBytes = int64(kibibytes) << 10
	}
	h.hostState, ok = parseState(facts.All("state"))
	return h, ok && len(h.digest) == 64 && strings.Trim(h.digest, "0123456789abcdef") == ""
}

// has reports whether a release is good, and its files are still there.
func (h host) has(id string) bool { return h.index(id) >= 0 && slices.Contains(h.present, id) }

func (h host) isInterrupted() bool { return h.pending && !h.locked }
