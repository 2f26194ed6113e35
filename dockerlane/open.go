//go:build unix

package dockerlane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const gVisor = "runsc"

// A conn has no container between calls: each one ends with the call that made it.
type conn struct {
	target targets.Target // with its image and runtime filled in
	label  sandbox.Label
	daemon daemon
	info   daemonInfo
	image  imageInfo
	// created is set from before a container may exist until it is seen to be gone.
	created bool
}

type daemonInfo struct {
	ID, ServerVersion, OSType string
	Name, DockerRootDir       string
	BuildahVersion            string // only Podman has it
	NCPU                      int
	SecurityOptions           []string
	Runtimes                  map[string]struct{ RuntimeArgs []string }

	MemoryLimit, SwapLimit, CPUCfsQuota, PidsLimit bool
}

type imageInfo struct {
	ID     string
	Config struct{ Volumes map[string]struct{} }
}

// security finds an entry such as "name=seccomp,profile=builtin".
func (i daemonInfo) security(name string) (settings []string, on bool) {
	for _, option := range i.SecurityOptions {
		if settings = strings.Split(option, ","); settings[0] == "name="+name {
			return settings, true
		}
	}
	return nil, false
}

func (i daemonInfo) rootless() bool {
	_, on := i.security("rootless")
	return on
}

func (l dockerLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	c := &conn{target: spec.Target, label: sandbox.Label{Target: spec.Target.Name, RunID: spec.RunID}}
	c.target.Image, c.target.Runtime = cmp.Or(c.target.Image, limits.DefaultImage), cmp.Or(c.target.Runtime, "runc")
	err := c.connect(ctx)
	if ctx.Err() != nil {
		return nil, sandbox.Interruption(ctx, c.target.Name, "asking Docker about itself")
	} else if err != nil {
		return nil, err
	}
	if c.label.Owner, err = l.env.Owner(); err != nil {
		return nil, fault.From(err)
	}
	return c, nil
}

func (c *conn) connect(ctx context.Context) (err error) {
	if c.daemon.client, err = exec.LookPath("docker"); err != nil {
		return sandbox.Missing(fault.OnClient("sudo apt-get install docker.io"),
			"Docker is not installed. It is optional: only the docker backend needs it, and runs nothing without it")
	}
	if c.daemon.socket, err = findSocket(ctx, c.daemon.client); err != nil {
		return err
	}
	if c.info, err = ask[daemonInfo](ctx, c.daemon, "/info"); err != nil {
		return c.unreachable(err)
	}
	// A missing image is for Checks and Run to report, so that cleanup works without it.
	c.image, err = ask[imageInfo](ctx, c.daemon, "/images/"+c.target.Image+"/json")
	if err != nil && !errors.Is(err, errNotFound) {
		return sandbox.Missing(fault.OnClient("docker image inspect %s", c.target.Image),
			"Docker can't look up the image %s: %v", c.target.Image, err)
	}
	return nil
}

func (c *conn) unreachable(err error) *report.Error {
	socket := fault.Tilde(c.daemon.socket)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return sandbox.Missing(fault.Ours("add %s --backend local", c.target.Name+"-local"),
			"this account may not use Docker's socket, %s. "+
				"Joining the docker group would make it as good as root; the local backend needs no such right", socket)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return fault.New(report.BackendUnavailable, startCommand(c.daemon.socket),
			"no Docker daemon listens at %s. "+
				"It is optional: only the docker backend needs it, and runs nothing without it", socket)
	}
	return fault.New(report.BackendUnavailable, fault.OnClient("docker info"),
		"the Docker daemon at %s failed: %v", socket, err)
}

