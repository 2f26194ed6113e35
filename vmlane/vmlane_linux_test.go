package vmlane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/lanetest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/targets"
)

// A rig is the lane with a KVM device that does not exist, so that no test can open the real one.
type rig struct {
	*vmLane
	t      *testing.T
	target targets.Target
}

func newRig(t *testing.T) *rig {
	testenv.Need(t, "qemu-system-x86_64", "qemu-system-x86")
	testenv.Need(t, "bwrap", "bubblewrap")
	testenv.Need(t, "busybox", "busybox-static")
	if newestKernel("/boot") == "" {
		testenv.Skip(t, "needs a kernel: install linux-image-cloud-amd64")
	}
	env, cache := lanetest.Env(), t.TempDir()
	env.CacheDir = func(string) (string, error) { return cache, nil }
	r := &rig{vmLane: newLane(env), t: t}
	r.kvmDevice = filepath.Join(cache, "no-kvm")
	r.target, _ = targets.Parse("box.toml", []byte("version = 1\nbackend = 'vm'\naccelerator = 'emulate'\n"))
	return r
}

func parallelRig(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) open() *conn {
	opened, err := r.Open(r.t.Context(), lane.Spec{Target: r.target, RunID: state.NewID()})
	r.must(err)
	return opened.(*conn)
}

// run checks that no process is left.
func (r *rig) run(c *conn, command lane.Command) (lane.Exit, string, error) {
	r.t.Helper()
	var out bytes.Buffer
	command.Timeout = 2 * time.Minute
	exit, err := c.Run(r.t.Context(), command, lane.Streams{Stdout: &out, Stderr: &out})
	if left, _ := c.Leftovers(r.t.Context()); len(left) > 0 {
		r.t.Errorf("left: %v", left)
	}
	return exit, out.String(), err
}

func script(text string) lane.Command { return lane.Command{Argv: []string{"sh", "-c", text}} }

func (r *rig) wantFailure(command lane.Command, words ...string) {
	r.t.Helper()
	_, _, err := r.run(r.open(), command)
	if err == nil {
		r.t.Fatalf("no error; want %q", words)
	}
	said := err.Error() + " " + fault.From(err).Next.Command
	if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(said, word) }) {
		r.t.Errorf("want %q in: %s", words, said)
	}
}

// openFolder is one that the monitor's account can enter. Its name would break an unquoted option.
func (r *rig) openFolder() string {
	dir, err := os.MkdirTemp("", "a, b=")
	r.must(err)
	r.t.Cleanup(func() { os.RemoveAll(dir) })
	r.must(os.Chmod(dir, 0o755))
	return dir
}

func (r *rig) handle() lane.Handle {
	return lane.Seal(targets.VM, func(lane.Env) lane.Lane { return r.vmLane })
}

func TestSharedSuite(t *testing.T) {
	r := parallelRig(t)
	lanetest.Run(t, r.handle(), r.env, r.target)
}

func TestSharedSuiteOfCommands(t *testing.T) {
	r := parallelRig(t)
	lanetest.RunCommands(t, r.handle(), r.env, r.target)
}

