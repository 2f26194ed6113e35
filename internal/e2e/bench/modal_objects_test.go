//go:build linux

package bench

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

// BenchmarkModalObjects gives the figures of docs/performance.md: a doctor with 50 declared objects against one with none.
func BenchmarkModalObjects(b *testing.B) {
	service, u := modaltest.Start(b), clitest.New(b)
	port := netip.MustParseAddrPort(strings.TrimPrefix(service.URL, "http://")).Port()
	far := sshtest.Delay(b, int(port), 50*time.Millisecond)
	u.Env = append(append(u.Env, service.Environ()...), fmt.Sprint("MODAL_SERVER_URL=http://127.0.0.1:", far))

	functions := map[string]modaltest.Function{}
	held := modaltest.Holdings{
		Secrets: map[string][]string{}, Queues: map[string]int{}, Apps: map[string]modaltest.App{"shop": {Functions: functions}},
	}
	const bare = "version = 1\nbackend = 'modal'\n"
	mixed, classes := bare, bare
	for i := range 50 {
		name := fmt.Sprint("n", i)
		held.Secrets[name], held.Queues[name] = []string{"KEY"}, 1
		held.Volumes, held.Dicts = append(held.Volumes, name), append(held.Dicts, name)
		functions[name], functions["Class"+name+".*"] = modaltest.Function{}, modaltest.Function{}
		forms := []string{"secret = '%s'\nkeys = ['KEY']", "volume = '%s'", "dict = '%s'", "queue = '%s'", "function = 'shop/%s'"}
		mixed += "[[check]]\n" + fmt.Sprintf(forms[i%len(forms)], name) + "\n"
		classes += "[[check]]\nfunction = 'shop/Class" + name + "'\n"
	}
	service.Hold(held)
	u.Write("targets/bare.toml", bare)
	u.Write("targets/mixed.toml", mixed)
	u.Write("targets/classes.toml", classes)

	t := track{World: rig.World{User: u}, b: b}
	laps := t.race(11, t.ours("doctor bare"), t.ours("doctor mixed"), t.ours("doctor classes"))
	b.ReportMetric(laps[1].clock/laps[0].clock, "x-mixed")
	b.ReportMetric(laps[2].clock/laps[0].clock, "x-classes")
}