// startCommand goes by where each kind of daemon puts its socket.
func startCommand(socket string) report.Next {
	isUsers := strings.HasPrefix(socket, "/run/user/")
	switch {
	case strings.Contains(socket, "/.docker/desktop/"), strings.Contains(socket, "/.docker/run/"):
		return fault.OnClient("docker desktop start")
	case strings.Contains(socket, "/.colima/"):
		return fault.OnClient("colima start")
	case strings.Contains(socket, "podman") && isUsers:
		return fault.OnClient("systemctl --user start podman.socket")
	case strings.Contains(socket, "podman"):
		return fault.OnClient("sudo systemctl start podman.socket")
	case isUsers:
		return fault.OnClient("systemctl --user start docker")
	}
	return fault.OnClient("sudo systemctl start docker")
}

// unfit says why this daemon or image can't keep the lane's promises. Docker
// itself would only warn, and start the container without them.
func (c *conn) unfit() *report.Error {
	name, info := c.target.Name, fault.OnClient("docker info")
	_, filters := c.info.security("seccomp")
	_, remaps := c.info.security("userns")
	_, hasRuntime := c.info.Runtimes[c.target.Runtime]
	switch {
	case c.info.OSType != "linux":
		return sandbox.Missing(info, "this Docker daemon does not run Linux containers")
	case !filters:
		return sandbox.Missing(info, "this Docker daemon has seccomp off, and nothing runs without it")
	case !c.info.MemoryLimit || !c.info.CPUCfsQuota || !c.info.PidsLimit:
		return sandbox.Missing(info,
			"this Docker daemon can't cap all of memory, CPU and processes; it needs those three cgroup controllers")
	case remaps:
		return sandbox.Missing(info,
			"this Docker daemon has userns-remap on, under which a container can't write to a workspace")
	case c.info.rootless() && c.target.Manifest.Privilege != capability.PrivilegeRootlessContainer:
		return sandbox.Missing(fault.Ours("set %s manifest.privilege=rootless-container", name),
			"under rootless Docker, your account is uid 0 inside, but the manifest says privilege = %s",
			c.target.Manifest.Privilege)
	case !hasRuntime && c.target.Runtime == gVisor:
		return sandbox.Missing(fault.OnClient(
			"sudo apt-get install runsc && sudo runsc install -- --host-uds=open && sudo systemctl restart docker"),
			"Docker has no runtime called runsc. "+
				"gVisor is optional, but this target asks for it, and runs nothing without it")
	case !hasRuntime:
		return sandbox.Missing(info, "Docker has no runtime called %s", c.target.Runtime)
	case c.image.ID == "":
		return sandbox.Missing(fault.OnClient("docker pull %s", c.target.Image),
			"the image %s is not on this machine, and spark-remote never pulls one", c.target.Image)
	case len(c.image.Config.Volumes) > 0:
		return sandbox.Missing(fault.Ours("set %s %s", name, "image="+limits.DefaultImage),
			"the image %s declares a VOLUME (%s), which would be writable disk without a cap",
			c.target.Image, strings.Join(slices.Sorted(maps.Keys(c.image.Config.Volumes)), ", "))
	}
	return nil
}

// Identity changes with the daemon or the image's content, so that a doctor from
// before such a change does not count.
func (c *conn) Identity() report.Identity {
	parts := []string{c.info.stableID(), c.info.ServerVersion, c.image.ID, c.user()}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return report.Identity{Instance: fmt.Sprintf("%x", sum[:8])}
}

func (c *conn) Checks() []report.Check {
	if err := c.unfit(); err != nil {
		return []report.Check{{
			ID: "backend", Status: report.Fail, Source: report.Client, Summary: err.Message, Next: &err.Next,
		}}
	}
	product := "Docker"
	if c.info.isPodman() {
		product = "Podman"
	}
	found := fmt.Sprintf("%s %s with %s, image %s (%.12s)",
		product, c.info.ServerVersion, c.target.Runtime, c.target.Image, strings.TrimPrefix(c.image.ID, "sha256:"))
	if !c.info.SwapLimit {
		return []report.Check{fault.Warned("backend", fault.OnClient("swapon --show"),
			"%s; it can't count swap toward the cap on memory", found)}
	}
	return []report.Check{fault.Passed("backend", "%s", found)}
}
