//go:build unix

package dockerlane

import (
	"os"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/sandbox"
)

// withSubmounts mounts each file system that lies below a read-only mount again, read-only.
// Docker before 25, or on a kernel before 5.12, would leave it writable.
func withSubmounts(given []sandbox.Mount) []sandbox.Mount {
	all := slices.Clone(given)
	for _, point := range mountPoints() {
		for _, mount := range given {
			inside, isBelow := mount.Shows(point)
			if !isBelow || mount.Writable {
				continue
			}
			_, err := os.Lstat(point) // A later mount may have hidden it.
			isTaken := slices.ContainsFunc(all, func(other sandbox.Mount) bool { return other.Target == inside })
			if !isTaken && !os.IsNotExist(err) {
				all = append(all, sandbox.Mount{Source: point, Target: inside})
			}
		}
	}
	return all
}

// mountPoints is empty outside Linux, where Docker's machine sees a shared folder as one file system.
func mountPoints() (points []string) {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	// The table spells these four in octal.
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			points = append(points, unescape.Replace(fields[4]))
		}
	}
	return points
}
