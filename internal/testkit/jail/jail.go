//go:build unix

// Package jail gives the stand-ins for cloud services somewhere to really run commands.
package jail

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// Need skips a test unless jails can be made here.
func Need(t testing.TB) {
	t.Helper()
	testenv.Need(t, "nsenter", "util-linux")
	testenv.Need(t, "busybox", "busybox-static")
	bwrap := testenv.Need(t, "bwrap", "bubblewrap")
	trial := exec.Command(bwrap, "--unshare-all", "--uid", "0", "--ro-bind", "/", "/", "--proc", "/proc", "true")
	if said, err := trial.CombinedOutput(); err != nil {
		testenv.Skip(t, "needs user namespaces: "+string(said))
	}
}

// Options describe a jail.
type Options struct {
	Root      string // a folder to make, which becomes its writable root
	HostTools bool   // it has this machine's /usr, and not BusyBox
	HasRoute  bool   // it has a default route, which leads nowhere
	// PlainAccount makes commands run as uid 1000, with a sudo that needs no password. It needs HostTools, and root.
	PlainAccount bool
	// Programs are scripts by name, for ProgramsFolder.
	Programs map[string]string
	Environ  []string
	First    []string // the process whose end is the jail's
}

// A Jail is a set of namespaces around a first process. Its network is always its own.
type Jail struct {
	// Ended is closed once the jail is gone.
	Ended chan struct{}

	environ      []string
	plainAccount bool
	outer        *os.Process
	innerPID     int
}

// Start returns once the first process runs.
func Start(options Options) (*Jail, error) {
	mounts, err := layOut(options.Root, options.HostTools)
	if err != nil {
		return nil, err
	}
	if options.PlainAccount {
		options.Programs = map[string]string{"sudo": sudoScript}
		if err := addAccount(options.Root); err != nil {
			return nil, err
		}
	}
	if err := install(options.Root, options.Programs); err != nil {
		return nil, err
	}
	prelude := ""
	if options.HasRoute {
		// Both ends of this cable stay inside.
		prelude = "busybox ip link add eth0 type veth; busybox ip link set eth0 up; " +
			"busybox ip route add default dev eth0;"
	}
	j := &Jail{Ended: make(chan struct{}), environ: options.Environ, plainAccount: options.PlainAccount}
	announce := []string{"/bin/sh", "-ec", prelude + `echo ready; exec "$@"`, "sh"}
	return j, j.start(slices.Concat(mounts, announce, options.First))
}

// Kill ends everything inside.
func (j *Jail) Kill() { j.outer.Kill() }

// Wait returns once the jail is gone.
func (j *Jail) Wait() { <-j.Ended }

// Command makes a process that joins the jail.
func (j *Jail) Command(argv, environ []string) *exec.Cmd {
	if j.plainAccount {
		argv = slices.Concat(asPlainAccount, argv)
	}
	command := exec.Command("nsenter", append([]string{
		"--target", strconv.Itoa(j.innerPID), "--user", "--mount", "--net", "--pid", "--ipc", "--uts",
		"--root", "--wd", "--preserve-credentials", "--",
	}, argv...)...)
	command.Env = slices.Concat(j.environ, environ)
	// A probe ends by killing its own process group, which must not be the test's.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

// layOut makes a writable root, and returns bubblewrap's options for it.
func layOut(root string, hostTools bool) ([]string, error) {
	if err := os.MkdirAll(filepath.Join(root, "bin"), 0o755); err != nil {
		return nil, err
	}
	mounts := []string{
		"--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp", "--dir", "/root", "--chdir", "/",
	}
	if hostTools {
		for _, dir := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"} {
			mounts = append(mounts, "--ro-bind-try", dir, dir)
		}
		return mounts, nil
	}
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command(busybox, "--list").Output()
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" && err == nil {
			err = os.Symlink("busybox", filepath.Join(root, "bin", applet))
		}
	}
	return append(mounts, "--ro-bind", busybox, "/bin/busybox"), err
}

// ProgramsFolder belongs first on a jail's PATH.
const ProgramsFolder = "/opt/bin"

func install(root string, programs map[string]string) error {
	folder := filepath.Join(root, ProgramsFolder)
	err := os.MkdirAll(folder, 0o755)
	for name, script := range programs {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(script), 0o755))
	}
	return err
}

func (j *Jail) start(arguments []string) error {
	output, sink, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	var attributes *syscall.SysProcAttr
	if j.plainAccount {
		attributes = withTwoAccounts()
	} else {
		arguments = append([]string{"--unshare-user", "--uid", "0", "--gid", "0"}, arguments...)
	}
	command := exec.Command("bwrap", append([]string{
		"--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
		"--cap-drop", "ALL", "--cap-add", "CAP_NET_ADMIN", "--die-with-parent", "--new-session",
		"--json-status-fd", "3",
	}, arguments...)...)
	command.SysProcAttr = attributes
	reports, reportSink, err := os.Pipe()
	if err != nil {
		return err
	}
	command.Env, command.Stdout, command.Stderr, command.ExtraFiles = j.environ, sink, sink, []*os.File{reportSink}
	started := make(chan error)
	go func() {
		defer close(j.Ended)
		defer reports.Close()
		// The parent that bubblewrap dies with is a thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		j.outer = command.Process
		if started <- err; err == nil {
			command.Wait()
		}
	}()
	err = <-started
	sink.Close()
	reportSink.Close()
	if err != nil {
		return err
	}
	var first struct {
		PID int `json:"child-pid"`
	}
	json.NewDecoder(reports).Decode(&first)
	j.innerPID = first.PID
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		j.Kill()
		return fmt.Errorf("bwrap: %s", line)
	}
	return nil
}
