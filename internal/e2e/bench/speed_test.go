//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

const (
	farAway = 50 * time.Millisecond
	tuning  = "-o KexAlgorithms=curve25519-sha256"
)

// A track is one sshd, and a home in which to register ways to it.
type track struct {
	rig.World
	b       *testing.B
	account string
	server  *sshtest.Server
}

func newTrack(b *testing.B) track {
	lab := sshtest.New(b)
	return track{rig.World{User: clitest.New(b), Lab: lab}, b, lab.Anyone(), lab.OpenSSH(sshtest.Options{})}
}

// fleet returns a track with a home of its own, and that many distant hosts in it.
func (t track) fleet(count int) (fleet track, ports []int) {
	t.User = clitest.New(t.b)
	for i := range count {
		ports = append(ports, sshtest.Delay(t.b, t.server.Port, farAway))
		t.Register(fmt.Sprint("box", i), t.account, ports[i], t.server.Keys[0])
	}
	return t, ports
}

func (t track) sshOptions() string {
	return fmt.Sprintf("-F none -i %s -o UserKnownHostsFile=%s/known_hosts -o BatchMode=yes", t.Lab.Key, t.Home)
}

// A runner makes a fresh command for each round.
type runner func() *exec.Cmd

func (t track) ours(line string) runner {
	return func() *exec.Cmd { return t.Command(strings.Fields(line)...) }
}

func (t track) peer(program, debianPackage string, args ...string) runner {
	path := testenv.Need(t.b, program, debianPackage)
	return func() *exec.Cmd {
		command := exec.Command(path, args...)
		command.Env = t.Env
		return command
	}
}

// A lap holds medians in milliseconds. Its CPU time leaves out the server's.
type lap struct{ clock, cpu float64 }

// race takes the runners in turns, so that they share whatever else the machine does.
func (t track) race(rounds int, runners ...runner) []lap {
	clocks, cpus := make([][]float64, len(runners)), make([][]float64, len(runners))
	for range rounds {
		for i, run := range runners {
			command := run()
			started := time.Now()
			if out, err := command.CombinedOutput(); err != nil {
				t.b.Fatalf("%v: %v\n%.2000s", command, err, out)
			}
			clocks[i] = append(clocks[i], 1000*time.Since(started).Seconds())
			cpus[i] = append(cpus[i], 1000*(command.ProcessState.UserTime()+command.ProcessState.SystemTime()).Seconds())
		}
	}
	var laps []lap
	for i := range runners {
		slices.Sort(clocks[i])
		slices.Sort(cpus[i])
		laps = append(laps, lap{clocks[i][rounds/2], cpus[i][rounds/2]})
	}
	t.b.ReportMetric(0, "ns/op")
	t.b.ReportMetric(laps[0].clock, "ms")
	return laps
}

// BenchmarkSSH gives the figures of docs/performance.md. The peers only run true or
// ping; a doctor is whole, with its audit record and receipt.
func BenchmarkSSH(b *testing.B) {
	b.Run("near", func(b *testing.B) { oneHost(newTrack(b), 0) })
	b.Run("far", func(b *testing.B) { oneHost(newTrack(b), farAway) })
	b.Run("declared", func(b *testing.B) { declaredChecks(newTrack(b)) })
	b.Run("100-hosts", func(b *testing.B) { hundredHosts(newTrack(b)) })
	b.Run("playbook", func(b *testing.B) { againstAPlaybook(newTrack(b)) })
	b.Run("1000-hosts", func(b *testing.B) { thousandHosts(newTrack(b)) })
	b.Run("10000-registered", func(b *testing.B) { crowdedHome(newTrack(b)) })
}

