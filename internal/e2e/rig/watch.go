//go:build linux

package rig

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

type Watcher struct {
	*clitest.Running
	T    testing.TB
	Port int
}

func (w World) Watch(t testing.TB, args ...string) Watcher {
	port := sshtest.FreePort(t)
	return Watcher{
		w.Start(append([]string{"watch", "--every", "1s", "--listen", fmt.Sprint(port)}, args...)...), t, port,
	}
}

func Ask(method string, port int, path, host string) (status int, body string) {
	request, _ := http.NewRequest(method, fmt.Sprintf("http://127.0.0.1:%d%s", port, path), nil)
	request.Host = host
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

func (w Watcher) Metrics() string {
	_, text := Ask("GET", w.Port, "/metrics", "")
	return text
}

func (w Watcher) Shows(line string) {
	w.T.Helper()
	testenv.Eventually(w.T, "the metrics have "+line, func() bool { return strings.Contains(w.Metrics(), line) })
}

// Rounds waits for so many more rounds of the first target.
func (w Watcher) Rounds(count int) {
	stamp := func() string {
		_, rest, _ := strings.Cut(w.Metrics(), "\nspark_remote_doctor_timestamp_seconds{")
		line, _, _ := strings.Cut(rest, "\n")
		return line
	}
	for range count {
		last := stamp()
		testenv.Eventually(w.T,
			"another round", func() bool { time.Sleep(50 * time.Millisecond); return stamp() != last })
	}
}

func (w Watcher) Stop() clitest.Reply {
	w.Process.Signal(syscall.SIGINT)
	return w.Reply().Exits(130)
}

// Kibibytes reads one figure of a process's status.
func (w Watcher) Kibibytes(name string) (figure float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.Process.Pid))
	_, rest, _ := strings.Cut(string(status), name+":")
	fmt.Sscan(rest, &figure)
	return figure
}
