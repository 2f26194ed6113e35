package judge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// hostFacts maps a key to its values, one a line.
type hostFacts map[string]string

// absent, as a value, leaves the key out.
const absent = "\x00"

var probeSent = time.Unix(1_800_000_000, 0).UTC()

const roundTrip = 300 * time.Millisecond

// The host booted an hour before the probe was sent.
const quietKernel = `loadavg:0.50 0.40 0.30 1/200 4242
uptime:3600.00 7000.00
stat:btime 1799996400
/sys/devices/system/cpu/online:0-2,6
meminfo:SwapFree:  0 kB
vmstat:oom_kill 0`

func healthyHost() hostFacts {
	return hostFacts{
		"ostype": "Linux", "osrelease": "6.1.0", "hostname": "box", "arch": "x86_64", "os": `"Debian 12"`,
		"machine": "00112233445566778899aabbccddeeff", "boot": "first", "uid": "1000", "uid-map": "0 0 4294967295", "capabilities": "0000000000000000",
		"account": "uid=1000(agent) gid=1000(agent)", "groups": "1000(agent)|100(users)|",
		"variables": "HOME|PATH|", "credential-files": "", "login-shell": "/bin/bash",
		"tmp": "/tmp", "tmp-access": "edrwx", "tmp-mount": "rw,nosuid", "tmp-space": "104857600 52428800 1000000 900000",
		"disk": "/home/agent", "disk-space": "104857600 52428800 1000000 900000",
		"workspace": "/home/agent/app", "workspace-access": "edrwx", "workspace-mount": "rw",
		"memory-total": "8388608", "memory-available": "4194304", "memory-limits": "max|",
		"space": "4096 1000000 500000 1000 900 ext2/ext3 /", "space-count": "1",
		"kernel": quietKernel, "systemd": "running", "unit-count": "0",
		"clock": "1800000000.100000000", "listeners": "0.0.0.0:22|[::]:22|", "commands": "yy", "leftovers": "0",
	}
}

// A scene is a healthy host and a default target, but for what it sets.
type scene struct {
	toml    string // added to the target's file
	facts   hostFacts
	stuck   string // a check whose script did not end
	noise   evidence.Noise
	last    *evidence.Baseline
	refusal *evidence.SudoRefusal
	kills   *evidence.OOMKills
	release int // of the script, if that is not today's
}

func (s scene) evidence(t *testing.T) evidence.Evidence {
	t.Helper()
	target, err := targets.Parse("box.toml", []byte("version = 1\nhost = \"192.0.2.1\"\nuser = \"agent\"\n"+s.toml))
	if err != nil {
		t.Fatal(err)
	}
	e := evidence.Evidence{Target: target, Sent: probeSent, Noise: s.noise}
	e.Baseline, e.SudoRefusal = s.last, s.refusal
	facts := healthyHost()
	maps.Copy(facts, s.facts)
	for _, key := range slices.Sorted(maps.Keys(facts)) {
		for value := range strings.SplitSeq(facts[key], "\n") {
			if value != absent {
				e.Facts = append(e.Facts, evidence.Fact{Key: key, Value: value, Received: probeSent.Add(roundTrip)})
			}
		}
	}
	e.Script.Release, e.OOMKills = s.release, s.kills
	for _, c := range append(checks(), check{id: "kernel"}, check{id: "polkit"}) {
		if c.id != s.stuck {
			e.Facts = append(e.Facts, evidence.Fact{Key: "done", Value: c.id})
		}
	}
	return e
}

// A row wants a status, and a text in the summary or in a suggested command.
type row struct {
	name  string
	scene scene
	want  report.Status
	says  string
}

func judgeRows(t *testing.T, id string, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			verdict := judgeDoctor(r.scene.evidence(t))
			check := verdict.Checks[slices.IndexFunc(verdict.Checks, func(c report.Check) bool { return c.ID == id })]
			said := strings.Join(slices.Concat(suggestions(check), check.Details, []string{check.Summary}), "\n")
			if check.Status != r.want || !strings.Contains(said, r.says) {
				t.Errorf("got %s %q, want %s with %q", check.Status, said, r.want, r.says)
			}
			if finding := r.want == report.Warn || r.want == report.Fail; finding != (check.Next != nil) && r.scene.release == 0 {
				t.Errorf("a check that is %s has the next command %v", check.Status, check.Next)
			}
		})
	}
}

func suggestions(check report.Check) (commands []string) {
	for _, next := range []*report.Next{check.Next, check.Or} {
		if next != nil {
			commands = append(commands, next.Command)
		}
	}
	return commands
}

const expectEverything = `workspace = "~/app"
expect = {commands = ["git", "make"], min_disk_free = "1GiB", min_memory = "1GiB", gpus = 0, ports = [22]}`