func TestTheGuestHasItsOwnKernelAndAnImageForItsRoot(t *testing.T) {
	r := parallelRig(t)
	tree := testenv.Plant(t, map[string]string{"usr/bin/marker": "from the image\n"})
	busybox, _ := exec.LookPath("busybox")
	r.target.RootFS = filepath.Join(r.openFolder(), "root, fs.ext4")
	const build = `cp "$1" usr/bin; for name in $("$1" --list); do ln -s busybox "usr/bin/$name" 2>/dev/null; done; ln -s usr/bin bin
		chmod 755 . && /sbin/mke2fs -q -t ext4 -d . "$2" 16M`
	builder := exec.Command("sh", "-c", build, "sh", busybox, r.target.RootFS)
	builder.Dir = tree
	r.must(builder.Run())
	c := r.open()
	_, out, err := r.run(c, script(`uname -r; id -u; cat /bin/marker; ls /sys/class/net /proc/self/fd; ls /dev | grep -c 'vport\|vda\|console'
		touch /made /usr/made 2>&1 | grep -c Read-only`))
	want := c.kernel.release + " 65534 from the image /proc/self/fd: 0 1 2 3 /sys/class/net: lo 0 2"
	if got := strings.Join(strings.Fields(out), " "); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAGuestOutOfMemoryIsNamed(t *testing.T) {
	r := parallelRig(t)
	r.target.Memory = leastMemory
	if exit, out, err := r.run(r.open(), script(`dd if=/dev/zero of=/dev/null bs=40M count=1 & tail /dev/zero; true`)); exit.Cause != lane.CauseMemory {
		t.Errorf("got %+v, %v: %s", exit, err, out)
	}
	command := script("true")
	command.Workspace = testenv.Plant(t, map[string]string{"big": ""})
	r.must(os.Truncate(command.Workspace+"/big", 100<<20))
	r.wantFailure(command, "has room for", "memory=256MiB")
}

// Each of these guests runs our agent with one line changed.
func TestAFaultyGuestEndsWithItsCause(t *testing.T) {
	const ran = "\trun_command\n"
	for name, c := range map[string]struct{ line, instead, words string }{
		"a panic":      {ran, "echo c >/proc/sysrq-trigger; exit\n", "outcome is unknown: Kernel panic"},
		"a flood":      {ran, "yes >/dev/console\n", "flooded"},
		"a forged end": {ran, "echo 'exit 0'; reboot -f\n", "results are lost"},
		"an escape":    {`tar -C "$1" -cf - .`, `ln -s / /data/up && tar -C /data -cf - . up/launch.sh`, "not in a folder"},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			r.agent = strings.Replace(r.agent, c.line, c.instead, 1)
			command := script("true")
			command.Out = t.TempDir()
			r.wantFailure(command, c.words)
			testenv.WantTree(t, command.Out, map[string]string{})
		})
	}
}

func TestAGuestThatNeverSpeaksIsEnded(t *testing.T) {
	r := parallelRig(t)
	r.agent, r.emulatedBoot = "#!/guest/bin/busybox sh\nwhile :; do :; done\n", time.Second
	r.wantFailure(script("true"), "did not speak within 1s")
}

func TestModulesThatDoNotFitAreNamed(t *testing.T) {
	r := parallelRig(t)
	real, root := r.open().kernel, r.openFolder()
	modules := filepath.Join(root, "lib/modules", real.release)
	r.must(os.CopyFS(modules, os.DirFS(testenv.Plant(t, map[string]string{"modules.dep": "virtio_mmio.ko:\n", "virtio_mmio.ko": "another kernel's"}))))
	r.must(os.Mkdir(root+"/boot", 0o755))
	r.target.Kernel = root + "/boot/linux"
	r.must(os.Symlink(real.path, r.target.Kernel))
	r.wantFailure(script("true"), "virtio_mmio.ko does not fit", modules)
}

