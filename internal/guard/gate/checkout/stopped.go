package checkout

import (
	"os"
	"slices"
	"strings"
	"time"
)

// This file looks at a merge, a rebase, a cherry-pick, a revert or an am that has stopped halfway.

// writingTime is how long git may go on writing files after it has noted the step that it is at.
const writingTime = time.Second

// A Stop is an operation that waits for a person.
type Stop struct {
	checkout *Checkout
	// writtenBy is when git had written its files. It is zero where AUTO_MERGE holds what they were.
	writtenBy time.Time
}

// Stopped returns nil if git knows of no operation that waits.
func (c *Checkout) Stopped() *Stop {
	out, err := c.git(c.Top, "rev-parse", "--absolute-git-dir").Output()
	if err != nil {
		return nil
	}
	for _, sign := range []string{"rebase-apply/next", "MERGE_MSG", "MERGE_HEAD", "rebase-merge/done", "sequencer"} {
		info, err := os.Stat(strings.TrimSuffix(string(out), "\n") + "/" + sign)
		if err != nil {
			continue
		}
		stop := &Stop{checkout: c}
		// Am and the older strategies write no AUTO_MERGE, and may find a stale one.
		if _, err := c.folder("AUTO_MERGE", c.Top); err != nil || sign == "rebase-apply/next" {
			stop.writtenBy = info.ModTime().Add(writingTime)
		}
		return stop
	}
	return nil
}

// Repeats reports whether a file is as the operation left it, conflict markers and all, or as one side has it.
func (s *Stop) Repeats(name string) bool {
	if info, err := os.Lstat(name); err == nil && info.ModTime().Before(s.writtenBy) {
		return true
	}
	sides := []string{"AUTO_MERGE", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD"}
	return slices.ContainsFunc(sides, func(revision string) bool { return s.checkout.holds(revision, name) })
}
