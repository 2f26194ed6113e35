package locallane

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// forbidden calls fail with EPERM.
var forbidden = []uint32{
	// They would let a command take over the supervisor, or leave its cores.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV,
	unix.SYS_PIDFD_GETFD, unix.SYS_SCHED_SETAFFINITY,
	// Namespaces and mounts.
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2,
	unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE,
	unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
	unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
	// No namespace hides the caller's kernel keyring, or the kernel's log.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
	// Large parts of the kernel that ordinary work has no use for.
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	unix.SYS_KEXEC_LOAD, unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE,
	unix.SYS_DELETE_MODULE, unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_QUOTACTL,
}

// absent calls fail with ENOSYS, on which programs fall back to an older way.
var absent = []uint32{
	// A filter can't see what these are asked to do.
	unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	// These hold memory that belongs to no process, and so could not be watched.
	unix.SYS_MEMFD_CREATE, sysMemfdSecret, unix.SYS_SHMGET, unix.SYS_MSGGET,
}

const (
	sysMemfdSecret = 447
	x32Calls       = 0x40000000
	newNamespaces  = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

	// Offsets in seccomp_data. Those of the arguments are of their low halves,
	// which is all that the kernel reads of them.
	atNumber, atArch, atArgument0, atArgument1 = 0, 4, 16, 24

	allow = unix.SECCOMP_RET_ALLOW
	eperm = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	nosys = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

type program = []unix.SockFilter

// seccompFilter assembles the filter for bubblewrap's --seccomp. It is not left
// to go-seccomp-bpf, whose filters give the calls of a foreign ABI the default
// action: a 32-bit call would pass any list of refusals.
func seccompFilter() ([]byte, error) {
	var arch uint32
	switch runtime.GOARCH {
	case "amd64":
		arch = unix.AUDIT_ARCH_X86_64
	case "arm64":
		arch = unix.AUDIT_ARCH_AARCH64
	default:
		return nil, fmt.Errorf(
			"the local backend, which is optional, has a seccomp filter for amd64 and arm64, and none for %s",
			runtime.GOARCH)
	}
	native := slices.Concat(
		load(atNumber),
		when(unix.BPF_JGE, x32Calls, answer(nosys)),
		answerEach(forbidden, eperm),
		answerEach(absent, nosys),
		when(unix.BPF_JEQ, unix.SYS_CLONE, load(atArgument0),
			when(unix.BPF_JSET, newNamespaces, answer(eperm)), answer(allow)),
		// These two type into a terminal.
		when(unix.BPF_JEQ, unix.SYS_IOCTL, load(atArgument1),
			answerEach([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, eperm), answer(allow)),
		// A network namespace does not confine every family: vsock reaches a hypervisor.
		when(unix.BPF_JEQ, unix.SYS_SOCKET, load(atArgument0),
			answerEach([]uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}, allow), answer(eperm)),
		answer(allow))
	whole := slices.Concat(load(atArch), when(unix.BPF_JEQ, arch, native), answer(unix.SECCOMP_RET_KILL_PROCESS))
	return binary.Append(nil, binary.NativeEndian, whole)
}

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func answer(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

// when runs the body if the loaded word passes the test. Every path through the
// body must end in an answer, within 255 instructions.
func when(test uint16, value uint32, body ...program) program {
	joined := slices.Concat(body...)
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(joined))}}, joined...)
}

func answerEach(values []uint32, action uint32) (p program) {
	for _, value := range values {
		p = append(p, when(unix.BPF_JEQ, value, answer(action))...)
	}
	return p
}