func TestModulesPackedWithZstdLoad(t *testing.T) {
	testenv.Need(t, "zstd", "zstd")
	r := parallelRig(t)
	c, root := r.open(), r.openFolder()
	modules := filepath.Join(root, "lib/modules", c.kernel.release)
	for _, path := range c.kernel.modules(c.drivers()) {
		packed := modules + strings.TrimPrefix(path, c.kernel.moduleDir) + ".zst"
		r.must(os.MkdirAll(filepath.Dir(packed), 0o755))
		r.must(exec.Command("zstd", "-q", "-o", packed, path).Run())
	}
	table, err := os.ReadFile(filepath.Join(c.kernel.moduleDir, "modules.dep"))
	r.must(err)
	r.must(os.WriteFile(modules+"/modules.dep", bytes.ReplaceAll(table, []byte(".ko"), []byte(".ko.zst")), 0o644))
	r.must(os.Mkdir(root+"/boot", 0o755))
	r.target.Kernel = root + "/boot/linux"
	r.must(os.Symlink(c.kernel.path, r.target.Kernel))
	if _, out, err := r.run(r.open(), script("echo hello")); out != "hello\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestFirecrackersRefusalOfABzImageIsNamed(t *testing.T) {
	r := parallelRig(t)
	r.target.Monitor = "firecracker"
	c := r.open()
	c.monitor, c.unfit = filepath.Join(r.openFolder(), "firecracker"), nil
	const refusing = `#!/bin/sh
echo 'Error: RunWithoutApiError(BuildMicroVMFromJson(StartMicroVM(KernelLoader(Elf(InvalidElfMagicNumber)))))' >&2
echo '2027-01-02T12:00:00 [anonymous-instance:main] Firecracker exiting with error. exit_code=1'
exit 1
`
	r.must(os.WriteFile(c.monitor, []byte(refusing), 0o755))
	r.must(c.prepareGuest())
	_, _, err := r.run(c, script("true"))
	failure := fault.From(err)
	if err == nil || !strings.Contains(failure.Message, "InvalidElfMagicNumber") || !strings.Contains(failure.Message, "bzImage") ||
		!strings.HasPrefix(failure.Next.Command, "extract-vmlinux ") {
		t.Errorf("got %+v", failure)
	}
}

func TestRootNeedsAKVMDeviceThatItsGroupMayUse(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "needs root")
	}
	r := parallelRig(t)
	r.target.Accelerator = "kvm"
	r.must(os.WriteFile(r.kvmDevice, nil, 0o600))
	if err := r.open().unfit; !strings.Contains(fmt.Sprint(err), "mode 0600") {
		t.Errorf("got %v", err)
	}
	r.must(os.Chmod(r.kvmDevice, 0o660))
	r.must(r.open().unfit)
}

