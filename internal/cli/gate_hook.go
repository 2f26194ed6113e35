package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/guard/agent"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// An agent lets a call through when its hook times out, so the hook gives up first.
	hookDeadline = 8 * time.Second
	hookBlocks   = 2
)

// A hookAnswer has no reply if the gate could not judge the call.
type hookAnswer struct {
	verdict gate.Verdict
	reply   []byte
	agent   agent.Agent // that has called, if the event tells
}

func (a *app) gateHookCommand() *cobra.Command {
	options := gate.Options{Hook: true}
	command := &cobra.Command{
		Use:   "hook",
		Short: "Answer one tool call of a coding agent",
		Long: `Hook reads one event of an agent's pre-tool hook, and answers in that agent's form.
Where the agent can't be trusted with an ask, an ask is a deny that gives a code
for gate allow. Its own errors exit 2, which blocks the call.`,
		Args: cobra.NoArgs,
	}
	gateFlags(command, &options, "the git checkout that the agent was started in")
	help := "the `agent` that calls: " + strings.Join(agent.Names(), ", ") + " (default: told from the event)"
	named := command.Flags().String("agent", "", help)
	command.RegisterFlagCompletionFunc("agent", oneOfWords(agent.Names()...))
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, hookDeadline)
		defer cancel()
		decided := make(chan hookAnswer, 1)
		go func() { decided <- a.decideEvent(ctx, e, options, *named) }()
		var answer hookAnswer
		select {
		case answer = <-decided:
		case <-ctx.Done():
			help := fault.Ours("gate hook --help")
			err := fault.New(report.StateUnavailable, help, "it was stopped, or had no answer in %v", hookDeadline)
			answer.verdict = gate.Failed(err)
		}
		if answer.verdict.Failed() {
			message := "spark-remote: " + answer.verdict.Reason + ". Next: " + answer.verdict.Instead
			message = redact.String(message)
			if answer.agent.Name == "" {
				answer.agent, _ = agent.Named(*named)
			}
			fmt.Fprintln(a.Stderr, message)
			a.Stdout.Write(answer.agent.ReplyToFailure(message))
			a.status = hookBlocks
		} else if len(answer.reply) > 0 {
			if _, err := a.Stdout.Write(answer.reply); err != nil {
				a.status = hookBlocks
			}
		}
		return nil
	})
	return command
}

func (a *app) decideEvent(ctx context.Context, e *engine.Engine, options gate.Options, named string) hookAnswer {
	data, err := io.ReadAll(io.LimitReader(a.Stdin, 2*gate.MaxEvent))
	if err != nil {
		return hookAnswer{verdict: gate.Failed(err)}
	}
	event, unreadable := agent.ReadEvent(data, named)
	var answer hookAnswer
	if event != nil {
		answer.agent = event.Agent
	}
	switch g, err := openGate(e); {
	case err != nil:
		answer.verdict = gate.Failed(err)
	case unreadable != nil:
		answer.verdict = g.Unreadable(data, unreadable)
	default:
		answer.verdict, answer.reply = a.decideCall(ctx, e, g, options, event)
	}
	return answer
}

func (a *app) decideCall(
	ctx context.Context, e *engine.Engine, g *gate.Gate, options gate.Options, event *agent.Event,
) (_ gate.Verdict, reply []byte) {
	event.Agent.NoteCall(e.Home)
	// An installed hook names the agent's project folder, which may be only a part of the checkout.
	if options.Workspace == "" || options.Workspace == event.Project {
		options.Workspace, options.OtherRoots = event.Workspace, event.OtherRoots
	}
	options.AgentFolders = event.Agent.Folders()
	options.HookFiles = event.Agent.HookFiles()
	options.Fresh = e.Fresh
	session, err := g.Session(options)
	if err != nil {
		return gate.Failed(err), nil
	}
	verdict, code := session.DecideCall(ctx, event.Call)
	var allow, clear string
	if code != "" {
		allow = a.ours("gate allow %s", code).Command
	}
	if verdict.Ended() {
		clear = a.ours("gate clear %s", event.Call.Run).Command
	}
	return verdict, event.Reply(verdict, allow, clear)
}

func (a *app) gateAllowCommand() *cobra.Command {
	return &cobra.Command{
		Use: "allow CODE", Short: "Let one stopped call through, once; needs a person at a terminal",
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			g, err := openGate(e)
			if err != nil {
				return err
			}
			held, err := g.Held(args[0])
			if err != nil {
				return err
			}
			caller, _ := agent.Named(held.Agent)
			if err := g.RequirePerson(held, caller.Marks); err != nil {
				return err
			}
			again := fault.Ours("gate allow %s", held.Code)
			if !terminal.Present() {
				return fault.New(report.ApprovalRequired, again,
					"only a person allows a call, and there is no terminal to ask at")
			}
			agreed, err := confirmation(held.Agent+" wants to do this.")(ctx, held.Lines)
			if err == nil && !agreed {
				err = fault.New(report.ApprovalRequired, again, "the call was not allowed")
			}
			if err == nil {
				err = g.Allow(held)
			}
			if err != nil {
				return err
			}
			a.finish(outcome.Report("gate", report.Mutating), func(out render.Printer) {
				out.Line("Allowed once. Tell the agent to repeat the call within %v.", units.Duration(gate.AllowedFor))
			})
			return nil
		}),
	}
}
