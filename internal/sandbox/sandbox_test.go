//go:build linux

package sandbox

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/targets"
)

var label = Label{Owner: "0123", Target: "box", RunID: "4567"}

func prepare(t *testing.T, timeout time.Duration, argv ...string) *Job {
	t.Helper()
	job, err := Prepare(label, targets.Target{Backend: targets.Local, Processes: 16}, lane.Command{Argv: argv, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// alone runs the supervisor in a bare process namespace, with no client watching.
func alone(t *testing.T, job *Job, input string) (stdout, stderr string, status int) {
	t.Helper()
	bare := exec.Command(testenv.Need(t, "bwrap", "bubblewrap"), slices.Concat(
		strings.Fields("--unshare-all --as-pid-1 --die-with-parent --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp --tmpfs /sys --chdir /"), job.SupervisorArgv(""))...)
	var out, errs strings.Builder
	bare.Stdin, bare.Stdout, bare.Stderr = strings.NewReader(input), &out, &errs
	bare.Run()
	return out.String(), errs.String(), bare.ProcessState.ExitCode()
}

func TestTheSupervisorHoldsWithoutAClient(t *testing.T) {
	for cause, job := range map[string]*Job{
		lane.CauseTime:      prepare(t, time.Second, "sh", "-c", "trap '' TERM; sleep 30; echo survived"),
		lane.CauseProcesses: prepare(t, time.Minute, "sh", "-c", "for i in $(seq 40); do sleep 30 & done; wait; echo survived"),
	} {
		if stdout, stderr, status := alone(t, job, string(job.goAhead())); stdout != "" || status != ExitKilled || !strings.Contains(stderr, " cause "+cause+"\n") {
			t.Errorf("%s: exit %d, %q, %q", cause, status, stdout, stderr)
		}
	}
}

func TestNothingRunsUnlessTheGoAheadArrivesWhole(t *testing.T) {
	job := prepare(t, time.Minute, "echo", "ran")
	job.command.Secrets = []lane.Secret{{Name: "A", Value: "1\n2"}}
	whole := string(job.goAhead())
	for cut := range len(whole) + 1 {
		if stdout, _, _ := alone(t, job, whole[:cut]); (stdout != "") != (cut == len(whole)) {
			t.Errorf("%q gave %q", whole[:cut], stdout)
		}
	}
}

func TestTheSupervisorRefusesToRunOutsideASandbox(t *testing.T) {
	argv := prepare(t, time.Minute, "echo", "ran").SupervisorArgv("")
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err == nil || !strings.Contains(string(out), "no process namespace") {
		t.Errorf("%v: %q", err, out)
	}
}

func TestBadCommandsAreRefused(t *testing.T) {
	withSecret := func(name, value string) lane.Command {
		return lane.Command{Argv: []string{"true"}, Timeout: time.Second, Secrets: []lane.Secret{{Name: name, Value: value}}}
	}
	for _, command := range []lane.Command{
		{Timeout: time.Second}, {Argv: []string{""}, Timeout: time.Second}, {Argv: []string{"-c"}, Timeout: time.Second},
		{Argv: []string{"echo", "\x00"}, Timeout: time.Second}, {Argv: []string{"true"}},
		withSecret("", "x"), withSecret("1A", "x"), withSecret("A B", "x"), withSecret("PATH", "x"), withSecret("https_proxy", "x"),
		withSecret("sr_program", "x"), withSecret("A", strings.Repeat("x", 128<<10)),
	} {
		if _, err := Prepare(label, targets.Target{Backend: targets.Local}, command); err == nil || fault.From(err).Next.Command == "" {
			t.Errorf("%.100v: %v", command, err)
		}
	}
}

func TestMarksAreTakenOutHoweverStderrIsSplit(t *testing.T) {
	mark := "\x1e" + label.String() + " "
	testenv.Property(t, func(t *rapid.T) {
		// No piece, nor any run of them, is a whole mark.
		piece := rapid.SampledFrom([]string{"a", "\n", "\x1e", "\xff", mark[:9], mark[:len(mark)-1], mark + strings.Repeat("x", maxMark)})
		before, after := strings.Join(rapid.SliceOf(piece).Draw(t, "before"), ""), strings.Join(rapid.SliceOf(piece).Draw(t, "after"), "")
		var out bytes.Buffer
		var marks []string
		filter := newMarkFilter(label, &out, func(kind, value string) { marks = append(marks, kind+"="+value) })
		for chunk := range slices.Chunk([]byte("warning"+mark+"ready\n"+before+mark+"cause disk\n"+after), rapid.IntRange(1, 200).Draw(t, "size")) {
			filter.Write(chunk)
		}
		filter.flush()
		if out.String() != before+after || string(filter.complaint) != "warning" || !slices.Equal(marks, []string{"ready=", "cause=disk"}) {
			t.Fatalf("out %q, complaint %q, marks %q", &out, filter.complaint, marks)
		}
	})
}

func TestOnlyASupervisorHasALabel(t *testing.T) {
	if got, ok := FindLabel(prepare(t, time.Second, "echo", Label{"a", "b", "c"}.String()).SupervisorArgv("", "1")); !ok || got != label {
		t.Errorf("got %v", got)
	}
	if got, ok := FindLabel([]string{"grep", "-r", "-e", supervisorName, label.String()}); ok {
		t.Errorf("a process that mentions a label has %v", got)
	}
}
