package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

type watcher struct {
	*clitest.Running
	t    testing.TB
	port int
}

func (w world) watch(t testing.TB, args ...string) watcher {
	port := sshtest.FreePort(t)
	return watcher{w.Start(append([]string{"watch", "--every", "1s", "--listen", fmt.Sprint(port)}, args...)...), t, port}
}

func ask(method string, port int, path, host string) (status int, body string) {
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

func (w watcher) metrics() string {
	_, text := ask("GET", w.port, "/metrics", "")
	return text
}

func (w watcher) shows(line string) {
	w.t.Helper()
	testenv.Eventually(w.t, "the metrics have "+line, func() bool { return strings.Contains(w.metrics(), line) })
}

// rounds waits for so many more rounds of the first target.
func (w watcher) rounds(count int) {
	stamp := func() string {
		_, rest, _ := strings.Cut(w.metrics(), "\nspark_remote_doctor_timestamp_seconds{")
		line, _, _ := strings.Cut(rest, "\n")
		return line
	}
	for range count {
		last := stamp()
		testenv.Eventually(w.t, "another round", func() bool { time.Sleep(50 * time.Millisecond); return stamp() != last })
	}
}

func (w watcher) stop() clitest.Reply {
	w.Process.Signal(syscall.SIGINT)
	return w.Reply().Exits(130)
}

func TestWatchKeepsItsLoginAndFollowsEdits(t *testing.T) {
	w := newWorld(t)
	server, account, flag := w.lab.OpenSSH(sshtest.Options{}), w.lab.Add(sshtest.Account{}), w.labFile("")
	w.box(account, server, "expect.ignore=listeners,drift,leftovers")
	w.register("stuck", account, sshtest.Listen(t, func(c net.Conn) { io.Copy(io.Discard, c) }), server.Keys[0], "connect_timeout=1m")
	w.Write("targets/cloud.toml", "version = 1\nbackend = 'modal'\n")
	w.Write("profiles/web.toml", "version = 1\n"+check("file", flag, "name", "flag"))
	w.Run("set", "box", "use=web").Exits(0)
	watch := w.watch(t, "--all", "--json", "--timeout", "2m")
	watch.shows(`spark_remote_ready{target="box"} 1`)
	watch.rounds(1)
	receipt := w.Read("state/receipts/box.json")[:50]
	watch.rounds(2)
	if now := w.Read("state/receipts/box.json")[:50]; now != receipt {
		t.Errorf("a round made the doctor fresher: %s, then %s", receipt, now)
	}
	if records := strings.Count(w.Read("state/audit.jsonl"), `"action":"doctor"`); records != 1 {
		t.Errorf("%d rounds were audited", records)
	}

	os.Remove(flag)
	watch.shows(`{check="flag",target="box"} 2`)
	w.Run("smoke", "box").Exits(3)
	w.Write("profiles/web.toml", "version = 1\n[[check]]\nfiel = 1")
	watch.shows(`{check="definition",target="box"} 1`)
	w.lab.Append(flag, "")
	watch.shows(`{check="flag",target="box"} 0`)
	w.Write("profiles/web.toml", "version = 1\n"+check("file", flag, "name", "renamed"))
	watch.shows(`{check="renamed",target="box"} 0`)
	w.Run("smoke", "box", "--dry-run").Exits(0)
	if logins := server.Logged("Accepted"); logins != 1 {
		t.Errorf("there were %d logins", logins)
	}

	for _, test := range []struct {
		method, path, host string
		want               int
	}{
		{"GET", "/", "localhost:1", 200}, {"GET", "/metrics", "[::1]", 200}, {"GET", "/", "evil.test", 403},
		{"GET", "/metrics", "127.0.0.1.evil.test", 403}, {"POST", "/", "", 405}, {"GET", "/doctor", "", 404},
	} {
		if status, _ := ask(test.method, watch.port, test.path, test.host); status != test.want {
			t.Errorf("%v gave %d", test, status)
		}
	}

	w.Write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", server.Port, w.lab.NewKey("ed25519", "").Public()))
	watch.shows(`spark_remote_ready{target="box"} 0`)
	if text := watch.metrics(); strings.Contains(text, `{check="renamed"`) || server.Logged("Accepted") != 1 {
		t.Errorf("after a changed key:\n%s", text)
	}
	os.Remove(w.Home + "/targets/box.toml")
	testenv.Eventually(t, "box is gone", func() bool { return !strings.Contains(watch.metrics(), "box") })
	reply := watch.stop().Says("left out unless you name them: cloud", "host_key_changed", "last good definition", "no longer selected")
	for line := range strings.Lines(reply.Stdout) {
		if err := clitest.Validate("watch-event", line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	if strings.Count(reply.Stdout, `"check":"flag","from":"pass","to":"fail"`) != 1 {
		t.Error(reply)
	}
	w.leavesNothing(t, account)
	w.Run("audit", "verify").Exits(0)
}

// A freezer passes bytes on until it is told to drop them.
type freezer struct {
	net.Conn
	frozen *atomic.Bool
}

func (f freezer) Read(buffer []byte) (int, error) {
	for {
		if n, err := f.Conn.Read(buffer); err != nil || !f.frozen.Load() {
			return n, err
		}
	}
}

func TestWatchSeesABastionGoSilentAndComeBack(t *testing.T) {
	w := newWorld(t)
	server, account := w.lab.OpenSSH(sshtest.Options{}), w.lab.Add(sshtest.Account{})
	var frozen atomic.Bool
	port := sshtest.Listen(t, func(client net.Conn) { sshtest.Relay(freezer{client, &frozen}, server.Port, 0) })
	w.register("gate", account, port, server.Keys[0])
	w.box(account, server, "jump=gate")
	watch := w.watch(t, "box", "--timeout", "8s")
	watch.shows(`spark_remote_ready{target="box"} 1`)
	frozen.Store(true)
	watch.shows(`spark_remote_ready{target="box"} 0`)
	if text := watch.metrics(); strings.Contains(text, "check_status") {
		t.Errorf("old checks are still on show:\n%s", text)
	}
	frozen.Store(false)
	watch.shows(`spark_remote_ready{target="box"} 1`)
	watch.stop().Says("it answers again")
}

func TestARealPrometheusScrapesWatch(t *testing.T) {
	w := newWorld(t)
	w.openSSHBox()
	watch, port, config := w.watch(t), sshtest.FreePort(t), w.lab.Path("prometheus.yml")
	defer watch.stop()
	w.lab.Append(config, fmt.Sprintf("scrape_configs: [{job_name: w, scrape_interval: 1s, static_configs: [{targets: ['127.0.0.1:%d']}]}]\n", watch.port))
	prometheus := exec.Command(testenv.Need(t, "prometheus", "prometheus"), "--config.file="+config,
		"--storage.tsdb.path="+w.lab.Path("data"), fmt.Sprint("--web.listen-address=127.0.0.1:", port))
	if err := prometheus.Start(); err != nil {
		t.Fatal(err)
	}
	defer prometheus.Wait()
	defer prometheus.Process.Kill()
	testenv.Eventually(t, "Prometheus listens", func() bool { status, _ := ask("GET", port, "/-/ready", ""); return status == 200 })
	testenv.Eventually(t, "Prometheus has the verdict", func() bool {
		_, answer := ask("GET", port, "/api/v1/query?query=spark_remote_ready%3D%3D1", "")
		return strings.Contains(answer, `"target":"box"`)
	})
}
