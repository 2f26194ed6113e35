package locallane

import (
	"encoding/binary"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/sandbox"
)

func assembled(t *testing.T) program {
	t.Helper()
	filter, err := seccompFilter()
	if err != nil {
		t.Skip(err)
	}
	instructions := make(program, len(filter)/8)
	binary.Decode(filter, binary.NativeEndian, instructions)
	return instructions
}

// The filter is put on one thread, outside any namespace. Each call has
// arguments with which it does nothing, whether or not it is let through.
func TestSeccompHoldsAlone(t *testing.T) {
	const none = 1<<31 - 1 // no such process, descriptor or operation
	instructions := assembled(t)
	calls := []struct {
		name            string
		number, a, b, c uintptr
		want            unix.Errno
	}{
		{"ptrace", unix.SYS_PTRACE, unix.PTRACE_PEEKDATA, none, 0, unix.EPERM},
		{"unshare", unix.SYS_UNSHARE, 0, 0, 0, unix.EPERM},
		{"setns", unix.SYS_SETNS, none, 0, 0, unix.EPERM},
		{"keyctl", unix.SYS_KEYCTL, none, 0, 0, unix.EPERM},
		{"sched_setaffinity", unix.SYS_SCHED_SETAFFINITY, none, 0, 0, unix.EPERM},
		{"clone with a namespace", unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS, 0, 0, unix.EPERM},
		{"clone3", unix.SYS_CLONE3, 0, 0, 0, unix.ENOSYS},
		{"TIOCSTI", unix.SYS_IOCTL, none, unix.TIOCSTI, 0, unix.EPERM},
		{"an unknown family", unix.SYS_SOCKET, none, 0, 0, unix.EPERM},
		{"another ioctl", unix.SYS_IOCTL, none, unix.TIOCGWINSZ, 0, unix.EBADF},
		{"a usual family", unix.SYS_SOCKET, unix.AF_UNIX, none, 0, unix.EINVAL},
	}
	sandbox.OnOwnThread(func() {
		var unfiltered []unix.Errno
		for _, call := range calls {
			_, _, errno := unix.RawSyscall(call.number, call.a, call.b, call.c)
			unfiltered = append(unfiltered, errno)
		}
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		filter := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
		if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter))); errno != 0 {
			t.Error(errno)
			return
		}
		changed := 0
		for i, call := range calls {
			if _, _, errno := unix.RawSyscall(call.number, call.a, call.b, call.c); errno != call.want {
				t.Errorf("%s gave %v, want %v", call.name, errno, call.want)
			} else if errno != unfiltered[i] {
				changed++
			}
		}
		// Inside a container, its own filter refuses some of them too.
		if changed == 0 {
			t.Error("the filter changed no answer")
		}
	})
}

// The calls that are not safe to try are put to an interpreter instead.
func TestSeccompAnswersEveryCall(t *testing.T) {
	var code []bpf.Instruction
	for _, i := range assembled(t) {
		code = append(code, bpf.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K}.Disassemble())
	}
	machine, err := bpf.NewVM(code)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(want, arch, number, argument uint32) {
		t.Helper()
		// The interpreter reads words in network order.
		data, _ := binary.Append(nil, binary.BigEndian, []uint32{number, arch, 0, 0, argument, 0, 0, 0})
		if got, err := machine.Run(data); err != nil || uint32(got) != want {
			t.Errorf("call %d(%d) of %#x: %#x, %v; want %#x", number, argument, arch, got, err, want)
		}
	}
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	for _, number := range []uint32{unix.SYS_MOUNT, unix.SYS_FSOPEN, unix.SYS_BPF, unix.SYS_KEXEC_LOAD, unix.SYS_REBOOT, unix.SYS_INIT_MODULE, unix.SYS_USERFAULTFD, unix.SYS_QUOTACTL} {
		expect(eperm, native, number, 0)
	}
	expect(eperm, native, unix.SYS_SOCKET, unix.AF_VSOCK)
	expect(nosys, native, unix.SYS_IO_URING_SETUP, 0)
	expect(allow, native, unix.SYS_CLONE, unix.CLONE_VM|unix.CLONE_THREAD)
	expect(allow, native, unix.SYS_EXECVE, 0)
	for number := range uint32(512) {
		expect(nosys, native, x32Calls|number, 0)
		expect(unix.SECCOMP_RET_KILL_PROCESS, unix.AUDIT_ARCH_I386, number, 0)
		expect(unix.SECCOMP_RET_KILL_PROCESS, unix.AUDIT_ARCH_ARM, number, 0)
	}
}
