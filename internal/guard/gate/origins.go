package gate

import (
	"path"
	"slices"
)

// Past these limits, the oldest are forgotten.
const (
	maxOrigins = 512 // of each kind
	maxShifts  = 1024
)

// origins say where a run's files came from. Each entry is a digest of a resolved path.
type origins struct {
	// Made are the files and folders that the run has created. Shifts say which changes there are its own.
	Made   []string `json:"made,omitempty"`
	Shifts []shift  `json:"shifts,omitempty"`
	// Moved are where it has put the only copy of something. With a slash after it, a path is a folder above that.
	Moved []string `json:"moved,omitempty"`

	renamed []string // the paths to which one call moves what is no loss
}

func pathDigest(name string) string { return fileName(name)[:16] }

// covers reports whether a list has a path, or a folder above it.
func covers(digests []string, name string) bool {
	for ; len(digests) > 0 && name != path.Dir(name); name = path.Dir(name) {
		if slices.Contains(digests, pathDigest(name)) {
			return true
		}
	}
	return false
}

func (o *origins) wasMade(name string) bool { return covers(o.Made, name) }

// wasMoved is true of a path that is, holds or lies in what was moved. Its name and place then prove nothing.
func (o *origins) wasMoved(name string) bool {
	return len(o.Moved) > 0 && (covers(o.Moved, name) || slices.Contains(o.Moved, pathDigest(name+"/")))
}

func (o *origins) addMade(name string) { o.Made = latest(o.Made, pathDigest(name)) }

func (o *origins) addMoved(name string) {
	o.Moved = latest(o.Moved, pathDigest(name))
	for folder := path.Dir(name); folder != path.Dir(folder); folder = path.Dir(folder) {
		o.Moved = latest(o.Moved, pathDigest(folder+"/"))
	}
}

// addIfNew notes a path that is about to be written, or the highest folder that must be made for it.
func (o *origins) addIfNew(name string) {
	if exists(name) {
		return
	}
	for name != path.Dir(name) && !exists(path.Dir(name)) {
		name = path.Dir(name)
	}
	o.addMade(name)
}

func latest(digests []string, more ...string) []string {
	digests = including(digests, more...)
	return digests[max(0, len(digests)-maxOrigins):]
}
