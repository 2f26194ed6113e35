package locallane

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/sandbox"
)

// keepToCores binds this thread to so many of its cores. They are drawn by lot,
// so that sandboxes side by side don't all share the first few.
func keepToCores(count int) error {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return err
	}
	var cores []int
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	for _, i := range rand.Perm(len(cores))[min(count, len(cores)):] {
		set.Clear(cores[i])
	}
	return unix.SchedSetaffinity(0, &set)
}

// stage is for root, whose private folders an unprivileged bubblewrap can't
// reach by their paths. It mounts each one under /run, in a mount namespace of
// this thread alone, and so opens nothing to other users of the machine.
func stage(mounts []sandbox.Mount) ([]sandbox.Mount, error) {
	if len(mounts) == 0 {
		return nil, nil
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return nil, os.NewSyscallError("unshare", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, os.NewSyscallError("mount", err)
	}
	// A source may itself be under /run, so all are opened first.
	var sources []*os.File
	for _, mount := range mounts {
		source, err := os.OpenFile(mount.Source, unix.O_PATH, 0)
		if err != nil {
			return nil, err
		}
		defer source.Close()
		sources = append(sources, source)
	}
	if err := unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=0755,size=64k"); err != nil {
		return nil, os.NewSyscallError("mount", err)
	}
	staged := slices.Clone(mounts)
	for i, source := range sources {
		staged[i].Source = fmt.Sprintf("/run/%d", i)
		if err := bind(source, staged[i].Source); err != nil {
			return nil, err
		}
	}
	return staged, nil
}

func bind(source *os.File, path string) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.Mkdir(path, 0o700)
	} else {
		err = os.WriteFile(path, nil, 0o600)
	}
	if err != nil {
		return err
	}
	opened := fmt.Sprintf("/proc/thread-self/fd/%d", source.Fd())
	return os.NewSyscallError("mount", unix.Mount(opened, path, "", unix.MS_BIND|unix.MS_REC, ""))
}
