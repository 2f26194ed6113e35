// Package released holds the probes of earlier releases, which authorize lines on servers still name.
package released

import (
	"crypto/sha256"
	"embed"
	"fmt"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/probes"
)

// newestRelease counts the folders of scripts. Each holds one release's probes as `probe show` printed
// them, but for those that the next release left as they were, and those that never run again: a sandbox's,
// and deploy and releases, which could delete an app's data.
// Servers still hold their hashes, so no byte may ever change.
const newestRelease = 2

//go:embed scripts
var releasedSources embed.FS

// Before returns the released scripts of a probe that differ from today's, newest first.
// They take today's input, unless the probe's Examiner has a ReleasedInput.
func Before(p probes.Probe) []evidence.Script {
	var scripts []evidence.Script
	for release := newestRelease; release > 0; release-- {
		text, err := releasedSources.ReadFile(fmt.Sprintf("scripts/%d/%s.txt", release, p.ID()))
		if err != nil {
			continue // That release has no script of its own that may run.
		}
		hash := fmt.Sprintf("%x", sha256.Sum256(text))
		if hash != p.SHA256() {
			scripts = append(scripts, evidence.Script{Text: string(text), SHA256: hash, Release: release})
		}
	}
	return scripts
}
