package judge

import (
	"maps"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// sandboxFacts maps a key to its values, parted by commas. An empty value leaves the key out.
type sandboxFacts map[string]string

func judgeSandbox(kind string, changes sandboxFacts) []report.Check {
	target := targets.Target{Name: "box", Backend: kind, Image: "img", CPU: 1, Memory: 128 << 20, Processes: 64, Scratch: 16 << 20,
		Manifest: capability.Manifest{Network: capability.NetworkOff, Secrets: capability.SecretsNone, Privilege: capability.PrivilegeNonRoot}}
	facts := sandboxFacts{"interface": "lo,sit0", "routes": "listed", "route": "lo", "variable": "PATH,HOME", "uid": "65534",
		"CapEff": "0000", "CapPrm": "0000", "CapBnd": "0000", "NoNewPrivs": "1", "Seccomp": "2", "mount": "/ ro,/usr ro", "scratch_kib": "16384", "scratch_writable": "yes"}
	switch kind {
	case targets.Local:
		maps.Copy(facts, sandboxFacts{"data_kib": "4325376", "processes": "96", "cores": "1"})
	case targets.Docker:
		maps.Copy(facts, sandboxFacts{"group_memory": "134217728", "group_processes": "96", "group_cpu": "100000 100000"})
	case "gvisor":
		target.Backend, target.Runtime = targets.Docker, "runsc"
		maps.Copy(facts, sandboxFacts{"gvisor": "yes", "Seccomp": "0", "NoNewPrivs": "", "memory_kib": "131072", "processes": "96"})
	case targets.Modal:
		target.Manifest.Privilege = capability.PrivilegeRoot
		maps.Copy(facts, sandboxFacts{"uid": "0", "CapEff": "a80405fb", "mount": "/ rw", "Seccomp": "0", "memory_kib": "486539264"})
	}
	maps.Copy(facts, changes)
	e := evidence.Evidence{Target: target, Finished: true}
	for key, values := range facts {
		for value := range strings.FieldsFuncSeq(values, func(r rune) bool { return r == ',' }) {
			e.Facts = append(e.Facts, evidence.Fact{Key: key, Value: value})
		}
	}
	return judgeIsolation(e).Checks
}

func TestIsolationFailsExactlyTheBrokenPromise(t *testing.T) {
	for _, c := range []struct{ kind, key, value, fails string }{
		{"local", "", "", ""}, {"docker", "", "", ""}, {"gvisor", "", "", ""}, {"modal", "", "", ""},
		{"local", "route", "lo,eth0", "network"}, {"modal", "route", "eth0", ""}, {"docker", "route", "sit0", "network"},
		{"docker", "interface", "lo,eth0", "network"}, {"modal", "interface", "lo,eth0", ""}, {"local", "routes", "", "network"},
		{"local", "variable", "PATH,HF_TOKEN", "secrets"}, {"docker", "variable", "DB_PASSWORD", "secrets"}, {"modal", "variable", "MODAL_TOKEN_SECRET", "secrets"},
		{"local", "uid", "0", "privilege"}, {"gvisor", "uid", "0", "privilege"}, {"modal", "uid", "root", "privilege"},
		{"docker", "CapBnd", "00000000a80425fb", "privilege"}, {"local", "CapEff", "", "privilege"},
		{"docker", "Seccomp", "0", "syscalls"}, {"local", "NoNewPrivs", "0", "syscalls"}, {"docker", "gvisor", "yes", ""},
		{"local", "mount", "/ ro,/usr rw", "filesystem"}, {"docker", "mount", "/ ro,/ rw", "filesystem"}, {"docker", "socket", "/run/docker.sock", "filesystem"},
		{"docker", "group_memory", "max", "memory"}, {"docker", "group_memory", "9223372036854771712", "memory"},
		{"local", "data_kib", "unlimited", "memory"}, {"gvisor", "memory_kib", "9223372036854775807", "memory"},
		{"docker", "group_cpu", "-1 100000", "cpu"}, {"docker", "group_cpu", "max 100000", "cpu"}, {"docker", "group_cpu", "5 0", "cpu"}, {"local", "cores", "2", "cpu"},
		{"docker", "group_processes", "max", "processes"}, {"gvisor", "processes", "97", "processes"},
		{"local", "scratch_kib", "32768", "scratch"}, {"docker", "scratch_kib", "0", "scratch"},
		{"docker", "scratch_writable", "", "scratch"}, {"local", "scratch_writable", "", "scratch"},
	} {
		var failing []string
		for _, check := range judgeSandbox(c.kind, sandboxFacts{c.key: c.value}) {
			if check.Status == report.Fail {
				failing = append(failing, check.ID)
			}
		}
		if got := strings.Join(failing, ","); got != c.fails {
			t.Errorf("%s with %s=%q fails %q, want %q", c.kind, c.key, c.value, got, c.fails)
		}
	}
}

func TestIsolationSeesThroughARuntimeThatIsOnlyCalledRunsc(t *testing.T) {
	for _, check := range judgeSandbox("gvisor", sandboxFacts{"gvisor": "", "Seccomp": "2", "NoNewPrivs": "1"}) {
		if check.ID == "syscalls" && check.Status == report.Fail {
			return
		}
	}
	t.Error("syscalls did not fail")
}

func TestIsolationNeverPassesOnSilence(t *testing.T) {
	for _, target := range []targets.Target{{Backend: targets.Local}, {Backend: targets.Docker}, {Backend: targets.Docker, Runtime: "runsc"}, {Backend: targets.Modal}} {
		for _, check := range judgeIsolation(evidence.Evidence{Target: target, Finished: true}).Checks {
			if check.Status != report.Fail || check.Next == nil {
				t.Errorf("%s: %+v", target.Backend, check)
			}
		}
	}
}
