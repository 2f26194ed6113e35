//go:build linux

package deploy

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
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
	app, err := LoadApp(w.home, "shop")
	if err != nil {
		w.t.Fatal(err)
	}
	app.PublicPorts = publicPorts
	handle := lane.Seal(targets.SSH, func(lane.Env) lane.Lane { return shellLane{w} })
	e := engine.New(engine.Options{Home: w.home, Lanes: []lane.Handle{handle}})
	r := Run(w.t.Context(), e, engine.Selection{Names: []string{"box"}}, Options{
		App: app, From: from, Apply: true, Confirm: confirm,
		Doctor:  true,
		Planned: func(report.Report) { w.afterPlan() },
	})
	if len(r.Results) != 1 {
		w.t.Fatalf("the deploy came to no target: %+v", r.Error)
	}
	return r.Results[0]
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
