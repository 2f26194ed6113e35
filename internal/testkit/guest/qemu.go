//go:build linux

package guest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// start runs QEMU until the test ends, and returns it with the input of its monitor.
func (g *Guest) start(diskOptions string, more ...string) (qemu *exec.Cmd, monitor io.Writer) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	g.must(err)
	g.Port = free.Addr().(*net.TCPAddr).Port
	free.Close()
	console := filepath.Join(g.t.TempDir(), "console")
	qemu = exec.Command(testenv.Need(g.t, "qemu-system-x86_64", "qemu-system-x86"), append([]string{
		"-accel", "tcg", "-m", "768", "-nodefaults", "-display", "none", "-monitor", "stdio",
		"-serial", "file:" + console, "-kernel", "kernel", "-initrd", "initrd",
		"-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off quiet",
		"-drive", "file=disk,format=raw,if=virtio" + diskOptions, "-device", "virtio-rng-pci",
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:%d-10.0.2.15:22", g.Port),
	}, more...)...)
	qemu.Dir, qemu.Stderr = g.dir, os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	monitor, err = qemu.StdinPipe()
	g.must(err)
	g.must(qemu.Start())
	g.t.Cleanup(func() {
		qemu.Process.Kill()
		qemu.Wait()
		if printed, _ := os.ReadFile(console); g.t.Failed() {
			g.t.Logf("the guest's console ends:\n%s", printed[max(0, len(printed)-1000):])
		}
	})
	return qemu, monitor
}

// saveBootedOnce boots the system and keeps its memory in a file, so that a test need only load that.
// From then on the disk must stay as it is, since the memory holds a part of it.
func (g *Guest) saveBootedOnce() {
	lock := flock.New(filepath.Join(g.dir, "lock"))
	g.must(lock.Lock())
	defer lock.Close()
	saved := filepath.Join(g.dir, "booted")
	if _, err := os.Stat(saved); err == nil {
		return
	}
	qemu, monitor := g.start("")
	g.awaitBoot()
	// Code that has run once is read from memory, which makes each later login quicker.
	g.Run("deploy", "true")
	g.Await("! pgrep -u deploy")
	g.root.Close()
	time.Sleep(2 * time.Second)
	fmt.Fprint(monitor, "migrate_set_parameter max-bandwidth 10G\nmigrate \"exec:cat >booting\"\nquit\n")
	g.must(qemu.Wait())
	g.must(os.Rename(filepath.Join(g.dir, "booting"), saved))
}
