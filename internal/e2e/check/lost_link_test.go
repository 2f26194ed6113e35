//go:build linux

package check

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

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

// freezable returns a port that leads to a server, until it is frozen.
func freezable(t *testing.T, server *sshtest.Server) (port int, frozen *atomic.Bool) {
	frozen = new(atomic.Bool)
	return sshtest.Listen(t, func(client net.Conn) { sshtest.Relay(freezer{client, frozen}, server.Port, 0) }), frozen
}

func TestWatchBlamesASilentBastionForAllBehindIt(t *testing.T) {
	w := rig.NewWorld(t)
	server, account := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{})
	port, frozen := freezable(t, server)
	w.Register("gate", account, port, server.Keys[0])
	w.Box(account, server, "jump=gate", "tags=prod,web")
	w.Register("other", account, server.Port, server.Keys[0], "jump=gate")
	watch := w.Watch(t, "box", "other", "--timeout", "10s")
	watch.Shows(`spark_remote_ready{target="box"} 1`)
	watch.Shows(`spark_remote_ready{target="other"} 1`)
	watch.Shows(`spark_remote_target_info{tags="prod,web",target="box",via="gate"} 1`)
	frozen.Store(true)
	watch.Shows(`spark_remote_error{code="connection_closed",hop="gate",target="box"} 1`)
	watch.Shows(`hop="gate",target="other"} 1`)
	text := watch.Metrics()
	promtool(t, text, "check", "metrics")
	if strings.Contains(text, "check_status") || !strings.Contains(text, `spark_remote_ready{target="box"} 0`) {
		t.Errorf("an old pass is still on show:\n%s", text)
	}
	frozen.Store(false)
	watch.Shows(`spark_remote_ready{target="box"} 1`)
	watch.Shows(`spark_remote_ready{target="other"} 1`)
	if text := watch.Metrics(); strings.Contains(text, "spark_remote_error") {
		t.Errorf("the error outlived its cause:\n%s", text)
	}
	watch.Stop().Says("at jump host gate: the link was lost", "it answers again").Omits("shell_unusable", ".bashrc")
}

func TestWatchSendsTheOperatorToTheJumpHostAtFault(t *testing.T) {
	w := rig.NewWorld(t)
	server, account := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Anyone()
	w.Register("gate", account, sshtest.Listen(t, func(client net.Conn) { client.Close() }), server.Keys[0])
	w.Register("box", account, server.Port, server.Keys[0], "jump=gate")
	told := func(args ...string) clitest.Reply {
		watch := w.Watch(t, args...)
		watch.Rounds(2)
		return watch.Stop()
	}
	told("box").Says("next, on gate:").Omits("on box")
	told("box", "--json").Says(`"hop":"gate"`)
}

func TestWatchDoesNotBlameTheBastionForALinkLostBehindIt(t *testing.T) {
	w := rig.NewWorld(t)
	server, account := w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{})
	port, frozen := freezable(t, server)
	w.Register("gate", account, server.Port, server.Keys[0])
	w.Register("box", account, port, server.Keys[0], "jump=gate")
	watch := w.Watch(t, "box", "--timeout", "10s")
	watch.Shows(`spark_remote_ready{target="box"} 1`)
	frozen.Store(true)
	watch.Shows(`spark_remote_error{code="connection_closed",hop="",target="box"} 1`)
	watch.Stop().Says("the link was lost").Omits("shell_unusable", "jump host")
}

func TestALinkLostInASessionIsNotBlamedOnTheShell(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Lab.OpenSSH(sshtest.Options{Config: []string{"LogLevel VERBOSE", "ForceCommand exec cat >/dev/null"}})
	port, frozen := freezable(t, server)
	w.Register("box", w.Lab.Anyone(), port, server.Keys[0])
	w.Run("doctor", "--json", "--timeout", "5s").Fails(1, report.ShellUnusable)

	doctor := w.Start("doctor", "--json", "--timeout", "5s")
	testenv.Eventually(t, "a second session starts", func() bool { return server.Logged("Starting session") == 2 })
	frozen.Store(true)
	doctor.Reply().Says("the link was lost").Fails(1, report.ConnectionClosed)
}
