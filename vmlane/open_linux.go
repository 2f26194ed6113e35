package vmlane

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// leastMemory is what Debian's kernel needs to unpack itself, and a little more.
const leastMemory = 128 << 20

// A conn has no guest between calls: each one ends with the call that made it.
type conn struct {
	sandbox.Processes
	lane   *vmLane
	target targets.Target
	limits limits.Limits

	// unfit says why no guest can start. Cleanup works all the same.
	unfit             error
	launcher          launcher
	bwrap, monitor    string
	kernel            kernel
	initramfs, rootfs string
	kvmGroups         []uint32 // what root's monitor needs, to open the device as nobody
	// left is set if a monitor was not seen to end.
	left error
}

func (l *vmLane) Open(ctx context.Context, spec lane.Spec) (lane.Conn, error) {
	if ctx.Err() != nil {
		return nil, sandbox.Interruption(ctx, spec.Target.Name, "looking for the monitor")
	}
	owner, err := l.env.Owner()
	if err != nil {
		return nil, fault.From(err)
	}
	monitor := cmp.Or(spec.Target.Monitor, "qemu")
	c := &conn{lane: l, target: spec.Target, limits: limits.For(spec.Target), launcher: launchers[monitor]}
	c.Label = sandbox.Label{Owner: owner, Target: spec.Target.Name, RunID: spec.RunID}
	for _, step := range []func() error{c.checkSize, c.findPrograms, c.checkKVM, c.findRootFS, c.prepareGuest} {
		if c.unfit = step(); c.unfit != nil {
			break
		}
	}
	return c, nil
}

func (c *conn) emulates() bool { return c.target.Accelerator == "emulate" }

func (c *conn) checkSize() error {
	name, cores := c.target.Name, c.limits.CPU
	switch {
	case runtime.GOARCH != "amd64":
		return sandbox.Missing(fault.Ours("set %s backend=local", name), "the vm backend needs Linux on amd64")
	case cores != math.Trunc(cores) || cores > 32:
		return fault.New(report.ConfigInvalid, fault.Ours("set %s cpu=1", name),
			"cpu is %v, but a guest has from 1 to 32 whole cores", cores)
	case c.limits.Memory < leastMemory:
		return fault.New(report.ConfigInvalid, fault.Ours("set %s memory=256MiB", name),
			"memory is %v, but a guest needs 128 MiB to boot", c.limits.Memory)
	}
	return nil
}

func (c *conn) findPrograms() (err error) {
	if c.bwrap, err = exec.LookPath("bwrap"); err != nil {
		return sandbox.Missing(fault.OnClient("sudo apt-get install bubblewrap"),
			"bubblewrap (bwrap) is not installed, and a monitor runs only inside it")
	}
	if c.monitor, err = exec.LookPath(c.launcher.program); err == nil {
		c.monitor, err = filepath.EvalSymlinks(c.monitor)
	}
	if err != nil {
		return sandbox.Missing(c.launcher.install(c.target.Name),
			"%s is not installed, or not on PATH", c.launcher.program)
	}
	return nil
}

// checkKVM does not open the device. Only a boot shows that it works.
func (c *conn) checkKVM() error {
	if c.emulates() {
		return nil
	}
	device := c.lane.kvmDevice
	info, err := os.Stat(device)
	if errors.Is(err, fs.ErrNotExist) {
		return sandbox.Missing(fault.Ours("add %s --backend local", c.target.Name+"-local"),
			"this machine has no KVM device (%s): "+
				"virtualisation is off, or this is a guest or a container without it. "+
				"There is no fallback; accelerator = emulate works, but is no security boundary", device)
	}
	if err != nil || unix.Access(device, unix.R_OK|unix.W_OK) != nil {
		return sandbox.Missing(fault.OnClient(`sudo usermod -aG kvm "$USER"`),
			"this account has no right to use %s; join its group, and log in again", device)
	}
	if os.Geteuid() == 0 && info.Mode()&0o060 != 0o060 {
		return sandbox.Missing(fault.OnClient("chgrp kvm %[1]s && chmod g+rw %[1]s", device),
			"root's monitor runs as nobody, in the group of %s, and its mode %04o keeps that group out",
			device, info.Mode().Perm())
	}
	c.kvmGroups = []uint32{info.Sys().(*syscall.Stat_t).Gid}
	return nil
}

