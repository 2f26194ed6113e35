//go:build unix

package dockerlane

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/sandbox"
)

const ownerLabel, targetLabel, runLabel = "spark-remote.owner", "spark-remote.target", "spark-remote.run"

// arguments is the whole boundary. Without a log driver, output takes no disk.
// There is no --rm, which would take the daemon's record of the end with it.
func (c *conn) arguments(job *sandbox.Job) []string {
	caps := job.Limits
	args := strings.Fields(`run --interactive --sig-proxy=false --pull never --log-driver none
			--no-healthcheck --init=false
		--network none --ipc private --cgroupns private --hostname sandbox --read-only
		--cap-drop ALL --security-opt no-new-privileges --oom-score-adj 1000 --ulimit core=0`)
	args = append(args, "--name", c.name(), "--runtime", c.target.Runtime, "--user", c.user(), "--workdir", job.Dir,
		"--label", ownerLabel+"="+c.label.Owner,
		"--label", targetLabel+"="+c.label.Target,
		"--label", runLabel+"="+c.label.RunID,
		"--memory", fmt.Sprintf("%d", caps.Memory), "--memory-swap", fmt.Sprintf("%d", caps.Memory),
		"--cpus", fmt.Sprintf("%.3f", min(caps.CPU, float64(c.info.NCPU))),
		"--tmpfs", fmt.Sprintf("/tmp:exec,mode=1777,size=%d,%s", caps.Scratch, c.scratchOwner()),
		"--shm-size", strconv.Itoa(sandbox.SharedMemory),
		"--ulimit", fmt.Sprintf("fsize=%d", job.MaxFileSize()))
	if tasks := caps.HardProcesses(); c.target.Runtime == gVisor {
		// The control group counts gVisor's own threads, and gVisor dies without a
		// word when one is refused. So it gets room, and counts the command's itself.
		args = append(args, "--ulimit", fmt.Sprintf("nproc=%d", tasks), "--pids-limit", strconv.Itoa(16*tasks+512))
	} else {
		args = append(args, "--pids-limit", strconv.Itoa(tasks))
	}
	if c.info.isPodman() {
		args = append(args, ownLimit("nofile", unix.RLIMIT_NOFILE)...)
		if c.target.Runtime != gVisor {
			args = append(args, ownLimit("nproc", unix.RLIMIT_NPROC)...)
		}
	}
	for _, variable := range job.Env {
		args = append(args, "--env", variable)
	}
	for _, mount := range job.Mounts {
		args = append(args, c.mountArguments(mount)...)
	}
	// Docker Desktop's default is no filter. Elsewhere the daemon's own profile may be stricter than the built-in one.
	if settings, _ := c.info.security("seccomp"); slices.Contains(settings, "profile=unconfined") {
		args = append(args, "--security-opt", "seccomp=builtin")
	}
	// The image goes by its id, so that it is the one that was examined.
	supervisor := job.SupervisorArgv("")
	return append(append(args, "--entrypoint", supervisor[0], c.image.ID), supervisor[1:]...)
}

// mountArguments has SELinux label our own folders, and never the user's. Only --volume can ask for that.
func (c *conn) mountArguments(mount sandbox.Mount) []string {
	_, hasSELinux := c.info.security("selinux")
	if !hasSELinux || !mount.Ours || strings.Contains(mount.Source+mount.Target, ":") {
		return []string{"--mount", mountOption(mount)}
	}
	access := "ro"
	if mount.Writable {
		access = "rw"
	}
	return []string{"--volume", mount.Source + ":" + mount.Target + ":" + access + ",Z"}
}

// mountOption is one CSV record, so that a comma in a path adds no option.
func mountOption(mount sandbox.Mount) string {
	var record strings.Builder
	readOnly := fmt.Sprintf("readonly=%t", !mount.Writable)
	fields := []string{"type=bind", "source=" + mount.Source, "target=" + mount.Target, readOnly}
	csv.NewWriter(&record).WriteAll([][]string{fields})
	return strings.TrimSuffix(record.String(), "\n")
}

// scratchOwner gives /tmp to the command's account, because runc gives it the mode of the image's own, such as 0755.
func (c *conn) scratchOwner() string {
	if c.info.isPodman() {
		return "U"
	}
	uid, gid, _ := strings.Cut(c.user(), ":")
	return "uid=" + uid + ",gid=" + gid
}

func (c *conn) name() string { return "spark-remote-" + c.label.RunID }

// user is the account that owns the folders which the command may write.
func (c *conn) user() string {
	uid, gid := os.Geteuid(), os.Getegid()
	switch {
	case uid == 0:
		uid, gid = sandbox.Nobody, sandbox.Nobody
	case c.info.rootless():
		uid, gid = 0, 0 // the caller's own, outside
	}
	return fmt.Sprintf("%d:%d", uid, gid)
}
