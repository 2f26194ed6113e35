//go:build unix

package dockerlane

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

// Podman serves Docker's API, with the differences in this file.

func (i daemonInfo) isPodman() bool { return i.BuildahVersion != "" }

// stableID is needed because Podman makes up a new ID for each answer.
func (i daemonInfo) stableID() string {
	if i.isPodman() {
		return i.Name + " " + i.DockerRootDir
	}
	return i.ID
}

// podmanLimit is what Podman asks for, in open files and in processes, once any other limit is given.
const podmanLimit = 1 << 20

// ownLimit gives a container our own hard limit, since Podman's fails where it may not raise one.
func ownLimit(name string, resource int) []string {
	limit := unix.Rlimit{Max: podmanLimit}
	unix.Getrlimit(resource, &limit)
	return []string{"--ulimit", fmt.Sprintf("%s=%d", name, min(limit.Max, podmanLimit))}
}

// checkMounts refuses what Podman would read as further options. It joins a mount's fields again, without quotes.
func (c *conn) checkMounts(mounts []sandbox.Mount) error {
	for _, mount := range mounts {
		if c.info.isPodman() && strings.ContainsAny(mount.Source+mount.Target, ",\"\n") {
			return sandbox.Missing(fault.Ours("add %s --backend local", c.target.Name+"-local"),
				"Podman can't mount %q at %q, because of a comma, a quote or a line break in the path",
				fault.Tilde(mount.Source), mount.Target)
		}
	}
	return nil
}
