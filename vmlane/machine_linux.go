package vmlane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// maxConsole is far above what a boot and a panic print together.
	maxConsole  = 256 << 10
	stopTime    = 10 * time.Second
	guestPrefix = "spark-remote guest: "
)

var errFlood = errors.New("the guest flooded its console")

// A machine is one running monitor.
type machine struct {
	*launch
	command *exec.Cmd
	console *console
	exited  chan struct{}
}

// start calls halt if the guest floods its console. The guest ends itself after its lifetime.
func (c *conn) start(lifetime time.Duration, halt func(error)) (*machine, error) {
	l, err := c.newLaunch(lifetime)
	if err != nil {
		l.close()
		return nil, err
	}
	m := &machine{launch: l, console: &console{flooded: halt}, exited: make(chan struct{})}
	m.command = exec.Command(c.bwrap, c.sandboxArguments(l)...)
	m.command.Env, m.command.Dir, m.command.ExtraFiles = []string{}, "/", l.files
	m.command.Stdout, m.command.Stderr, m.command.WaitDelay = m.console, m.console, 2*stopTime
	// In a group of its own, a Ctrl-C reaches us alone, and we end it in order.
	m.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		m.command.SysProcAttr.Credential = &syscall.Credential{
			Uid: sandbox.Nobody, Gid: sandbox.Nobody, Groups: c.kvmGroups,
		}
	}
	started := make(chan error)
	// The parent that bubblewrap dies with is a thread.
	go sandbox.OnOwnThread(func() {
		defer close(m.exited)
		err := m.command.Start()
		if started <- err; err == nil {
			// It returns once nothing holds the console, and so once the monitor is gone too.
			m.command.Wait()
		}
	})
	if err := <-started; err != nil {
		l.close()
		return nil, err
	}
	l.closeFiles()
	return m, nil
}

func (c *conn) newLaunch(lifetime time.Duration) (*launch, error) {
	l := &launch{
		folder: c.folderPrefix() + c.Label.RunID, emulates: c.emulates(),
		cores: int(c.limits.CPU), memoryMiB: int(c.limits.Memory >> 20),
	}
	hasImage := "no"
	if c.rootfs != "" {
		hasImage = "yes"
	}
	l.kernelArgs = fmt.Sprintf(
		"console=ttyS0 quiet panic=-1 cryptomgr.notests spark_seconds=%.0f spark_room=%d spark_image=%s",
		lifetime.Seconds(), c.room(), hasImage)
	var errs [3]error
	l.kernel, errs[0] = l.passPath(c.kernel.path)
	l.initramfs, errs[1] = l.passPath(c.initramfs)
	l.rootfs, errs[2] = l.passPath(c.rootfs)
	if err := cmp.Or(errs[:]...); err != nil {
		return l, err
	}
	return l, c.launcher.prepare(l)
}

// sandboxArguments give the monitor its libraries, its firmware and the KVM device, and nothing else.
func (c *conn) sandboxArguments(l *launch) []string {
	args := strings.Fields(`--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts
			--unshare-cgroup-try --disable-userns
		--uid 65534 --gid 65534 --cap-drop ALL --die-with-parent --new-session
			--ro-bind /usr /usr --proc /proc --dev /dev --clearenv`)
	for _, path := range []string{"/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store"} {
		args = append(args, "--ro-bind-try", path, path)
	}
	args = append(args, "--ro-bind", c.monitor, c.monitor)
	if !l.emulates {
		args = append(args, "--dev-bind", c.lane.kvmDevice, "/dev/kvm")
	}
	monitor := c.Label.Carrying(append([]string{c.monitor}, l.arguments...)...)
	return slices.Concat(args, l.mounts, []string{"--remount-ro", "/", "--"}, monitor)
}

// stop returns nil once the monitor is gone.
func (m *machine) stop(target string) error {
	m.command.Process.Kill()
	m.close()
	select {
	case <-m.exited:
		return nil
	case <-time.After(stopTime):
		return fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", target),
			"the guest's monitor was killed, but has not ended")
	}
}

// A console keeps what the guest's kernel and the monitor print.
type console struct {
	flooded func(error)
	mu      sync.Mutex
	text    []byte
}

func (c *console) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.text) > maxConsole {
		c.flooded(errFlood)
	} else {
		c.text = append(c.text, data...)
	}
	return len(data), nil
}

// cause returns the line that best says why a guest died. It is the guest's word.
func (c *console) cause() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := strings.TrimSpace(string(c.text))
	for _, sign := range []string{guestPrefix, "Kernel panic"} {
		if at := strings.Index(text, sign); at >= 0 {
			line, _, _ := strings.Cut(text[at:], "\n")
			return fmt.Sprintf("%.200s", strings.TrimSpace(strings.TrimPrefix(line, guestPrefix)))
		}
	}
	// Firecracker's last line gives only its exit status.
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "Error:") {
			return fmt.Sprintf("%.200s", strings.TrimSpace(line))
		}
	}
	return fmt.Sprintf("%.200s", cmp.Or(text[strings.LastIndexByte(text, '\n')+1:], "its console is empty"))
}

// trace shows the start of the console to -v.
func (c *console) trace(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for line := range strings.Lines(string(c.text[:min(len(c.text), 1<<10)])) {
		trace.Step(ctx, "the console printed: %s", line)
	}
}
