package main

import (
	"fmt"
	"net"
	"runtime"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// ownNetwork moves the test, and what it starts, to a network with loopback
// alone. The thread is never unlocked, so it ends with the test.
func (w world) ownNetwork(t *testing.T) {
	testenv.NeedRoot(t, "for a network namespace")
	clitest.Binary(t)
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
		t.Fatal(err)
	}
	w.lab.Run(testenv.Need(t, "ip", "iproute2"), "link", "set", "lo", "up")
}

func TestDoctorFindsARealListener(t *testing.T) {
	for source, standIns := range map[string]map[string]string{"ss": {"unused": ""}, "proc": {"ss": "echo something else"}} {
		t.Run(source, func(t *testing.T) {
			w := newWorld(t)
			w.ownNetwork(t)
			listen := func(network, address string) {
				listener, err := net.Listen(network, address)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { listener.Close() })
			}
			for port := range 300 {
				listen("tcp4", fmt.Sprint("127.0.0.1:", 1000+port))
			}
			reply := w.doctor(w.lab.Add(sshtest.Account{}), w.prepared(w.standIns("/usr/bin", standIns)), "manifest.inbound=none")
			finds(t, reply.Exits(0), "listeners", report.Pass, "nothing listens")

			listen("tcp4", "0.0.0.0:8888")
			listen("tcp", ":443")
			reply = w.doctorAgain().Exits(1)
			finds(t, reply, "listeners", report.Fail, ":443, 0.0.0.0:8888", "inbound none")
			finds(t, reply, "drift", report.Warn, "new listener", "0.0.0.0:8888")

			w.Run("set", "box", "manifest.inbound=authenticated", "expect.ports=443").Exits(0)
			finds(t, w.doctorAgain().Exits(1), "listeners", report.Fail, "on 0.0.0.0:8888, which")
			w.Run("set", "box", "expect.ports=443,8888").Exits(0)
			finds(t, w.doctorAgain().Exits(0), "listeners", report.Pass, "443, 8888")
		})
	}
}
