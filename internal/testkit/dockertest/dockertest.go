//go:build linux

// Package dockertest starts a private Docker daemon for one test. It has its own
// network, mounts and processes, so it leaves this machine's alone, and it ends
// with the test even if that is killed.
package dockertest

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

const (
	// Image holds busybox and nothing else. Every daemon has it.
	Image = "busybox-static:test"
	// Group is the gid that may use a daemon's socket.
	Group = 61234
)

// Process 1 of the daemon's namespaces. Its stdin ends when the test does.
const keeper = `[ $$ = 1 ] && mount -t proc proc /proc || exit
for folder in /run /opt /etc/docker /var/lib/containers /dev/shm; do
	if [ -d $folder ]; then mount -t tmpfs tmpfs $folder || exit; fi
done
"$@" &
read -r _
kill -TERM $!
wait`

// Podman makes its control groups at the root. This keeps them below the test's own cap on memory.
const nestMemory = `memory=/sys/fs/cgroup/memory
if [ -d $memory ]; then umount $memory && mount -t cgroup -o memory cgroup $memory || exit; fi
exec "$@"`

// A Daemon speaks Docker's API. Docker itself has the runtimes runc and runsc.
type Daemon struct {
	Host string // for DOCKER_HOST
	t    testing.TB
}

// Start returns a daemon that is ready, and stops it when the test ends. Settings
// are further flags for dockerd.
func Start(t testing.TB, settings ...string) *Daemon {
	t.Helper()
	dockerd, runsc := testenv.Need(t, "dockerd", "docker.io"), testenv.Need(t, "runsc", "runsc")
	dir := newFolder(t)
	config := fmt.Sprintf(`{"runtimes": {"runsc": {"path": %q, "runtimeArgs": ["--network=none", "--host-uds=open"]}}}`,
		runsc)
	os.WriteFile(dir+"/daemon.json", []byte(config), 0o600)
	// A name without a slash nests below the control groups of the test.
	controlGroup := filepath.Base(dir)
	return launch(t, dir, controlGroup, append([]string{dockerd,
		"--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false",
		"--config-file", dir + "/daemon.json", "--data-root", dir + "/data",
		"--exec-root", dir + "/exec", "--pidfile", dir + "/pid",
		"--host", "unix://" + dir + "/docker.sock", "--group", strconv.Itoa(Group),
		"--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", controlGroup,
		"--shutdown-timeout", "1"}, settings...))
}

// StartPodman is Start for Podman's Docker-compatible service.
func StartPodman(t testing.TB) *Daemon {
	t.Helper()
	podman := testenv.Need(t, "podman", "podman")
	dir := newFolder(t)
	// Every Podman uses the same control group, so tests take turns.
	turn := flock.New(podman, flock.SetFlag(os.O_RDONLY))
	if err := turn.Lock(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { turn.Close() })
	return launch(t, dir, "libpod_parent", []string{"unshare", "--cgroup", "/bin/sh", "-c", nestMemory, "nest", podman,
		"--root", dir + "/data", "--runroot", dir + "/exec", "--tmpdir", dir + "/tmp",
		"--network-config-dir", dir + "/networks",
		"--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "file",
		"system", "service", "--time", "0", "unix://" + dir + "/docker.sock"})
}

func newFolder(t testing.TB) string {
	t.Helper()
	testenv.NeedRoot(t, "to start a container daemon")
	testenv.Need(t, "docker", "docker.io")
	dir, err := os.MkdirTemp("", "dockertest-") // short, for the sockets in it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	os.Chmod(dir, 0o711)
	return dir
}

