//go:build unix

package modaltest

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// NeedSandboxes skips a test unless the stand-in can run sandboxes here.
func NeedSandboxes(t testing.TB) {
	t.Helper()
	testenv.Need(t, "nsenter", "util-linux")
	testenv.Need(t, "busybox", "busybox-static")
	bwrap := testenv.Need(t, "bwrap", "bubblewrap")
	if said, err := exec.Command(bwrap, "--unshare-all", "--uid", "0", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil {
		testenv.Skip(t, "needs user namespaces: "+string(said))
	}
}

// A Sandbox is a set of namespaces around a first process. Its network is always
// its own, so that not even one that was asked to be open can reach anything.
type Sandbox struct {
	ID      string
	Request *pb.SandboxCreateV2Request

	key       string
	created   time.Time
	environ   []string
	outer     *os.Process
	innerPID  int
	processes sync.WaitGroup

	ending sync.Once
	status pb.GenericResult_GenericStatus // readable once ended is closed
	ended  chan struct{}

	mu    sync.Mutex
	execs map[string]*process
}

// Tag returns the value of one of the sandbox's tags.
func (b *Sandbox) Tag(name string) string {
	for _, tag := range b.Request.GetTags() {
		if tag.GetTagName() == name {
			return tag.GetTagValue()
		}
	}
	return ""
}

// End kills everything in the sandbox, and reports it with the status.
func (b *Sandbox) End(status pb.GenericResult_GenericStatus) {
	b.ending.Do(func() {
		b.status = status
		close(b.ended)
		b.outer.Kill()
	})
}

// result is nil while the sandbox runs. Like Modal's, it has no exit code.
func (b *Sandbox) result() *pb.GenericResult {
	select {
	case <-b.ended:
		return pb.GenericResult_builder{Status: b.status}.Build()
	default:
		return nil
	}
}

// launch is called with s.mu held.
func (s *Server) launch(request *pb.SandboxCreateV2Request, from *image) (*Sandbox, error) {
	definition := request.GetDefinition()
	b := &Sandbox{ID: "sb-" + rand.Text(), Request: request, created: time.Now(), ended: make(chan struct{}), execs: map[string]*process{}}
	b.environ = append(variables(request.GetSecretSources()), "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "MODAL_SANDBOX_ID="+b.ID, "MODAL_IMAGE_ID="+definition.GetImageId())
	if definition.GetIncludeOidcIdentityToken() {
		b.environ = append(b.environ, "MODAL_IDENTITY_TOKEN="+newJWT())
	}
	if s.habits.LeaksVariable != "" {
		b.environ = append(b.environ, s.habits.LeaksVariable)
	}
	mounts, err := layOut(filepath.Join(s.dir, b.ID), from)
	if err != nil {
		return nil, err
	}
	prelude := ""
	if definition.GetNetworkAccess().GetNetworkAccessType() != pb.NetworkAccess_BLOCKED || s.habits.LeaksNetwork {
		// Both ends of this cable stay inside.
		prelude = "busybox ip link add eth0 type veth; busybox ip link set eth0 up; busybox ip route add default dev eth0;"
	}
	err = b.start(slices.Concat(mounts, []string{"/bin/sh", "-ec", prelude + `echo ready; exec "$@"`, "sh"}, from.entrypoint, definition.GetEntrypointArgs()))
	if err != nil {
		return nil, err
	}
	b.processes.Go(func() {
		select {
		case <-time.After(time.Duration(definition.GetTimeoutSecs()) * time.Second):
			b.End(pb.GenericResult_GENERIC_STATUS_TIMEOUT)
		case <-b.ended:
		}
	})
	return b, nil
}

func variables(sources []*pb.SecretSource) (environ []string) {
	for _, source := range sources {
		for name, value := range source.GetEnv().GetContents() {
			environ = append(environ, name+"="+value)
		}
	}
	return environ
}

// layOut makes a writable root, and returns bubblewrap's options for it.
func layOut(root string, from *image) ([]string, error) {
	if err := os.MkdirAll(filepath.Join(root, "bin"), 0o755); err != nil {
		return nil, err
	}
	mounts := []string{"--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp", "--dir", "/root", "--chdir", "/"}
	if !strings.HasPrefix(from.name, "alpine") {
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

// start returns once the first process runs.
func (b *Sandbox) start(arguments []string) error {
	output, sink, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.Command("bwrap", append([]string{
		"--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--uid", "0", "--gid", "0",
		"--cap-drop", "ALL", "--cap-add", "CAP_NET_ADMIN", "--die-with-parent", "--new-session", "--json-status-fd", "3",
	}, arguments...)...)
	reports, reportSink, err := os.Pipe()
	if err != nil {
		return err
	}
	command.Env, command.Stdout, command.Stderr, command.ExtraFiles = b.environ, sink, sink, []*os.File{reportSink}
	started := make(chan error)
	b.processes.Go(func() {
		defer reports.Close()
		// The parent that bubblewrap dies with is a thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		b.outer = command.Process
		if started <- err; err == nil {
			command.Wait()
			b.End(pb.GenericResult_GENERIC_STATUS_FAILURE)
		}
	})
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
	b.innerPID = first.PID
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		b.End(pb.GenericResult_GENERIC_STATUS_INIT_FAILURE)
		return fmt.Errorf("bwrap: %s", line)
	}
	return nil
}

// command makes a process that joins the sandbox, and is killed after the seconds.
func (b *Sandbox) command(argv, environ []string, seconds uint32) *exec.Cmd {
	if seconds > 0 {
		argv = append([]string{"timeout", "-s", "KILL", strconv.Itoa(int(seconds))}, argv...)
	}
	command := exec.Command("nsenter", append([]string{
		"--target", strconv.Itoa(b.innerPID), "--user", "--mount", "--net", "--pid", "--ipc", "--uts", "--root", "--wd", "--preserve-credentials", "--",
	}, argv...)...)
	command.Env = slices.Concat(b.environ, environ)
	// A probe ends by killing its own process group, which must not be the test's.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}
