package gate

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/marks"
)

// maxPassedOn limits the files that one call reads and may write out again, as cat a > b does.
const maxPassedOn = 16

// checkMarks finds out whether the call could execute an artifact, or a copy that it makes of one.
func (r *review) checkMarks() (copies []marks.Copy, err error) {
	if !marks.Exist(r.home) {
		return nil, nil
	}
	d, end := r.scope.openDisk(diskDeadline)
	defer end()
	reader := marks.NewReader(r.home)
	isMarked := func(name string) bool {
		marked, failure := reader.IsMarked(name)
		if failure != nil {
			err = failure
		}
		return marked
	}
	copies = copiesOf(d, r.effects.Losses, isMarked)
	for _, name := range r.executed {
		if isMarked(name) || slices.ContainsFunc(copies, func(c marks.Copy) bool { return c.To == name }) {
			r.meets(rules.RunUntrusted)
		}
	}
	return append(copies, r.passedOn(isMarked)...), err
}

// copiesOf says where a call's copies, moves and links put the marked files.
func copiesOf(d *disk, losses []programs.Loss, isMarked func(string) bool) (copies []marks.Copy) {
	for _, loss := range losses {
		isCopy := loss.Kind == programs.CopiedOnto || loss.Kind == programs.MovedOnto
		if !isCopy || !loss.From.Bounded() || !loss.Path.Known() {
			continue
		}
		sources, _ := d.matches(loss.From)
		for _, source := range sources {
			landing := loss.Path.Text
			if loss.Into {
				landing += "/" + path.Base(source)
			}
			source, _ = d.scope.resolve(source)
			landing, _ = d.scope.resolve(landing)
			if d.ctx.Err() != nil {
				return copies
			}
			for _, earlier := range copies { // the disk does not show these yet
				if rest, inside := below(source, earlier.To); inside && len(copies) < maxEntries {
					copies = append(copies, marks.Copy{From: earlier.From, To: path.Join(landing, rest)})
				}
			}
			note := func(name string, _ fs.DirEntry) bool {
				if isMarked(name) {
					copies = append(copies, marks.Copy{From: name, To: landing + strings.TrimPrefix(name, source)})
				}
				return true
			}
			note(source, nil)
			d.walk(source, note)
		}
	}
	return copies
}

// passedOn pairs each marked file that a call reads with each that it overwrites. The contents will tell.
func (r *review) passedOn(isMarked func(string) bool) (copies []marks.Copy) {
	var targets []string
	for _, loss := range r.effects.Losses {
		if loss.Kind == programs.Overwritten && loss.Path.Known() && len(targets) < maxPassedOn {
			target, _ := r.scope.resolve(loss.Path.Text)
			targets = including(targets, target)
		}
	}
	for _, source := range r.read[:min(len(r.read), maxPassedOn)] {
		for _, target := range targets {
			if isMarked(source) {
				copies = append(copies, marks.Copy{From: source, To: target})
			}
		}
	}
	return copies
}
