package judge

import (
	"encoding/json"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// stored is the baseline that a scene leaves, as a receipt gives it back.
func (s scene) stored(t *testing.T) (baseline *evidence.Baseline) {
	t.Helper()
	encoded, _ := json.Marshal(judgeDoctor(s.evidence(t)).Memory.Baseline)
	if err := json.Unmarshal(encoded, &baseline); err != nil {
		t.Fatal(err)
	}
	return baseline
}

func TestJudgeDrift(t *testing.T) {
	from := func(was, is hostFacts) scene { return scene{last: scene{facts: was}.stored(t), facts: is} }
	blind := scene{last: scene{}.stored(t), stuck: "listeners", facts: hostFacts{"listeners": absent}}
	nfs := hostFacts{"listeners": "0.0.0.0:22|0.0.0.0:40001|"}
	judgeRows(t, "drift", []row{
		{"first doctor", scene{}, report.Skip, "no earlier"},
		{"same", from(nil, nil), report.Pass, "no change since Fri 15 Jan 08:00"},
		{"reboot and less room", from(nil, hostFacts{"boot": "second", "disk-space": "104857600 40000000 9 9", "memory-available": "3000000"}), report.Pass, ""},
		{"another order", from(nil, hostFacts{"groups": "100(users)|1000(agent)|", "listeners": "[::]:22|0.0.0.0:22|"}), report.Pass, ""},
		{"groups", from(nil, hostFacts{"groups": "44(video)|"}), report.Warn, "joined group video; left group users"},
		{"sudo", from(nil, hostFacts{"sudo": "0", "sudo-said": "(ALL) NOPASSWD; ALL|"}), report.Warn, "sudo changed from none to with no password"},
		{"first listener", from(hostFacts{"listeners": ""}, hostFacts{"listeners": "0.0.0.0:8888|"}), report.Warn, "new listener 0.0.0.0:8888"},
		{"closed listener", from(nil, hostFacts{"listeners": "0.0.0.0:22|"}), report.Warn, "closed listener [::]:22"},
		{"renumbered by a reboot", from(nfs, hostFacts{"boot": "second", "listeners": "0.0.0.0:22|0.0.0.0:50001|"}), report.Pass, ""},
		{"renumbered without one", from(nfs, hostFacts{"listeners": "0.0.0.0:22|0.0.0.0:50001|"}), report.Warn, "new listener 0.0.0.0:50001"},
		{"one more after a reboot", from(nfs, hostFacts{"boot": "second", "listeners": "0.0.0.0:22|0.0.0.0:50001|0.0.0.0:50002|"}), report.Warn, "50002"},
		{"kernel", from(nil, hostFacts{"osrelease": "6.2.0"}), report.Warn, "from Linux 6.1.0 to Linux 6.2.0"},
		{"machine", from(nil, hostFacts{"machine": "ffeeddccbbaa99887766554433221100"}), report.Warn, "machine id changed"},
		{"GPUs gone", from(hostFacts{"gpu-exit": "0", "gpus": twoGPUs}, nil), report.Warn, "to no GPU"},
		{"a stuck tool is no change", blind, report.Pass, ""},
		{"nor does it lose one", scene{last: blind.stored(t), facts: hostFacts{"listeners": "*:80|"}}, report.Warn, "new listener [::]:80"},
	})
}
