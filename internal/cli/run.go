package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/sandbox/run"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) runCommand() *cobra.Command {
	var options run.Options
	var stdin bool
	command := &cobra.Command{
		Use:   "run NAME [flags] -- PROGRAM [ARGUMENT...]",
		Short: "Run a command in a sandbox, if policy allows it",
		Long: `Run puts a command through the gate, checks that the target has a fresh doctor,
and executes it in a new sandbox, and never over SSH. The command
gets no file, host, secret or stdin that a flag does not name. It works on a copy
of the workspace, and its changes are listed.

Exit status: the command's own, or 124 timed out, 125 spark-remote failed,
126 refused, 130 interrupted.`,
		Example: `  spark-remote run box --workspace . -- make test
  spark-remote run box --workspace . --apply -- gofmt -w .
  spark-remote run box --workspace . --out reports --shell -- 'make test > "$OUT/test.log"'`,
		ValidArgsFunction: a.completeNames,
	}
	flags := command.Flags()
	flags.StringVar(&options.Workspace, "workspace", "",
		"give the command a copy of this `folder`, less its secret files")
	flags.BoolVar(&options.Apply, "apply", false, "after exit 0, land its changes in the workspace, all or none")
	flags.StringVar(&options.Out, "out", "", "pull what it writes under $OUT to this `folder`")
	flags.BoolVar(&options.Shell, "shell", false, "read the command as a script for sh")
	flags.StringArrayVar(&options.AllowHosts, "allow-host", nil,
		"let it reach this `host[:port]` through the proxy; may be repeated")
	flags.StringArrayVar(&options.Secrets, "secret", nil,
		"pass the keyring's secret of this `name` as a variable; may be repeated")
	flags.StringArrayVar(&options.SecretEnv, "secret-env", nil,
		"pass our variable of this `name` as a secret; may be repeated")
	flags.StringArrayVar(&options.Env, "env", nil, "set a variable that is no secret, as `NAME=VALUE`; may be repeated")
	flags.StringArrayVar(&options.Include, "include", nil,
		"copy files that match this `pattern`, although they look secret; may be repeated")
	flags.StringArrayVar(&options.Artifacts, "artifact", nil,
		"pull workspace files that match this `pattern` to --out; may be repeated")
	flags.BoolVar(&options.Overwrite, "overwrite", false, "replace earlier artifacts in --out")
	flags.BoolVar(&options.Cache, "cache", false, "keep the sandbox's home for the next run of this workspace")
	flags.BoolVar(&stdin, "stdin", false, "pass our stdin on")
	flags.BoolVar(&options.Doctor, "doctor", false, "run a doctor first, if the last one is stale")
	flags.DurationVar(&options.Timeout, "timeout", 0, "end it after this long (default 5m)")
	flags.BoolVar(&options.DryRun, "dry-run", false, "say whether it would be allowed, and run nothing")
	command.MarkFlagDirname("workspace")
	command.MarkFlagDirname("out")
	command.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case command.ArgsLenAtDash() != 1:
			return errors.New("run takes one target's name, then --, then the command: run box -- make test")
		case flags.Changed("timeout") && options.Timeout <= 0:
			return errors.New("--timeout must be above zero")
		// An unset variable in a script must not quietly drop a folder.
		case flags.Changed("workspace") && options.Workspace == "", flags.Changed("out") && options.Out == "":
			return errors.New("--workspace and --out need a folder")
		}
		return nil
	}
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		// A flood of output is nearly all garbage, so collecting early keeps memory low.
		defer collectEarly()()
		shown := a.newScreen(e, "run")
		e.Observer.Examined = shown.examined
		options.Argv, options.Confirm = args[1:], confirmation("This run needs your approval.")
		options.InputWaits = func() bool { return terminal.HasPipedInput(a.Stdin) }
		if stdin {
			options.Stdin = a.Stdin
		}
		if !a.json {
			options.Stdout, options.Stderr = liveOutput{shown, a.Stdout}, liveOutput{shown, a.Stderr}
		}
		shown.concludeRun(run.Run(ctx, e, args[0], options))
		return nil
	})
	return command
}

// liveOutput takes the screen over from the progress line.
type liveOutput struct {
	screen *screen
	to     io.Writer
}

func (o liveOutput) Write(p []byte) (int, error) {
	o.screen.mu.Lock()
	o.screen.erase()
	o.screen.live = false
	o.screen.mu.Unlock()
	return o.to.Write(p)
}

// examined prints the doctor before the command's output, which should be the last thing to read.
func (s *screen) examined(result report.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.app.json {
		return
	}
	s.erase()
	printerTo(s.app.Stdout).Checks(result)
	s.printed = result.Checks
}

func (s *screen) concludeRun(r report.Report) {
	s.erase()
	s.app.finish(r, func(out render.Printer) {
		result := r.Results[0]
		result.Checks = slices.DeleteFunc(slices.Clone(result.Checks), func(check report.Check) bool {
			isSame := func(other report.Check) bool { return other.ID == check.ID && other.Status == check.Status }
			return slices.ContainsFunc(s.printed, isSame)
		})
		if !s.headed {
			out.Heading(r.Mode, render.Subject(s.command, result))
		}
		unended := func(text string) bool { return text != "" && !strings.HasSuffix(text, "\n") }
		if unended(result.Run.Stdout) || (unended(result.Run.Stderr) && terminal.Is(s.app.Stderr)) {
			out.Line("")
		}
		out.RunOutcome(r.Mode, result)
	})
}