func oneHost(t track, roundTrip time.Duration) {
	port := t.server.Port
	if roundTrip > 0 {
		port = sshtest.Delay(t.b, port, roundTrip)
	}
	t.Register("box", t.account, port, t.server.Keys[0])
	ssh := func(options string) runner {
		return t.peer("ssh", "openssh-client", strings.Fields(fmt.Sprintf("%s %s -p %d %s@127.0.0.1 true", t.sshOptions(), options, port, t.account))...)
	}
	laps := t.race(21, t.ours("doctor"), ssh(""), ssh(tuning), t.ours("smoke"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-ssh")
	t.b.ReportMetric(laps[0].clock/laps[2].clock, "x-tuned-ssh")
	t.b.ReportMetric(laps[3].clock/laps[0].clock, "smoke/doctor")
}

// declaredChecks mixes files, ports, packages, processes and users.
func declaredChecks(t track) {
	port := sshtest.Delay(t.b, t.server.Port, farAway)
	for _, count := range []int{0, 200, 2000} {
		name := fmt.Sprint("checks-", count)
		t.Register(name, t.account, port, t.server.Keys[0])
		text := t.Read("targets/" + name + ".toml")
		for i := range count {
			switch kind := i % 10; kind {
			case 0:
				text += rig.Check("port", 1000+i, "absent", true, "level", "warn")
			case 1, 2, 3:
				text += rig.Check([]string{"", "package", "process", "user"}[kind], fmt.Sprint("gone", i), "absent", true)
			default:
				text += rig.Check("file", t.LabFile(""), "mode", "0644")
			}
		}
		t.Write("targets/"+name+".toml", text)
	}
	laps := t.race(11, t.ours("doctor checks-200"), t.ours("doctor checks-0"), t.ours("doctor checks-2000"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "200-x-plain")
	t.b.ReportMetric(laps[2].clock/laps[0].clock, "2000-x-200")
}

func hundredHosts(t track) {
	t, ports := t.fleet(100)
	hosts, inventory, options := t.Lab.Path("hosts"), t.Lab.Path("inventory"), t.sshOptions()+" "+tuning
	for _, port := range ports {
		t.Lab.Append(hosts, fmt.Sprintf("%s@127.0.0.1:%d\n", t.account, port))
		t.Lab.Append(inventory, fmt.Sprintf("box%d ansible_host=127.0.0.1 ansible_port=%[1]d ansible_user=%s\n", port, t.account))
	}
	t.Env = append(t.Env, "LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=1", "ANSIBLE_SSH_ARGS="+options, "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3")
	laps := t.race(5, t.ours("doctor --all"),
		t.peer("parallel-ssh", "pssh", "-p", "64", "-h", hosts, "-x", options, "true"),
		t.peer("ansible", "ansible-core", "all", "-i", inventory, "-f", "50", "-m", "ping"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-pssh")
	t.b.ReportMetric(laps[0].cpu/laps[1].cpu, "x-pssh-cpu")
	t.b.ReportMetric(laps[0].clock/laps[2].clock, "x-ansible")
}

// againstAPlaybook asks 20 hosts about 12 files, 4 users and 4 ports.
func againstAPlaybook(t track) {
	t, ports := t.fleet(20)
	profile, playbook := "version = 1\n", "- hosts: all\n  gather_facts: false\n  tasks:\n"
	for i := range 20 {
		switch i % 5 {
		case 0:
			profile += rig.Check("name", fmt.Sprint("port", i), "port", t.server.Port)
			playbook += fmt.Sprintf("  - wait_for: {port: %d, timeout: 5}\n", t.server.Port)
		case 1:
			profile += rig.Check("name", fmt.Sprint("user", i), "user", "root")
			playbook += "  - getent: {database: passwd, key: root}\n"
		default:
			file := t.LabFile("")
			profile += rig.Check("file", file, "mode", "0644")
			playbook += fmt.Sprintf("  - {stat: {path: %s}, register: seen, failed_when: seen.stat.mode != '0644'}\n", file)
		}
	}
	t.Write("profiles/service.toml", profile)
	t.Write("play.yml", playbook)
	inventory := t.Lab.Path("inventory")
	for i, port := range ports {
		t.Run("set", fmt.Sprint("box", i), "use=service").Exits(0)
		t.Lab.Append(inventory, fmt.Sprintf("box%d ansible_host=127.0.0.1 ansible_port=%[1]d ansible_user=%s\n", port, t.account))
	}
	t.Env = append(t.Env, "LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=1", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3",
		"ANSIBLE_SSH_ARGS="+t.sshOptions()+" "+tuning+" -o ControlMaster=auto -o ControlPersist=10s")
	laps := t.race(1, t.ours("doctor --all"), t.peer("ansible-playbook", "ansible-core", "-i", inventory, "-f", "20", t.Home+"/play.yml"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-playbook")
}

// gentleDoctor is for hosts that share one machine, where 512 probes at once would run out of time.
const gentleDoctor = "doctor --all --parallel 128"

func thousandHosts(t track) {
	large, _ := t.fleet(1000)
	small, _ := t.fleet(100)
	running := large.Start(strings.Fields(gentleDoctor)...)
	t.b.ReportMetric(float64(running.PeakMemory())/1e6, "peak-MB")
	running.Reply().Exits(0)
	laps := t.race(3, large.ours(gentleDoctor), small.ours(gentleDoctor))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-100-hosts")
}

func crowdedHome(alone track) {
	crowded := alone
	crowded.User = clitest.New(alone.b)
	var pins strings.Builder
	for i, key := 0, alone.Lab.Key.Public(); i < 9_999; i++ {
		crowded.Write(fmt.Sprintf("targets/other%d.toml", i), fmt.Sprintf("version = 1\nhost = \"other%d.invalid\"\nuser = \"me\"\n", i))
		fmt.Fprintf(&pins, "other%d.invalid %s\n", i, key)
	}
	os.WriteFile(crowded.Home+"/known_hosts", []byte(pins.String()), 0o644)
	for _, t := range []track{alone, crowded} {
		t.Register("box", t.account, t.server.Port, t.server.Keys[0])
	}
	laps := alone.race(41, crowded.ours("doctor box"), alone.ours("doctor box"))
	alone.b.ReportMetric(laps[0].clock/laps[1].clock, "x-one-target")
}
