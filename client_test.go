package sparkremote_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sparkremote "github.com/spark-remote/spark-remote"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/sshlane"
	"github.com/spark-remote/spark-remote/targets"
)

type fixture struct {
	*sparkremote.Client
	home   string
	lab    *sshtest.Lab
	server *sshtest.Server
	web    sparkremote.AddOptions // without a fingerprint
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	f := fixture{home: t.TempDir(), lab: sshtest.New(t)}
	f.server = f.lab.OpenSSH(sshtest.Options{})
	f.web = sparkremote.AddOptions{Host: "127.0.0.1", Port: f.server.Port, User: f.lab.Anyone(), IdentityFile: string(f.lab.Key), Tags: []string{"eu", "prod"}}
	if os.Geteuid() != 0 {
		f.web.Settings = []targets.Setting{{Key: "manifest.privilege", Value: "root"}} // the user may have sudo
	}
	var err error
	if f.Client, err = sparkremote.Open(sparkremote.Options{Home: f.home, Lanes: []sparkremote.Lane{sshlane.New(), {}}, Caller: "deployer"}); err != nil {
		t.Fatal(err)
	}
	return f
}

// expect returns a check of a method's results: that code, or with none a pass.
func expect(t *testing.T, code report.Code) func(report.Report, error) report.Report {
	return func(r report.Report, err error) report.Report {
		t.Helper()
		cause, _ := errors.AsType[*report.Error](err)
		if r.OK != (err == nil) || r.OK != (code == "") || (cause != nil && cause.Code != code) {
			t.Fatalf("want %q, got %#v with %+v", code, err, r)
		}
		return r
	}
}

func TestAClientFollowsTheRulesOfTheCommand(t *testing.T) {
	f, ctx, prod := newFixture(t), t.Context(), sparkremote.Selection{Tags: []string{"prod"}}
	expect(t, "")(f.Add(ctx, "web", f.web))
	expect(t, report.HostKeyUntrusted)(f.Doctor(ctx, prod, sparkremote.DoctorOptions{}))
	expect(t, report.HostKeyUntrusted)(f.Trust(ctx, "web", sparkremote.TrustOptions{}))
	expect(t, report.HostKeyUntrusted)(f.Trust(ctx, "web", sparkremote.TrustOptions{Fingerprint: f.lab.Key.Fingerprint()}))
	expect(t, "")(f.Trust(ctx, "web", sparkremote.TrustOptions{Fingerprint: f.server.Keys[0].Fingerprint()}))
	expect(t, report.DoctorStale)(f.Smoke(ctx, prod, sparkremote.SmokeOptions{}))
	expect(t, report.DoctorStale)(f.Probe(ctx, "smoke", prod))
	expect(t, report.Usage)(f.Probe(ctx, "uptime", prod))
	if f.server.Logged("Accepted") > 0 {
		t.Error("a refused call logged in")
	}
	if smoked := expect(t, "")(f.Smoke(ctx, prod, sparkremote.SmokeOptions{Doctor: true})); smoked.Results[0].Cleanup != report.Confirmed {
		t.Errorf("smoke: %+v", smoked)
	}

	// An untrusted key is graver than a missing lane, though it comes later.
	expect(t, "")(f.Add(ctx, "a-box", sparkremote.AddOptions{Backend: targets.Local}))
	expect(t, report.BackendUnavailable)(f.Doctor(ctx, sparkremote.Selection{All: true}, sparkremote.DoctorOptions{}))
	f.web.Port = f.lab.OpenSSH(sshtest.Options{}).Port
	expect(t, "")(f.Add(ctx, "z-new", f.web))
	expect(t, report.HostKeyUntrusted)(f.Doctor(ctx, sparkremote.Selection{All: true}, sparkremote.DoctorOptions{}))

	expect(t, "")(f.Remove("web"))
	expect(t, report.TargetUnknown)(f.Remove("web"))
	if log, _ := os.ReadFile(filepath.Join(f.home, "state", "audit.jsonl")); strings.Count(string(log), ` via go:deployer"`) != strings.Count(string(log), "\n") || len(log) == 0 {
		t.Errorf("not every record names the caller:\n%s", log)
	}
}

func TestAClientIsSafeForConcurrentUse(t *testing.T) {
	f := newFixture(t)
	f.web.Fingerprint = f.server.Keys[0].Fingerprint()
	var all sync.WaitGroup
	for i := range 4 {
		all.Go(func() {
			name := fmt.Sprint("web", i)
			_, added := f.Add(t.Context(), name, f.web)
			_, smoked := f.Smoke(t.Context(), sparkremote.Selection{Names: []string{name}}, sparkremote.SmokeOptions{Doctor: true})
			if err := errors.Join(added, smoked); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if listed := expect(t, "")(f.Targets()); len(listed.Results) != 4 {
		t.Errorf("listed %+v", listed)
	}
}

// The manual's program is built in a module of its own, offline, and then run.
func TestAProgramOutsideTheModuleLinksSSHAlone(t *testing.T) {
	f, module := newFixture(t), t.TempDir()
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	const ours = "github.com/spark-remote/spark-remote"
	checkout, _ := os.Getwd()
	_, program, _ := strings.Cut(read("docs/go.md"), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	f.lab.Append(module+"/main.go", program)
	// Our own requirements stand in for a go mod tidy, which would need the network.
	f.lab.Append(module+"/go.mod", strings.Replace(read("go.mod"), ours, "example.com/preflight", 1)+fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", ours, checkout))
	f.lab.Append(module+"/go.sum", read("go.sum"))
	run := func(argv ...string) (string, error) {
		command := exec.Command(argv[0], argv[1:]...)
		command.Dir, command.Env = module, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0", "SPARK_REMOTE_HOME="+f.home)
		out, err := command.CombinedOutput()
		return string(out), err
	}
	if out, err := run("go", "build", "-buildvcs=false", "-o", "preflight"); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	linked, _ := run("go", "version", "-m", "preflight")
	for _, heavy := range []string{"grpc", "protobuf", "modal-labs", "e2blane", "railwaylane", "modelcontextprotocol", "cobra"} {
		if strings.Contains(linked, heavy) || !strings.Contains(linked, "golang.org/x/crypto") {
			t.Errorf("want x/crypto and no %s:\n%s", heavy, linked)
		}
	}

	expect(t, "")(f.Add(t.Context(), "web", f.web))
	if out, err := run("./preflight", "web"); err == nil || !strings.Contains(out, "host_key_untrusted") {
		t.Errorf("an untrusted target: %v: %s", err, out)
	}
	expect(t, "")(f.Trust(t.Context(), "web", sparkremote.TrustOptions{Fingerprint: f.server.Keys[0].Fingerprint()}))
	if out, err := run("./preflight", "web"); err != nil || !strings.Contains(out, "cleanup confirmed") {
		t.Errorf("a trusted target: %v: %s", err, out)
	}
}
