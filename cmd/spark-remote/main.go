// Spark-remote checks a remote machine before anyone changes it, without
// handing out a shell. See the README, or run it with --help.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spark-remote/spark-remote/dockerlane"
	"github.com/spark-remote/spark-remote/e2blane"
	"github.com/spark-remote/spark-remote/internal/cli"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/locallane"
	"github.com/spark-remote/spark-remote/modallane"
	"github.com/spark-remote/spark-remote/railwaylane"
	"github.com/spark-remote/spark-remote/sshlane"
	"github.com/spark-remote/spark-remote/vmlane"
)

func main() {
	// The first signal stops new work and cleans up. A second one ends the process.
	stopping := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // It is ignored under nohup.
		stopping = append(stopping, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stopping...)
	context.AfterFunc(ctx, stop)
	// A reader that leaves early, as head does, must not end us before the cleanup and the audit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	program := cli.Program{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Lanes: []lane.Handle{
			sshlane.New(),
			locallane.New(),
			modallane.New(),
			dockerlane.New(),
			e2blane.New(),
			railwaylane.New(),
			vmlane.New(),
		},
	}
	os.Exit(program.Run(ctx, os.Args[1:]))
}