// launch starts a daemon that listens on docker.sock in dir.
func launch(t testing.TB, dir, controlGroup string, argv []string) *Daemon {
	t.Helper()
	log, err := os.Create(dir + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	d := &Daemon{Host: "unix://" + dir + "/docker.sock", t: t}
	daemon := exec.Command("/bin/sh", append([]string{"-c", keeper, "keeper"}, argv...)...)
	daemon.Dir = dir // Podman's monitor leaves a file in its working folder
	daemon.Env, daemon.Stdout, daemon.Stderr = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, log, log
	// Go makes every mount private when it unshares them.
	daemon.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true, Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS,
	}
	lifeline, err := daemon.StdinPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		testenv.Skip(t, "needs namespaces for a Docker daemon: "+err.Error())
	}
	ready := false
	t.Cleanup(func() {
		lifeline.Close()
		defer time.AfterFunc(20*time.Second, func() { daemon.Process.Kill() }).Stop()
		daemon.Wait()
		removeControlGroups(controlGroup)
		if said, _ := os.ReadFile(log.Name()); !ready {
			t.Logf("the daemon said:\n%s", said)
		}
	})
	testenv.Eventually(t, "the daemon answers", func() bool {
		_, err := os.Stat(dir + "/docker.sock")
		return err == nil && d.Command("version").Run() == nil
	})
	ready = true
	d.Import(Image)
	return d
}

// Command prepares the docker client, aimed at this daemon.
func (d *Daemon) Command(args ...string) *exec.Cmd {
	command := exec.Command("docker", args...)
	command.Env = []string{"DOCKER_HOST=" + d.Host, "DOCKER_CONFIG=/nonexistent"}
	return command
}

// Docker runs the client, which must succeed, and returns what it printed.
func (d *Daemon) Docker(args ...string) string {
	d.t.Helper()
	return d.output(d.Command(args...))
}

func (d *Daemon) output(command *exec.Cmd) string {
	d.t.Helper()
	var complaint strings.Builder
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		d.t.Fatalf("%v: %v\n%s", command.Args, err, &complaint)
	}
	return strings.TrimSpace(string(out))
}

// Import makes an image from this machine's busybox. Changes are Dockerfile lines.
func (d *Daemon) Import(name string, changes ...string) {
	d.t.Helper()
	d.ImportWithTmp(name, 0o1777, changes...)
}

// ImportWithTmp is Import, with a mode for /tmp. runc gives a tmpfs the mode of the folder that it covers.
func (d *Daemon) ImportWithTmp(name string, mode int64, changes ...string) {
	d.t.Helper()
	busybox := testenv.Need(d.t, "busybox", "busybox-static")
	program, err := os.ReadFile(busybox)
	if err != nil {
		d.t.Fatal(err)
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	files.WriteHeader(&tar.Header{Name: "bin/", Mode: 0o755})
	files.WriteHeader(&tar.Header{Name: "tmp/", Mode: mode})
	files.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))})
	files.Write(program)
	for applet := range strings.FieldsSeq(d.output(exec.Command(busybox, "--list"))) {
		if applet != "busybox" {
			files.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"})
		}
	}
	files.Close()
	command := d.Command("import")
	for _, change := range changes {
		command.Args = append(command.Args, "--change", change)
	}
	command.Args, command.Stdin = append(command.Args, "-", name), &archive
	d.output(command)
}

// ImportPrograms makes an image of busybox and these files and folders of this machine,
// with the libraries that they need.
func (d *Daemon) ImportPrograms(name string, paths ...string) {
	d.t.Helper()
	const assemble = `set -e; mkdir -m 1777 tmp; mkdir bin; cp "$0" bin; bin/busybox --install bin
		cp -RL --parents "$@" $(ldd "$@" 2>/dev/null | grep -o '/[^ ]* (' | tr -d '(' | sort -u) .
		tar -c . | docker import - "$NAME"`
	busybox := testenv.Need(d.t, "busybox", "busybox-static")
	command := exec.Command("/bin/sh", append([]string{"-c", assemble, busybox}, paths...)...)
	command.Dir = d.t.TempDir()
	command.Env = append(d.Command().Env, "NAME="+name, "PATH="+os.Getenv("PATH"))
	os.Chmod(command.Dir, 0o755)
	d.output(command)
}

// removeControlGroups removes the empty ones that a daemon made below its own name.
func removeControlGroups(name string) {
	var made []string
	filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(strings.Split(path, "/"), name) {
			made = append(made, path)
		}
		return nil
	})
	for _, path := range slices.Backward(made) {
		syscall.Rmdir(path)
	}
}
