//go:build linux

package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

// A simulator stands for hosts that have processors of their own. Each speaks real SSH behind a delay,
// but runs nothing: it gives the facts that the track's real sshd gave, under the caller's nonce.
type simulator struct {
	config *ssh.ServerConfig
	facts  func(command, input string) []string // only the first call reaches the real server
}

func newSimulator(t track) *simulator {
	pem, _ := os.ReadFile(string(t.server.Keys[0]))
	hostKey, err := ssh.ParsePrivateKey(pem)
	if err != nil {
		t.b.Fatal(err)
	}
	s := &simulator{config: &ssh.ServerConfig{
		PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil },
	}}
	s.config.AddHostKey(hostKey)
	t.Register("real", t.account, t.server.Port, t.server.Keys[0])
	var once sync.Once
	var facts []string
	s.facts = func(command, input string) []string {
		once.Do(func() { facts = t.realFacts(command, input) })
		return facts
	}
	return s
}

// realFacts runs a probe on the real server, and returns its lines without their nonce.
func (t track) realFacts(command, input string) (facts []string) {
	args := strings.Fields(fmt.Sprintf("%s -p %d %s@127.0.0.1", t.sshOptions(), t.server.Port, t.account))
	login := exec.Command("ssh", append(args, command)...)
	stdin, _ := login.StdinPipe() // It stays open, since its end would stop the probe.
	go io.WriteString(stdin, input+"\n\n")
	output, _ := login.Output()
	for line := range strings.Lines(string(output)) {
		if fact, framed := strings.CutPrefix(line, nonceOf(input)+" "); framed {
			facts = append(facts, fact)
		}
	}
	return facts
}

// nonceOf reads the line "#SR1 NONCE SECONDS" that starts a loader's input.
func nonceOf(input string) (nonce string) {
	fmt.Sscanf(strings.TrimLeft(input, "\n"), "#SR1 %s", &nonce)
	return nonce
}

func (s *simulator) serve(conn net.Conn) {
	far := sshtest.Distant(conn, farAway)
	defer far.Close()
	_, sessions, requests, err := ssh.NewServerConn(far, s.config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range sessions {
		if session, requests, err := offer.Accept(); err == nil {
			s.run(session, requests)
		}
	}
}

func (s *simulator) run(session ssh.Channel, requests <-chan *ssh.Request) {
	defer session.Close()
	request := <-requests
	for request != nil && request.Type != "exec" { // parallel-ssh sends variables first.
		request = <-requests
	}
	var run struct{ Command string }
	if request == nil || ssh.Unmarshal(request.Payload, &run) != nil {
		return
	}
	request.Reply(true, nil)
	if run.Command != "true" {
		io.WriteString(session, s.answer(run.Command, readInput(session)))
	}
	session.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{0}))
}

func readInput(session io.Reader) string {
	var input strings.Builder
	for reader := bufio.NewReader(session); ; {
		line, err := reader.ReadString('\n')
		input.WriteString(line)
		if err != nil || line == "#SR1-END\n" {
			return input.String()
		}
	}
}

func (s *simulator) answer(command, input string) string {
	var output strings.Builder
	output.WriteString("SR1-READY\n")
	nonce := nonceOf(input)
	for _, fact := range s.facts(command, input) {
		if strings.HasPrefix(fact, "clock ") {
			fact = fmt.Sprintf("clock %.3f\n", float64(time.Now().UnixMilli())/1000)
		}
		output.WriteString(nonce + " " + fact)
	}
	return output.String()
}

// fleet returns a track with a home of its own, and that many simulated hosts that have each had a doctor.
func (s *simulator) fleet(t track, count int) (fleet track, ports []int) {
	t.User = clitest.New(t.b)
	for i := range count {
		ports = append(ports, sshtest.Listen(t.b, s.serve))
		t.Register(fmt.Sprint("box", i), t.account, ports[i], t.server.Keys[0])
	}
	t.Run("doctor", "--all").Exits(0)
	return t, ports
}

// BenchmarkSimulatedFleet gives the figures of docs/performance.md that measure the client alone.
func BenchmarkSimulatedFleet(b *testing.B) {
	b.Run("200-hosts", func(b *testing.B) { besideParallelSSH(newTrack(b), 200) })
	b.Run("1000-hosts", func(b *testing.B) { besideParallelSSH(newTrack(b), 1000) })
	b.Run("10000-hosts", func(b *testing.B) { tenThousandHosts(newTrack(b)) })
}

// besideParallelSSH tunes the peer: 256 at once, the cheapest key exchange, and only one pin to read.
func besideParallelSSH(t track, count int) {
	t, ports := newSimulator(t).fleet(t, count)
	hosts, pin := t.Lab.Path("hosts"), t.Lab.Path("pin")
	for _, port := range ports {
		t.Lab.Append(hosts, rig.Address(t.account, port)+"\n")
	}
	t.Lab.Append(pin, "simulated "+t.server.Keys[0].Public()+"\n")
	// Of two values for an option, ssh takes the first.
	options := fmt.Sprintf("-o HostKeyAlias=simulated -o UserKnownHostsFile=%s %s %s", pin, tuning, t.sshOptions())
	laps := t.race(3, t.ours("doctor --all"), t.peer("parallel-ssh", "pssh", "-p", "256", "-h", hosts, "-x", options, "true"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-pssh")
	t.b.ReportMetric(laps[0].cpu/laps[1].cpu, "x-pssh-cpu")
	t.b.ReportMetric(laps[0].cpu/float64(count), "cpu-ms/host")
}

func tenThousandHosts(t track) {
	hosts := newSimulator(t)
	large, _ := hosts.fleet(t, 10_000)
	small, _ := hosts.fleet(t, 1000)
	running := large.Start("doctor", "--all", "--json")
	t.b.ReportMetric(float64(running.PeakMemory())/1e6, "peak-MB")
	running.Reply().Exits(0)
	laps := t.race(3, large.ours("doctor --all"), small.ours("doctor --all"))
	t.b.ReportMetric(laps[0].clock/laps[1].clock, "x-1000-hosts")
}
