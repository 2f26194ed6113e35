// Package demo tells spark-remote's story with nothing set up: the real
// commands, lane and probes, against an embedded loopback SSH server.
package demo

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// A Runner runs a command line in a home, and returns its exit status.
type Runner func(home string, out io.Writer, args ...string) int

// A Step is one command of the story.
type Step struct {
	Command    string `json:"command"`
	ExitStatus int    `json:"exit_status"`
}

type story struct {
	out   io.Writer
	run   Runner
	home  string
	steps []Step
	err   error
}

// Tell fails if any step ends otherwise than the story says.
func Tell(out io.Writer, run Runner) ([]Step, error) {
	if _, err := os.Stat("/bin/sh"); err != nil {
		return nil, fault.New(report.BackendUnavailable, fault.Ours("add --help"),
			"the demo plays the server too, and this machine has no /bin/sh for that; use a real host")
	}
	dir, err := os.MkdirTemp("", "spark-remote-demo-")
	if err != nil {
		return nil, fault.From(err)
	}
	defer os.RemoveAll(dir)
	private, signer := newKey()
	block, _ := ssh.MarshalPrivateKey(private, "demo")
	keyFile := filepath.Join(dir, "key")
	if err := os.WriteFile(keyFile, pem.EncodeToMemory(block), 0o600); err != nil {
		return nil, fault.From(err)
	}
	host, err := startServer(signer.PublicKey())
	if err != nil {
		return nil, fault.From(err)
	}
	defer host.listener.Close()
	service, err := startShop()
	if err != nil {
		return nil, fault.From(err)
	}
	defer service.close()

	s := &story{out: out, run: run, home: filepath.Join(dir, "home")}
	fmt.Fprintln(out, "An SSH server is listening on loopback, with a throwaway key and home.")
	s.step("Register it. The fingerprint comes by another route than the network.", 0,
		"add", "demo", "demo@"+host.listener.Addr().String(), "-i", keyFile, "--fingerprint", host.fingerprint(),
		"--set", "workspace="+service.orders)
	s.declare("Say what READY means: here, that a shop on the machine is healthy.", service.check())
	s.step("Doctor only reads, and installs nothing. The shop is down, and the cause comes first: its folder is gone.",
		1, "doctor", "demo")
	s.step("What else is going on there? That needs no shell either.", 0, "probe", "run", "vitals", "demo")
	s.step("Nothing may change on a machine that has no recent, passing doctor.", 3, "smoke", "demo")
	if err := service.repair(); err != nil {
		return nil, fault.From(err)
	}
	if s.step("The folder is back, and so is the shop. Other findings are true of this machine.", either, "doctor", "demo") == 1 {
		declare := append([]string{"set", "demo"}, s.concessions()...)
		s.step("Those findings are real. For the story's sake, declare them.", 0, declare...)
		s.step("", 0, "doctor", "demo")
	}
	s.step("Now a small change is allowed, and is proved to be cleaned up.", 0, "smoke", "demo")
	host.newHostKey()
	s.step("Someone else now answers at that address.", 4, "doctor", "demo")
	s.step("All of it, refusals too, is in a hash-chained log.", 0, "audit", "verify")
	if s.err == nil {
		fmt.Fprintln(out, "\nNothing is left of the demo. For a host of your own: spark-remote add NAME USER@HOST")
	}
	return s.steps, s.err
}

// either is the wanted status of a step that may be ready or not.
const either = -1

func (s *story) step(caption string, want int, args ...string) int {
	if s.err != nil {
		return 0
	}
	command := "spark-remote " + strings.Join(args, " ")
	fmt.Fprintln(s.out)
	if caption != "" {
		fmt.Fprintln(s.out, "#", caption)
	}
	fmt.Fprintln(s.out, "$", command)
	status := s.run(s.home, s.out, args...)
	s.steps = append(s.steps, Step{command, status})
	if status != want && (want != either || status > 1) {
		next := fault.Ours("demo")
		s.err = fault.New(report.CheckFailed, next, "the demo stopped, because `%s` exited %d", command, status)
	}
	return status
}

// declare adds a table to the target's file, as a person would with an editor.
func (s *story) declare(caption, table string) {
	if s.err != nil {
		return
	}
	fmt.Fprintf(s.out, "\n# %s\n$ cat >> targets/demo.toml\n%s", caption, table)
	s.appendToTarget(table)
}

func (s *story) appendToTarget(table string) {
	path := filepath.Join(s.home, "targets", "demo.toml")
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, fmt.Appendf(text, "\n%s", table), 0o644)
	}
	if err != nil {
		s.err = fault.From(err)
	}
}

// concessions are the settings with which this machine's doctor passes.
func (s *story) concessions() []string {
	var output bytes.Buffer
	var doctor report.Report
	s.run(s.home, &output, "doctor", "demo", "--json")
	json.Unmarshal(output.Bytes(), &doctor)
	var settings, ignored []string
	for _, result := range doctor.Results {
		for _, check := range result.Checks {
			if check.Status == report.Fail && check.ID == "privilege" {
				settings = append(settings, "manifest.privilege=root")
			} else if check.Status == report.Fail && check.Declared {
				// The machine has no tool with which to ask the shop.
				s.appendToTarget(
					"[[waive]]\ncheck = \"shop\"\nuntil = 9999-12-31\nreason = \"this machine can't ask\"\n")
				settings = append(settings, "tags=waived")
			} else if check.Status == report.Fail {
				ignored = append(ignored, check.ID)
			}
		}
	}
	if len(ignored) > 0 {
		settings = append(settings, "expect.ignore="+strings.Join(ignored, ","))
	}
	return settings
}
