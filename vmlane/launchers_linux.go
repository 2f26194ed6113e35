package vmlane

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/sandbox"
	"github.com/spark-remote/spark-remote/report"
)

// A launcher is what differs between monitors. The guest and the stream do not.
type launcher struct {
	program string
	install func(target string) report.Next
	drivers []string // for the guest's end of the channel
	// prepare adds the monitor's arguments to a launch, and says how to reach the guest.
	prepare func(*launch) error
}

var launchers = map[string]launcher{
	"qemu": {
		program: "qemu-system-x86_64", drivers: []string{"virtio_console"}, prepare: prepareQEMU,
		install: func(string) report.Next { return fault.OnClient("sudo apt-get install qemu-system-x86") },
	},
	"firecracker": {
		program: "firecracker", drivers: []string{"vmw_vsock_virtio_transport"}, prepare: prepareFirecracker,
		install: func(target string) report.Next { return fault.Ours("set %s monitor=qemu", target) },
	},
}

// A launch is one start of a monitor. The monitor gets its files as descriptors, so
// it sees none of our folders, and no path needs quoting.
type launch struct {
	emulates                  bool
	cores, memoryMiB          int
	kernel, initramfs, rootfs string // under /proc/self/fd; rootfs may be empty
	kernelArgs                string
	folder                    string // which a launcher may make

	files     []*os.File
	arguments []string // the monitor's
	mounts    []string // bubblewrap's
	connect   func() (net.Conn, error)
	undo      []func()
}

// pass hands a file to the monitor, and returns its descriptor there.
func (l *launch) pass(file *os.File) int {
	l.files = append(l.files, file)
	return 2 + len(l.files)
}

func (l *launch) passPath(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	return fmt.Sprint("/proc/self/fd/", l.pass(file)), nil
}

func (l *launch) closeFiles() {
	for _, file := range l.files {
		file.Close()
	}
}

func (l *launch) close() {
	l.closeFiles()
	for _, undo := range l.undo {
		undo()
	}
}

func prepareQEMU(l *launch) error {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	theirs, ours := l.pass(os.NewFile(uintptr(pair[0]), "channel")), os.NewFile(uintptr(pair[1]), "channel")
	defer ours.Close()
	channel, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	l.connect = func() (net.Conn, error) { return channel, nil }
	l.undo = append(l.undo, func() { channel.Close() })
	accelerator := "-accel kvm -cpu host"
	if l.emulates {
		accelerator = "-accel tcg -cpu max"
		// On a busy machine the guest fails to measure its clock, and then hangs.
		l.kernelArgs += fmt.Sprintf(" tsc=reliable tsc_early_khz=%d", hostClockKHz())
	}
	// Debian's kernel finds its devices by ACPI alone, and under emulation it hangs without the PIT and the PIC.
	l.arguments = strings.Fields(fmt.Sprintf(`-M microvm,acpi=on,pit=on,pic=on,rtc=on %s -m %d -smp %d
		-nodefaults -no-user-config -display none -monitor none -nic none -no-reboot -serial stdio
		-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny
		-chardev socket,id=channel,fd=%d -device virtio-serial-device -device virtserialport,chardev=channel,name=spark
		-kernel %s -initrd %s`, accelerator, l.memoryMiB, l.cores, theirs, l.kernel, l.initramfs))
	if l.rootfs != "" {
		drive := "if=none,id=root,format=raw,readonly=on,file.locking=off,file=" + l.rootfs
		l.arguments = append(l.arguments, "-drive", drive, "-device", "virtio-blk-device,drive=root")
	}
	l.arguments = append(l.arguments, "-append", l.kernelArgs+" reboot=t spark_channel=serial")
	return nil
}

// hostClockKHz is the rate of this machine's time stamp counter, which an emulated guest shares.
// Linux shows twice that rate, in MHz, as BogoMIPS.
func hostClockKHz() int {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, rest, _ := strings.Cut(string(info), "\nbogomips")
	var bogoMIPS float64
	fmt.Sscanf(rest, " : %f", &bogoMIPS)
	return cmp.Or(int(bogoMIPS*500), 2_500_000)
}

// firecrackerConfig has no network-interfaces, and so the guest has none.
type firecrackerConfig struct {
	BootSource struct {
		Kernel    string `json:"kernel_image_path"`
		Initramfs string `json:"initrd_path"`
		Arguments string `json:"boot_args"`
	} `json:"boot-source"`
	Machine struct {
		Cores     int `json:"vcpu_count"`
		MemoryMiB int `json:"mem_size_mib"`
	} `json:"machine-config"`
	Drives []firecrackerDrive `json:"drives"`
	Vsock  struct {
		GuestCID int    `json:"guest_cid"`
		Path     string `json:"uds_path"`
	} `json:"vsock"`
}

type firecrackerDrive struct {
	ID         string `json:"drive_id"`
	Path       string `json:"path_on_host"`
	IsRoot     bool   `json:"is_root_device"` // never, beside an initramfs
	IsReadOnly bool   `json:"is_read_only"`
}

func (l *launch) firecrackerConfig() []byte {
	config := firecrackerConfig{Drives: []firecrackerDrive{}}
	config.BootSource.Kernel, config.BootSource.Initramfs = l.kernel, l.initramfs
	config.BootSource.Arguments = l.kernelArgs + " reboot=k spark_channel=vsock"
	config.Machine.Cores, config.Machine.MemoryMiB = l.cores, l.memoryMiB
	config.Vsock.GuestCID, config.Vsock.Path = 3, "/vm/vsock"
	if l.rootfs != "" {
		config.Drives = append(config.Drives, firecrackerDrive{ID: "root", Path: l.rootfs, IsReadOnly: true})
	}
	text, _ := json.Marshal(config)
	return text
}

// prepareFirecracker needs a folder, since the guest's call arrives at a socket with a path.
// It goes once the guest has called.
func prepareFirecracker(l *launch) error {
	dir := l.folder
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	l.undo = append(l.undo, func() { os.RemoveAll(dir) })
	socket, config := filepath.Join(dir, fmt.Sprint("vsock_", vsockPort)), filepath.Join(dir, "config.json")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	l.undo = append(l.undo, func() { listener.Close() })
	if err := os.WriteFile(config, l.firecrackerConfig(), 0o600); err != nil {
		return err
	}
	for _, path := range []string{config, socket, dir} {
		if err := os.Chown(path, sandbox.HostUID(), -1); err != nil {
			return err
		}
	}
	l.mounts = []string{"--bind", dir, "/vm"}
	l.arguments = []string{"--no-api", "--config-file", "/vm/config.json"}
	l.connect = func() (net.Conn, error) {
		defer os.RemoveAll(dir)
		return listener.Accept()
	}
	return nil
}
