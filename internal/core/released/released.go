// Package released holds the probes of earlier releases, which authorize lines on servers still name.
package released

import (
	"crypto/sha256"
	"embed"
	"fmt"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/probes"
)

// newestRelease counts the folders of scripts. Each holds one release's probes as
// `probe show` printed them. Servers still hold their hashes, so no byte may ever change.
const newestRelease = 2

//go:embed scripts
var releasedSources embed.FS

// Before returns the released scripts of a probe that differ from today's, newest first.
// They take today's input, unless the probe's Examiner has a ReleasedInput.
func Before(p probes.Probe) []evidence.Script {
	var scripts []evidence.Script
	seen := map[string]bool{p.SHA256(): true}
	for release := newestRelease; release > 0; release-- {
		text, err := releasedSources.ReadFile(fmt.Sprintf("scripts/%d/%s.txt", release, p.ID()))
		if err != nil {
			continue // That release did not have the probe.
		}
		hash := fmt.Sprintf("%x", sha256.Sum256(text))
		if !seen[hash] {
			seen[hash] = true
			scripts = append(scripts, evidence.Script{Text: string(text), SHA256: hash, Release: release})
		}
	}
	return scripts
}