func (c *conn) findRootFS() (err error) {
	if c.target.RootFS == "" {
		return nil
	}
	c.rootfs, err = c.findFile("rootfs", c.target.RootFS)
	return err
}

// findFile returns the path of a file that the monitor can read.
func (c *conn) findFile(key, given string) (string, error) {
	path, err := textfile.ExpandHome(given)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(path)
	}
	switch {
	case err != nil || !info.Mode().IsRegular():
		return "", fault.New(report.ConfigInvalid, fault.Ours("set %s %s", c.target.Name, key+"="),
			"the %s %s is missing, or is not a plain file", key, given)
	case unix.Access(path, unix.R_OK) != nil, os.Geteuid() == 0 && info.Mode()&0o004 == 0:
		return "", sandbox.Missing(fault.OnClient("sudo chmod a+r %s", given),
			"the monitor runs as a plain user, who may not read the %s %s", key, given)
	}
	return path, nil
}

func (c *conn) prepareGuest() error {
	given := cmp.Or(c.target.Kernel, newestKernel("/boot"))
	if given == "" {
		return sandbox.Missing(fault.OnClient("sudo apt-get install linux-image-cloud-amd64"),
			"there is no kernel under /boot, and the target names none")
	}
	path, err := c.findFile("kernel", given)
	if err != nil {
		return err
	}
	if c.kernel, err = readKernel(path); err != nil {
		return fault.New(report.ConfigInvalid, fault.Ours("set %s kernel=", c.target.Name),
			"the kernel %s can't be used: %v", given, err)
	}
	busybox, err := findStaticBusyBox()
	if err != nil {
		return err
	}
	cache, err := c.lane.env.CacheDir("vm")
	if err == nil {
		parts := guestParts{agent: c.lane.agent, busybox: busybox, modules: c.kernel.modules(c.drivers())}
		c.initramfs, err = cachedInitramfs(cache, parts)
	}
	if err != nil {
		return fault.From(err)
	}
	return nil
}

func (c *conn) drivers() []string {
	drivers := append([]string{"virtio_mmio"}, c.launcher.drivers...)
	if c.rootfs != "" {
		drivers = append(drivers, "virtio_blk", "crc32c_generic", "ext4")
	}
	return drivers
}

func findStaticBusyBox() (string, error) {
	install := fault.OnClient("sudo apt-get install busybox-static")
	path, err := exec.LookPath("busybox")
	if err != nil {
		return "", sandbox.Missing(install, "BusyBox is not installed, and the guest is made of it")
	}
	program, err := elf.Open(path)
	if err == nil {
		defer program.Close()
	}
	if err != nil || slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", sandbox.Missing(install, "%s is not a static program, and the guest has no libraries", path)
	}
	return path, nil
}

// Identity changes with the machine, the monitor or any part of the guest.
func (c *conn) Identity() report.Identity {
	machine, _ := os.Hostname()
	parts := []string{machine, fmt.Sprint(os.Geteuid()), c.initramfs}
	for _, path := range []string{c.monitor, c.kernel.path, c.rootfs} {
		if info, err := os.Stat(path); err == nil {
			parts = append(parts, fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()))
		}
	}
	return report.Identity{Instance: state.Digest(parts)[:16]}
}

func (c *conn) Checks() []report.Check {
	if failure := fault.From(c.unfit); failure != nil {
		return []report.Check{{
			ID: "backend", Status: report.Fail, Source: report.Client, Summary: failure.Message, Next: &failure.Next,
		}}
	}
	found := fault.Passed("backend",
		"%s boots Linux %s with %s, as uid %d",
		c.launcher.program, c.kernel.release, cmp.Or(c.target.RootFS, "BusyBox"), sandbox.HostUID())
	if c.emulates() {
		return []report.Check{found, fault.Warned("accelerator", fault.Ours("set %s accelerator=kvm", c.target.Name),
			"the guest is emulated, and emulation is not a security boundary; only bubblewrap around the monitor is")}
	}
	return []report.Check{found, fault.Passed("accelerator", "KVM")}
}

func (c *conn) Close(context.Context) error { return c.left }
