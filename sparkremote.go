// Package sparkremote tells a Go program whether a remote machine is the right
// one, reachable, least-privileged and healthy, before the program changes it.
//
// Call [Open] with the lanes that you need, then [Client.Doctor]. A Client works
// on the same files, under the same policy and into the same audit log as the
// spark-remote command. It never prompts, and has no way to run a command of
// yours or to skip a host key, a stale doctor or the policy.
//
// Every method returns a whole [report.Report], and an error exactly when that
// report is not OK. The error is the gravest [*report.Error] in it, so a caller
// who looks only at the error never takes a failed check for a pass.
//
// Write struct literals with field names, since structs may grow.
package sparkremote

import (
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A Lane is a backend, as New returns it in sshlane and the other packages whose
// names end in lane. It has no methods: all that it is good for is [Options].
type Lane = lane.Handle

// Options say where a Client works, and with what.
type Options struct {
	// Home is the folder of targets, pins and state. If it is empty, that is
	// $SPARK_REMOTE_HOME, or else ~/.spark-remote.
	Home string
	// Lanes are the backends to link. A target of any other fails with
	// [report.BackendUnavailable].
	Lanes []Lane
	// Caller names your program in the audit log, after the local user.
	Caller string
}

// A Client is safe for concurrent use. It keeps no connection and no setting
// between calls, so it sees each edit to its home and needs no closing.
type Client struct {
	engine    *engine.Engine
	inventory *inventory.Inventory
}

// Open finds the home. It creates nothing until something is written.
func Open(options Options) (*Client, error) {
	home, err := state.Locate(options.Home)
	if err != nil {
		return nil, err
	}
	caller := "go"
	if options.Caller != "" {
		caller += ":" + options.Caller
	}
	lanes := slices.Clone(options.Lanes)
	return &Client{
		engine:    engine.New(engine.Options{Home: home, Lanes: lanes, Caller: caller}),
		inventory: inventory.New(inventory.Options{Home: home, Lanes: lanes, Caller: caller}),
	}, nil
}

// withError picks the error that would decide the command's exit status.
func withError(r report.Report) (report.Report, error) {
	if gravest := outcome.Gravest(r); gravest != nil {
		return r, gravest
	}
	return r, nil
}
