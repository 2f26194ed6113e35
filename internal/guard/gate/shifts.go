package gate

import (
	"os"
	"path"
	"slices"
	"time"

	"github.com/djherbis/times"

	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
)

// This file tells a run's own changes from a person's. The gate hears of a call only before it runs, and no file says
// who wrote it. So a change is the run's if it fell in a time when one of its calls could write there.

const (
	clockTick = 20 * time.Millisecond // by which a file's time may lag
	// A shift ends with the run's next call, but lasts long enough for calls that were sent together.
	shortestShift   = 2 * time.Second
	formattingShift = 5 * time.Second // some agents run a formatter on what their tool has written
	usualShift      = 30 * time.Second
	longestShift    = 10 * time.Minute // for a build or a download, and for contents that their size tells apart
)

// A shift is a time in which one call may have written a path, or below it.
type shift struct {
	Path  string `json:"path,omitempty"` // a digest; empty for any path
	From  int64  `json:"from"`           // in Unix milliseconds
	To    int64  `json:"to"`
	Bytes int64  `json:"bytes,omitempty"` // the size that the call gives the file, if that is known
}

// isOwn is true of a file that the run has made, and that nobody else has changed.
func (o *origins) isOwn(name string) bool {
	if !o.wasMade(name) {
		return false
	}
	info, err := os.Lstat(name)
	if err != nil {
		return os.IsNotExist(err)
	}
	changed := info.ModTime().UnixMilli()
	if all := times.Get(info); all.HasChangeTime() { // a copy or a move may keep the time of modification
		changed = max(changed, all.ChangeTime().UnixMilli())
	}
	return slices.ContainsFunc(o.Shifts, func(s shift) bool {
		if changed < s.From || changed > s.To || (s.Bytes != 0 && s.Bytes != info.Size()) {
			return false
		}
		return s.Path == "" || covers([]string{s.Path}, name)
	})
}

// noteShifts ends the shifts of the run's earlier calls, and begins those of this one.
func (o *origins) noteShifts(request Request, r *review, now time.Time) {
	for i, s := range o.Shifts {
		o.Shifts[i].To = min(s.To, max(now.UnixMilli(), s.From+shortestShift.Milliseconds()))
	}
	from, usualEnd := now.Add(-clockTick).UnixMilli(), now.Add(usualShift).UnixMilli()
	var begun []shift
	hasMade := len(o.Made)+len(r.origins.Made) > 0
	if hasMade && (r.effects.Builds || r.effects.Changes) {
		begun = append(begun, shift{From: from, To: usualEnd})
	}
	sizes := r.knownSizes()
	for name := range r.written {
		isMade, isFolder := o.wasMade(name), isDir(name)
		if !isMade && !r.origins.wasMade(name) && !(hasMade && isFolder) {
			continue
		}
		if isMade && !isFolder && !o.isOwn(name) {
			o.addMoved(name) // it holds a person's work, which this edit must not hide
		}
		s := shift{Path: pathDigest(name), From: from, To: usualEnd, Bytes: sizes[name]}
		if s.Bytes != 0 || r.effects.Builds || len(r.effects.Connections) > 0 {
			s.To = now.Add(longestShift).UnixMilli()
		}
		begun = append(begun, s)
		if request.size != 0 {
			begun = append(begun, shift{Path: s.Path, From: from, To: now.Add(formattingShift).UnixMilli()})
		}
	}
	for _, name := range r.origins.renamed { // the files in a folder keep their times
		begun = append(begun, shift{Path: pathDigest(name), To: now.UnixMilli()})
	}
	o.Shifts = append(o.Shifts, begun...)
	o.Shifts = o.Shifts[max(0, len(o.Shifts)-maxShifts):]
}

// knownSizes has the files that a call writes once, with contents that it spells out.
func (r *review) knownSizes() map[string]int64 {
	sizes := map[string]int64{}
	for _, loss := range r.effects.Losses {
		if name := path.Clean(loss.Path.Text); r.written[name] == 1 && loss.Kind == programs.Overwritten {
			sizes[name] = loss.Bytes
		}
	}
	return sizes
}
