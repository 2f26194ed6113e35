//go:build linux

package check

import (
	"fmt"
	"net"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func TestDoctorFindsARealListener(t *testing.T) {
	for source, standIns := range map[string]map[string]string{"ss": {"unused": ""}, "proc": {"ss": "echo something else"}} {
		t.Run(source, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.OwnNetwork(t)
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
			reply := w.Doctor(w.Lab.Add(sshtest.Account{}), w.Prepared(w.StandIns("/usr/bin", standIns)), "manifest.inbound=none")
			rig.Finds(t, reply.Exits(0), "listeners", report.Pass, "nothing listens")

			listen("tcp4", "0.0.0.0:8888")
			listen("tcp", ":443")
			reply = doctorAgain(w).Exits(1)
			rig.Finds(t, reply, "listeners", report.Fail, ":443, 0.0.0.0:8888", "inbound none")
			rig.Finds(t, reply, "drift", report.Warn, "new listener", "0.0.0.0:8888")

			w.Run("set", "box", "manifest.inbound=authenticated", "expect.ports=443").Exits(0)
			rig.Finds(t, doctorAgain(w).Exits(1), "listeners", report.Fail, "on 0.0.0.0:8888, which")
			w.Run("set", "box", "expect.ports=443,8888").Exits(0)
			rig.Finds(t, doctorAgain(w).Exits(0), "listeners", report.Pass, "443, 8888")
		})
	}
}
