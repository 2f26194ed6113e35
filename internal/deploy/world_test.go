//go:build linux

package deploy

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const boxFile = `version = 1
backend = "ssh"
host = "127.0.0.1"
user = "shop"
tags = ["prod"]
[manifest]
filesystem = "host"
network = "on"
inbound = "public"
`

// A world has the app "shop", with a standing approval for the target "box".
// In place of SSH, its lane runs the real scripts under sh, in a temp folder.
type world struct {
	t         *testing.T
	home      state.Home
	hostHome  string
	identity  report.Identity // what a login observes
	afterPlan func()
	// forged, if set, are the lines that the host answers with, in place of running the deploy script.
	forged []string
}

func newWorld(t *testing.T) *world {
	public, _, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewPublicKey(public)
	w := &world{t: t, hostHome: t.TempDir(), afterPlan: func() {}}
	w.identity = report.Identity{Host: "127.0.0.1", Port: 22, User: "shop", HostKey: ssh.FingerprintSHA256(key)}
	w.home.Dir = testenv.Plant(t, map[string]string{
		"targets/box.toml": boxFile,
		"known_hosts":      "127.0.0.1 " + string(ssh.MarshalAuthorizedKey(key)),
		"policy.toml":      "version = 1\n[deploy]\npreapproved = ['shop:prod']\n",
		"apps/shop.toml":   "version = 1\npath = '~/shop'\nrunner = 'none'\n",
	})
	return w
}

// build makes the folder of a release.
func (w *world) build(version string) string {
	return testenv.Plant(w.t, map[string]string{"static/version": version})
}

// live returns the version that the host has live, or "".
func (w *world) live() string {
	version, _ := os.ReadFile(filepath.Join(w.hostHome, "shop/current/static/version"))
	return string(version)
}

// deploy is "deploy shop box --apply --doctor". A nil confirm means that nobody is at the terminal.
func (w *world) deploy(from string, confirm engine.Confirm, publicPorts ...int) report.Result {
	w.t.Helper()
	return w.run(Options{From: from, Confirm: confirm, App: App{PublicPorts: publicPorts}})
}

// run applies the options to the app as its file describes it.
func (w *world) run(options Options) report.Result {
	w.t.Helper()
	app, err := LoadApp(w.home, "shop")
	if err != nil {
		w.t.Fatal(err)
	}
	app.PublicPorts = options.App.PublicPorts
	options.App, options.Apply, options.Doctor = app, true, true
	options.Planned = func(report.Report) { w.afterPlan() }
	handle := lane.Seal(targets.SSH, func(lane.Env) lane.Lane { return shellLane{w} })
	e := engine.New(engine.Options{Home: w.home, Lanes: []lane.Handle{handle}})
	r := Run(w.t.Context(), e, engine.Selection{Names: []string{"box"}}, options)
	if len(r.Results) != 1 {
		w.t.Fatalf("the deploy came to no target: %+v", r.Error)
	}
	return r.Results[0]
}

// describe writes the app's file. The path is absolute, so that no two tests find each other's processes.
func (w *world) describe(text string) {
	os.WriteFile(w.home.Path("apps", "shop.toml"), fmt.Appendf(nil, "version = 1\npath = %q\n%s", w.path(""), text), 0o600)
}

// release deploys a folder with these files.
func (w *world) release(files map[string]string) report.Result {
	w.t.Helper()
	from := testenv.Plant(w.t, files)
	os.Chmod(from+"/serve", 0o755)
	return w.deploy(from, nil)
}

// deployed is a release that must become live.
func (w *world) deployed(files map[string]string) report.Result {
	w.t.Helper()
	result := w.release(files)
	w.want(result, report.OutcomeDeployed, "")
	return result
}

func (w *world) path(name string) string { return filepath.Join(w.hostHome, "shop", name) }

// write is the app, or a person, at work in the app's folder.
func (w *world) write(name, text string) {
	w.t.Helper()
	os.MkdirAll(filepath.Dir(w.path(name)), 0o755)
	if err := os.WriteFile(w.path(name), []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) holds(name, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(w.path(name)); string(got) != want || err != nil {
		w.t.Fatalf("%s holds %q, and not %q: %v", name, got, want, err)
	}
}

// holdsOnly compares all the files below a folder.
func (w *world) holdsOnly(folder string, files map[string]string) {
	w.t.Helper()
	want := maps.Clone(files)
	for name := range files {
		for name = filepath.Dir(name); name != "."; name = filepath.Dir(name) {
			want[name] = "/"
		}
	}
	testenv.WantTree(w.t, w.path(folder), want)
}

// says looks in the result's JSON.
func (w *world) says(result report.Result, texts ...string) {
	w.t.Helper()
	all, _ := json.Marshal(result)
	for _, text := range texts {
		if quoted, _ := json.Marshal(text); !bytes.Contains(all, quoted[1:len(quoted)-1]) {
			w.t.Errorf("%q is not in %s", text, all)
		}
	}
}

// want takes the empty code for no error.
func (w *world) want(result report.Result, outcome report.DeployOutcome, code report.Code) {
	w.t.Helper()
	var got report.Code
	if result.Error != nil {
		got = result.Error.Code
	}
	if result.Deploy == nil || result.Deploy.Outcome != outcome || got != code {
		w.t.Fatalf("want %s with the code %q, got %+v with %+v", outcome, code, result.Deploy, result.Error)
	}
}

// A shellLane names no probe for its doctor, so the doctor passes on any machine.
type shellLane struct{ world *world }

func (shellLane) Enforces(targets.Target) lane.Traits { return lane.Traits{} }
func (shellLane) Close()                              {}

func (l shellLane) Open(_ context.Context, spec lane.Spec) (lane.Conn, error) {
	return shellConn{l.world, spec.RunID}, nil
}

type shellConn struct {
	world *world
	nonce string
}

func (c shellConn) Identity() report.Identity { return c.world.identity }
func (shellConn) Checks() []report.Check      { return nil }
func (shellConn) Close(context.Context) error { return nil }

func (c shellConn) Probe(ctx context.Context, probe probes.Probe, streams lane.Streams) (lane.Exit, error) {
	if probe.ID() == "deploy" && c.world.forged != nil {
		fmt.Fprintln(streams.Stdout, "SR1-READY")
		for _, line := range c.world.forged {
			fmt.Fprintln(streams.Stdout, c.nonce, line)
		}
		return lane.Exit{}, nil
	}
	argv := lane.LoaderArgv(probe, streams.Grants...)
	shell := exec.CommandContext(ctx, argv[0], argv[1:]...)
	shell.Dir, shell.Env = c.world.hostHome, []string{"HOME=" + c.world.hostHome}
	shell.Stdout, shell.Stderr = streams.Stdout, streams.Stderr
	stdin, err := shell.StdinPipe()
	if err != nil {
		return lane.Exit{}, err
	}
	go func() {
		io.Copy(stdin, streams.Stdin)
		stdin.Close()
	}()
	if err := shell.Run(); shell.ProcessState == nil {
		return lane.Exit{}, err
	}
	return lane.Exit{Code: shell.ProcessState.ExitCode()}, nil
}
