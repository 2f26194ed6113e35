package deploy

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// A host is what the releases script saw.
type host struct {
	hostState
	digest string // of the state
	// present are the names in releases/, and listed are those that have a list of their files.
	present, listed []string
	files           map[string]differences // by release
	liveFileCount   int                    // of a live release with no list
	// current is the release that the link points at, which differs from live during a switch.
	current         string
	locked, pending bool
	down            string   // why the live release is not healthy, if it is not
	obstacles       []string // what would stop the planned release
	moves           []string // the shared paths at which the live release has data
	freeBytes       int64    // negative if unknown
	envIsOpen       bool
	envWasEdited    bool
}

// differences are some of the names at which a release is not as it was deployed.
type differences struct{ added, changed, lost []string }

func (d differences) written() []string { return slices.Concat(d.added, d.changed) }

// readDifferences takes lines of the form "ID HOW NAME".
func readDifferences(lines []string) map[string]differences {
	byRelease := map[string]differences{}
	for _, line := range lines {
		id, rest, _ := strings.Cut(line, " ")
		how, name, _ := strings.Cut(rest, " ")
		name = strings.ReplaceAll(name, "\x01", "\n")
		d := byRelease[id]
		switch how {
		case "added":
			d.added = append(d.added, name)
		case "changed":
			d.changed = append(d.changed, name)
		case "lost":
			d.lost = append(d.lost, name)
		}
		byRelease[id] = d
	}
	return byRelease
}

func readHost(facts evidence.Facts) (h host, ok bool) {
	text := func(key string) string {
		value, _ := facts.Get(key)
		return value
	}
	h = host{
		digest: text("digest"), present: facts.All("present"), listed: facts.All("listed"),
		files:   readDifferences(facts.All("file")),
		current: path.Base(text("current")),
		locked:  text("locked") != "", pending: text("pending") != "", down: text("down"),
		obstacles: facts.All("obstacle"), moves: facts.All("moves"),
		freeBytes: -1, envIsOpen: text("env-open") != "", envWasEdited: text("env-edited") != "",
	}
	if text("current") == "" {
		h.current = ""
	}
	h.liveFileCount, _ = strconv.Atoi(strings.TrimSpace(text("count")))
	if kibibytes, err := strconv.ParseUint(text("df"), 10, 50); err == nil {
		h.freeBytes = int64(kibibytes) << 10
	}
	h.hostState, ok = parseState(facts.All("state"))
	return h, ok && len(h.digest) == 64 && strings.Trim(h.digest, "0123456789abcdef") == ""
}

// describe is what a report says of the host as it is.
func (h host) describe() report.Deploy {
	return report.Deploy{
		Inspected: true, Live: h.current, Kept: h.ids(), Releases: h.origins(), Interrupted: h.isInterrupted(),
	}
}

// has reports whether a release is good, and its folder is still there.
func (h host) has(id string) bool { return h.index(id) >= 0 && slices.Contains(h.present, id) }

func (h host) hasList(id string) bool { return slices.Contains(h.listed, id) }

func (h host) isInterrupted() bool { return h.pending && !h.locked }

// remains are the folders in releases/ that a prune has left.
func (h host) remains() []string {
	return slices.DeleteFunc(slices.Clone(h.present), func(id string) bool { return h.index(id) >= 0 || h.hasList(id) })
}