func TestForgedFramesAreRefused(t *testing.T) {
	for _, frames := range []string{"", "out 5\nab", "out 1048577\n", "out -1\n", "exit 256\n", "exit\n", "ready 0\n", "exit 0", strings.Repeat("x", 1<<17)} {
		if exit, err := newStream(bytes.NewBufferString(frames)).relay(lane.Streams{Stdout: io.Discard}); err == nil {
			t.Errorf("%.20q gave %+v", frames, exit)
		}
	}
	if newStream(bytes.NewBufferString("hello 0123\n")).awaitHello(agentScript) == nil {
		t.Error("another agent is accepted")
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	r := newRig(t)
	wantUnfit := func(words string) {
		t.Helper()
		if check := r.open().Checks()[0]; check.Next == nil || !strings.Contains(check.Summary+check.Next.Command, words) {
			t.Errorf("want %q: %+v", words, check)
		}
	}
	r.target.Kernel = "/etc/passwd"
	wantUnfit("not a Linux kernel")
	r.target.Accelerator = ""
	wantUnfit("no KVM device")
	r.kvmDevice = "/proc/sys/kernel/osrelease" // Not even root may write this.
	wantUnfit("no right")
	tools, path := t.TempDir(), os.Getenv("PATH")
	r.target.Kernel, r.target.Accelerator = "", "emulate"
	for _, missing := range [][2]string{{"bwrap", "bubblewrap"}, {"qemu-system-x86_64", "qemu-system-x86"}, {"busybox", "busybox-static"}} {
		t.Setenv("PATH", path)
		program, _ := exec.LookPath(missing[0])
		t.Setenv("PATH", tools)
		wantUnfit("install " + missing[1])
		r.must(os.Symlink(program, filepath.Join(tools, missing[0])))
	}
}

func TestADamagedInitramfsIsBuiltAgain(t *testing.T) {
	r := parallelRig(t)
	path := r.open().initramfs
	r.must(os.WriteFile(path, []byte("other"), 0o644))
	if data, _ := os.ReadFile(r.open().initramfs); r.open().initramfs != path || !bytes.Contains(data, []byte(agentScript)) {
		t.Error("the damaged file is used")
	}
}

func TestFirecrackersLauncherAgainstAStandIn(t *testing.T) {
	testenv.Need(t, "python3", "python3")
	r := parallelRig(t)
	r.target.Monitor = "firecracker"
	c := r.open()
	c.monitor = filepath.Join(r.openFolder(), "firecracker")
	standIn, _ := os.ReadFile("testdata/firecracker")
	r.must(os.WriteFile(c.monitor, standIn, 0o755))
	c.launcher.drivers, c.unfit = []string{"virtio_console"}, nil
	r.must(c.prepareGuest())
	if exit, out, err := r.run(c, script("echo hello; exit 3")); exit.Code != 3 || out != "hello\n" {
		t.Errorf("got %+v, %q, %v", exit, out, err)
	}
}

// The guest calls itself here: without a virtio device, Linux takes the host's address for loopback.
func TestTheGuestCanDialAVsock(t *testing.T) {
	r := parallelRig(t)
	command := script("true")
	command.Workspace = t.TempDir()
	build := exec.Command("go", "build", "-o", command.Workspace+"/echo", "./testdata/vsockecho")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	r.must(build.Run())
	r.agent = strings.Replace(r.agent, "\trun_command\n", `/data/workspace/echo >/heard & await /listening nothing
		WORD=variable /dial /guest/bin/sh -c 'read -r asked; echo "$asked $0 $WORD"' argument; wait $!
		send_all out 100 </heard; status=0
`, 1)
	c := r.open()
	c.launcher.drivers = []string{"virtio_console", "vsock_loopback"}
	r.must(c.prepareGuest())
	if _, out, err := r.run(c, command); out != "question argument variable\n" {
		t.Errorf("heard %q, %v", out, err)
	}
}

func TestTheConfigurationFitsFirecrackersAPI(t *testing.T) {
	path := os.Getenv("FIRECRACKER_API")
	if path == "" {
		t.Skip("opt in with FIRECRACKER_API, the path of src/firecracker/swagger/firecracker.yaml from Firecracker's source")
	}
	var api struct {
		Definitions map[string]struct {
			Required   []string
			Properties map[string]struct{ Type string }
		}
	}
	if text, err := os.ReadFile(path); err != nil || yaml.Unmarshal(text, &api) != nil {
		t.Fatalf("%s can't be read: %v", path, err)
	}
	var sections map[string]json.RawMessage
	json.Unmarshal((&launch{cores: 1, memoryMiB: 256, kernel: "k", initramfs: "i", rootfs: "r"}).firecrackerConfig(), &sections)
	for section, text := range sections {
		definition := api.Definitions[map[string]string{"boot-source": "BootSource", "machine-config": "MachineConfiguration", "drives": "Drive", "vsock": "Vsock"}[section]]
		var fields map[string]any
		json.Unmarshal(bytes.Trim(text, "[]"), &fields)
		for name, value := range fields {
			kind := map[string]string{"string": "string", "float64": "integer", "bool": "boolean"}[fmt.Sprintf("%T", value)]
			if definition.Properties[name].Type != kind {
				t.Errorf("%s has no %s %s", section, kind, name)
			}
		}
		for _, name := range definition.Required {
			if fields[name] == nil {
				t.Errorf("%s lacks %s", section, name)
			}
		}
	}
}

func TestAFullGuestIsNoSuccess(t *testing.T) {
	r := parallelRig(t)
	r.target.Memory = leastMemory
	if exit, out, err := r.run(r.open(), script(`dd if=/dev/zero of=/tmp/fill bs=1M; true`)); exit.Cause != lane.CauseMemory {
		t.Errorf("got %+v, %v: %s", exit, err, out)
	}
}

func TestTheFolderOfADeadLaunchIsSwept(t *testing.T) {
	r := parallelRig(t)
	c := r.open()
	r.must(os.Mkdir(c.folderPrefix()+"dead", 0o700))
	left, err := c.Leftovers(t.Context())
	r.must(err)
	r.must(c.Sweep(t.Context(), left[0]))
	if _, err := os.Stat(c.folderPrefix() + "dead"); err == nil {
		t.Error("it is still there")
	}
}
