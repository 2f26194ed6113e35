package probes

import (
	"crypto/sha256"
	"embed"
	"fmt"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
)

// newestRelease counts the folders of scripts/released. Each holds one release's probes as
// `probe show` printed them. Servers still hold their hashes, so no byte may ever change.
const newestRelease = 2

//go:embed scripts/released
var releasedSources embed.FS

// earlier returns the released scripts of a probe that differ from today's, newest first.
// They all take today's input. A change to the input must keep that true.
func (p Probe) earlier() []evidence.Script {
	var scripts []evidence.Script
	seen := map[string]bool{p.SHA256(): true}
	for release := newestRelease; release > 0; release-- {
		text, err := releasedSources.ReadFile(fmt.Sprintf("scripts/released/%d/%s.txt", release, p.ID()))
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
