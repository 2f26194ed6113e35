package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/guard/agent"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/report"
)

const gateRefused = 3

func (a *app) gateCommand() *cobra.Command {
	return parent("gate", "Allow, ask about or deny an agent's tool calls",
		a.gateCheckCommand(), a.gateHookCommand(), a.gateAllowCommand(), a.gateExplainCommand(), a.gateSuggestCommand(),
		a.gateStatusCommand(), a.gateKillCommand(), a.gateClearCommand())
}

func gateFlags(command *cobra.Command, options *gate.Options, workspaceDefault string) {
	flags := command.Flags()
	flags.StringVar(&options.Workspace, "workspace", "",
		"the `folder` that calls may work in (default "+workspaceDefault+")")
	flags.Func("tier",
		"the `tier`: student, intern, supervised or autonomous; never wider than policy.toml's (default supervised)",
		func(text string) error { return options.Tier.UnmarshalText([]byte(text)) })
	flags.Func("preset", "the `preset`: strict or everyday; never wider than policy.toml's (default strict)",
		func(text string) error { return options.Preset.UnmarshalText([]byte(text)) })
	flags.BoolVar(&options.Shadow, "shadow", false, "record what would be refused, and refuse nothing")
	command.MarkFlagDirname("workspace")
	command.RegisterFlagCompletionFunc("tier", oneOfWords("student", "intern", "supervised", "autonomous"))
	command.RegisterFlagCompletionFunc("preset", oneOfWords(string(gate.Strict), string(gate.Everyday)))
}

func oneOfWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func openGate(e *engine.Engine) (*gate.Gate, error) {
	rules, err := policy.Load(e.Home)
	if err != nil {
		return nil, err
	}
	return gate.Open(e.Home, rules)
}

func (a *app) gateCheckCommand() *cobra.Command {
	var options gate.Options
	command := &cobra.Command{
		Use:   "check",
		Short: "Answer JSON requests, one a line",
		Long: `Check reads one JSON request a line and answers each at once. It exits 0 if all
were allowed, else 3. It reads text: only a sandbox contains what a command does.`,
		Example: `  echo '{"tool": "shell", "command": "go test ./..."}' | spark-remote gate check`,
		Args:    cobra.NoArgs,
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) error {
			g, err := openGate(e)
			if err != nil {
				a.status = gateRefused
				printerTo(a.Stderr).Error(fault.From(err))
				return a.answerLines(ctx, func(context.Context, []byte) gate.Verdict { return gate.Failed(err) })
			}
			options.Fresh = e.Fresh
			options.AgentFolders = agent.AllFolders()
			session, err := g.Session(options)
			if err != nil {
				return err
			}
			return a.answerLines(ctx, session.Answer)
		}),
	}
	gateFlags(command, &options, "the working directory")
	return command
}

// answerLines reads apart from answering, since a signal can't interrupt a read.
func (a *app) answerLines(ctx context.Context, answer func(context.Context, []byte) gate.Verdict) error {
	lines, ended := make(chan []byte), make(chan error, 1)
	go func() { ended <- readLines(ctx, a.Stdin, lines) }()
	encoder := json.NewEncoder(a.Stdout)
	encoder.SetEscapeHTML(false)
	for {
		select {
		case <-ctx.Done():
			interrupted := fault.New(report.Interrupted, report.Next{}, "interrupted")
			a.status = outcome.ExitStatus(outcome.Failure("gate", report.ReadOnly, interrupted))
			return nil
		case err := <-ended:
			if err != nil {
				a.status = gateRefused
				fmt.Fprintf(a.Stderr, "spark-remote: can't read the requests: %v\n", err)
			}
			return nil
		case line := <-lines:
			verdict := answer(ctx, line)
			if encoder.Encode(verdict) != nil || verdict.Decision != capability.Allow {
				a.status = gateRefused
			}
		}
	}
}

// readLines keeps only enough of a long line to show that it is too long.
func readLines(ctx context.Context, in io.Reader, lines chan<- []byte) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	for {
		var line []byte
		for more := true; more; {
			var piece []byte
			var err error
			piece, more, err = reader.ReadLine()
			if errors.Is(err, io.EOF) && line == nil {
				return nil
			} else if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if len(line) <= 2*gate.MaxRequest {
				line = append(line, piece...)
			}
		}
		select {
		case lines <- line:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
