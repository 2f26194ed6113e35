//go:build linux

package check

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestWatchKeepsItsLoginAndFollowsEdits(t *testing.T) {
	w := rig.NewWorld(t)
	server, account, flag := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{}), w.LabFile("")
	w.Box(account, server, "expect.ignore=listeners,drift,leftovers")
	w.Register("stuck", account, sshtest.Listen(t, func(c net.Conn) { io.Copy(io.Discard, c) }), server.Keys[0], "connect_timeout=1m")
	w.Write("targets/cloud.toml", "version = 1\nbackend = 'modal'\n")
	w.Write("profiles/web.toml", "version = 1\n"+rig.Check("file", flag, "name", "flag"))
	w.Run("set", "box", "use=web").Exits(0)
	watch := w.Watch(t, "--all", "--json", "--timeout", "2m")
	watch.Shows(`spark_remote_ready{target="box"} 1`)
	watch.Rounds(1)
	receipt := w.Read("state/doctors/box.json")[:50]
	watch.Rounds(2)
	if now := w.Read("state/doctors/box.json")[:50]; now != receipt {
		t.Errorf("a round made the doctor fresher: %s, then %s", receipt, now)
	}
	if records := strings.Count(w.Read("state/audit.jsonl"), `"action":"doctor"`); records != 1 {
		t.Errorf("%d rounds were audited", records)
	}

	os.Remove(flag)
	watch.Shows(`{check="flag",target="box"} 2`)
	w.Run("smoke", "box").Exits(3)
	w.Write("profiles/web.toml", "version = 1\n[[check]]\nfiel = 1")
	watch.Shows(`{check="definition",target="box"} 1`)
	w.Lab.Append(flag, "")
	watch.Shows(`{check="flag",target="box"} 0`)
	w.Write("profiles/web.toml", "version = 1\n"+rig.Check("file", flag, "name", "renamed"))
	watch.Shows(`{check="renamed",target="box"} 0`)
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
		if status, _ := rig.Ask(test.method, watch.Port, test.path, test.host); status != test.want {
			t.Errorf("%v gave %d", test, status)
		}
	}

	w.Write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", server.Port, w.Lab.NewKey("ed25519", "").Public()))
	watch.Shows(`spark_remote_ready{target="box"} 0`)
	if text := watch.Metrics(); strings.Contains(text, `{check="renamed"`) || server.Logged("Accepted") != 1 {
		t.Errorf("after a changed key:\n%s", text)
	}
	os.Remove(w.Home + "/targets/box.toml")
	testenv.Eventually(t, "box is gone", func() bool { return !strings.Contains(watch.Metrics(), "box") })
	reply := watch.Stop().Says("left out unless you name them: cloud", "host_key_changed", "last good definition", "no longer selected")
	for line := range strings.Lines(reply.Stdout) {
		if err := clitest.Validate("watch-event", line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	if strings.Count(reply.Stdout, `"check":"flag","from":"pass","to":"fail"`) != 1 {
		t.Error(reply)
	}
	w.LeavesNothing(t, account)
	w.Run("audit", "verify").Exits(0)
}

func TestARealPrometheusScrapesWatch(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	watch, port, config := w.Watch(t), sshtest.FreePort(t), w.Lab.Path("prometheus.yml")
	defer watch.Stop()
	w.Lab.Append(config, fmt.Sprintf("scrape_configs: [{job_name: w, scrape_interval: 1s, static_configs: [{targets: ['127.0.0.1:%d']}]}]\n", watch.Port))
	prometheus := exec.Command(testenv.Need(t, "prometheus", "prometheus"), "--config.file="+config,
		"--storage.tsdb.path="+w.Lab.Path("data"), fmt.Sprint("--web.listen-address=127.0.0.1:", port))
	if err := prometheus.Start(); err != nil {
		t.Fatal(err)
	}
	defer prometheus.Wait()
	defer prometheus.Process.Kill()
	testenv.Eventually(t, "Prometheus listens", func() bool { status, _ := rig.Ask("GET", port, "/-/ready", ""); return status == 200 })
	testenv.Eventually(t, "Prometheus has the verdict", func() bool {
		_, answer := rig.Ask("GET", port, "/api/v1/query?query=spark_remote_ready%3D%3D1", "")
		return strings.Contains(answer, `"target":"box"`)
	})
}

func TestAKeptLoginNeverOutranksALaterFailure(t *testing.T) {
	w := rig.NewWorld(t)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}))
	watch := w.Watch(t)
	watch.Shows(`spark_remote_ready{target="box"} 1`)
	if err := os.WriteFile(w.Lab.AuthorizedKeys, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	w.Run("doctor", "--json").Fails(1, report.AuthRejected)
	watch.Shows(`spark_remote_ready{target="box"} 0`)
	watch.Rounds(2)
	w.Run("status", "--json").Fails(1, report.AuthRejected)
	watch.Shows(`spark_remote_ready{target="box"} 0`)
}
