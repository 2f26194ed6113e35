//go:build linux

package sandbox

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
)

// pause is where a script waits for a pausedRun to be resumed.
const pause = "\n: >paused; while [ -e paused ]; do sleep 0.02; done\n"

// anyCommandLineHas looks at every process that this account can see.
func anyCommandLineHas(text string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(paths, func(path string) bool {
		words, _ := os.ReadFile(path)
		return bytes.Contains(words, []byte(text))
	})
}
