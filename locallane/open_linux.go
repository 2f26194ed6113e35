package locallane

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A conn has no sandbox between calls: each one ends with the call that made it.
type conn struct {
	target targets.Target
	sandbox.Processes
	bwrap   string
	version string
	filter  []byte
	// first is process 1 of the sandbox, until that is seen to have ended.
	first *os.Process
}

func (l localLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	label := sandbox.Label{Target: spec.Target.Name, RunID: spec.RunID}
	c := &conn{target: spec.Target, Processes: sandbox.Processes{Label: label}}
	if cores := limits.For(c.target).CPU; cores != math.Trunc(cores) {
		whole := fmt.Sprintf("cpu=%v", math.Ceil(cores))
		return nil, fault.New(report.PolicyDenied, fault.Ours("set %s %s", c.target.Name, whole),
			"cpu is %v, but the local backend can only enforce whole cores; "+
				"the docker backend can enforce a part of one", cores)
	}
	err := c.findBubblewrap(ctx)
	if err != nil {
		return nil, err
	}
	if c.filter, err = seccompFilter(); err != nil {
		return nil, sandbox.Missing(fault.Ours("set %s backend=docker", c.target.Name), "%v", err)
	}
	if c.Label.Owner, err = l.env.Owner(); err != nil {
		return nil, fault.From(err)
	}
	return c, nil
}

func (c *conn) findBubblewrap(ctx context.Context) (err error) {
	install := fault.OnClient("sudo apt-get install bubblewrap")
	if c.bwrap, err = exec.LookPath("bwrap"); err != nil {
		return sandbox.Missing(install,
			"bubblewrap (bwrap) is not installed. "+
				"It is optional: only the local backend needs it, and runs nothing without it")
	}
	ask := exec.CommandContext(ctx, c.bwrap, "--version")
	ask.Env, ask.WaitDelay = []string{}, time.Second
	answer, err := ask.Output()
	if ctx.Err() != nil {
		return sandbox.Interruption(ctx, c.target.Name, "asking bubblewrap for its version")
	}
	c.version = strings.TrimPrefix(strings.TrimSpace(string(answer)), "bubblewrap ")
	var major, minor int
	if _, scanErr := fmt.Sscanf(c.version, "%d.%d", &major, &minor); err != nil || scanErr != nil {
		return sandbox.Missing(fault.OnClient("%s --version", c.bwrap),
			"%s does not answer as bubblewrap does", c.bwrap)
	}
	if slices.Compare([]int{major, minor}, []int{0, 8}) < 0 {
		return sandbox.Missing(install,
			"bubblewrap %d.%d can't cap /tmp or forbid nested namespaces. "+
				"The local backend, which is optional, needs 0.8 or later", major, minor)
	}
	return nil
}

// Identity changes with the machine, the account or bubblewrap, so that a doctor
// from before such a change does not count.
func (c *conn) Identity() report.Identity {
	machine, _ := os.Hostname()
	parts := []string{machine, strconv.Itoa(os.Geteuid()), c.bwrap, c.version}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return report.Identity{Instance: fmt.Sprintf("%x", sum[:8])}
}

func (c *conn) Checks() []report.Check {
	return []report.Check{{ID: "backend", Status: report.Pass, Source: report.Client,
		Summary: fmt.Sprintf("bubblewrap %s, started as uid %d", c.version, sandbox.HostUID())}}
}

func (c *conn) Close(ctx context.Context) error {
	if c.first == nil {
		return nil
	}
	c.first.Kill()
	if err := c.AwaitEnd(ctx, c.first); err != nil {
		return err
	}
	c.first.Release()
	c.first = nil
	return nil
}