func TestAHealthyHostPassesEveryCheckAndGivesItsFacts(t *testing.T) {
	s := scene{toml: expectEverything}
	s.last = judgeDoctor(s.evidence(t)).Memory.Baseline
	verdict := judgeDoctor(s.evidence(t))
	for _, check := range verdict.Checks {
		if check.Status != report.Pass || check.Source != report.Target {
			t.Errorf("got %+v", check)
		}
	}
	facts := verdict.Facts
	if facts.OS != "Debian 12" || facts.Kernel != "Linux 6.1.0" || facts.UID != "1000" || facts.MemoryBytes != 8<<30 || facts.DiskFreeBytes != 50<<30 {
		t.Errorf("got %+v", facts)
	}
	if facts.MachineID == "" || strings.Contains(healthyHost()["machine"], facts.MachineID) {
		t.Errorf("the machine id %q is no digest", facts.MachineID)
	}
}

func TestNoDoctorCheckPassesOnSilence(t *testing.T) {
	for _, toml := range []string{"", expectEverything} {
		e := scene{toml: toml, last: judgeDoctor(scene{}.evidence(t)).Memory.Baseline}.evidence(t)
		e.Facts = nil
		for _, check := range judgeDoctor(e).Checks {
			required := []string{"system", "privilege"}
			if toml != "" {
				required = append(required, "workspace", "commands", "disk", "memory", "gpu", "listeners")
			}
			if check.Status == report.Pass || (slices.Contains(required, check.ID) && check.Status != report.Fail) {
				t.Errorf("with no facts, got %+v", check)
			}
		}
	}
}

func TestIgnoreCannotHidePrivilege(t *testing.T) {
	e := scene{facts: hostFacts{"uid": "0", "tmp-mount": "ro"}}.evidence(t)
	e.Target.Expect.Ignore = []string{"privilege", "tmp"} // as a caller that skips validation might
	for _, check := range judgeDoctor(e).Checks {
		if want := map[string]report.Status{"privilege": report.Fail, "tmp": report.Skip}[check.ID]; want != "" && check.Status != want {
			t.Errorf("got %+v, want %s", check, want)
		}
	}
	e.SudoRefusal = &evidence.SudoRefusal{Time: time.Now(), Stamp: "7"}
	if input := doctorInput(e.Target, e.Memory); input != "tmp,workspace,commands|7||" {
		t.Errorf("the script is given %q", input)
	}
}

func TestHostileFactsStayShortPrintableAndQuoted(t *testing.T) {
	const attack = "$(attack)"
	pieces := []string{attack, "/" + attack, "/etc/" + attack, attack + "_TOKEN", "@" + attack, "9(" + attack + ")", "'", `\`, "|", " ", ",", "%s", "0", "-1",
		"\x1b[2J", "\u202e", "\xff", "9223372036854775807", strings.Repeat("9", 40), strings.Repeat("x", 3000), "NOPASSWD", "permit nopass agent", "x0:0", ":",
		"1 9 0 9 9 t /", "SubState=failed Id=", "1 1 1 ", "0, 1, 1", "1 2 0:3 / /" + attack + " rw - ext4 a ro"}
	keys := append(slices.Sorted(maps.Keys(healthyHost())), "writable", "sudo", "sudo-said", "sudo-file", "sudo-stamp", "doas", "gpus", "gpu-exit",
		"ext4", "read-only", "unit", "group", "process", "polkit", "gpu-use", "gpu-errors", "gpu-remap", "gpu-slowed")
	random := rand.New(rand.NewPCG(4, 4))
	last := judgeDoctor(scene{}.evidence(t)).Memory.Baseline
	for round := range 2000 {
		s := scene{toml: []string{"", expectEverything}[round%2], facts: hostFacts{}, last: last}
		for range 1 + random.IntN(12) {
			s.facts[keys[random.IntN(len(keys))]] += pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]
		}
		for _, check := range judgeDoctor(s.evidence(t)).Checks {
			unprintable := strings.ContainsFunc(check.Summary+strings.Join(check.Details, ""), func(r rune) bool { return !unicode.IsPrint(r) })
			if unprintable || len(check.Summary) > 2000 || strings.Contains(check.Summary, "%!") {
				t.Fatalf("%q gave %q", s.facts, check.Summary)
			}
			for _, command := range suggestions(check) {
				if strings.Contains(outsideQuotes(command), attack) {
					t.Fatalf("%q gave the command %s", s.facts, command)
				}
			}
		}
	}
}

func outsideQuotes(command string) (bare string) {
	quoted, escaped := false, false
	for _, r := range command {
		switch {
		case escaped:
			escaped = false
		case r == '\'':
			quoted = !quoted
		case !quoted:
			escaped, bare = r == '\\', bare+string(r)
		}
	}
	return bare
}

func manifest(axis, value string) string { return fmt.Sprintf("manifest.%s = %q\n", axis, value) }

func TestExpectIgnoreTakesExactlyTheChecksThatAreNotRequired(t *testing.T) {
	for _, c := range checks() {
		_, err := targets.Parse("box.toml", fmt.Appendf(nil, "version = 1\nhost = 'a'\nuser = 'u'\nexpect.ignore = [%q]\n", c.id))
		if (err != nil) != c.required {
			t.Errorf("%s: required is %t, and ignoring it gives: %v", c.id, c.required, err)
		}
	}
}
