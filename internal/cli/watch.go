package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/watch"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) watchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "watch [NAME...]",
		Short: "Run doctor again and again, and print what changes",
		Long: `Watch keeps each target's connection open, and logs in afresh at least every
15 minutes. It follows edits to targets, profiles and pins. A target that costs
money is left out unless it is named. With --json it prints a line for each change.`,
		Example: "  spark-remote watch --tag prod\n  spark-remote watch --all --every 30s --listen 9477",
	}
	selected := a.pickFlags(command)
	a.key.addTo(command)
	flags := command.Flags()
	every := flags.Duration("every", time.Minute, "the time between two doctors of a target; at least 1s")
	timeout := flags.Duration("timeout", inventory.DefaultTimeout, "the time that each doctor gets")
	address := flags.String("listen", "", "serve the page and /metrics at this `address`; a bare port means loopback")
	command.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		selection, err := selected(args)
		if err != nil {
			return err
		}
		if *every < time.Second || *timeout <= 0 {
			return errors.New("--every must be at least 1s, and --timeout above zero")
		}
		selection.Timeout = *timeout
		e.AskSecret = nil // Nobody is there to answer at each new login.
		e.Caller = "watch"
		defer collectEarly()() // A watch holds every connection, and mostly waits.
		w, err := watch.New(e, selection, *every)
		if err != nil {
			return err
		}
		var listener net.Listener
		if flags.Changed("listen") {
			if listener, err = watch.Listen(*address); err != nil {
				return err
			}
			defer w.Serve(listener, a.keepFlags)()
		}
		a.introduceWatch(w.Roster, *every, listener)
		a.runWatch(ctx, w)
		return nil
	})
	return command
}

func (a *app) introduceWatch(roster engine.Roster, every time.Duration, listener net.Listener) {
	if !a.json {
		subject := fmt.Sprintf("watch, %s, every %v", excerpt.Count(len(roster.Names), "target"), units.Duration(every))
		printerTo(a.Stdout).Heading(report.ReadOnly, subject)
	}
	remarks := printerTo(a.Stderr)
	if len(roster.Paid) > 0 {
		remarks.Line("These cost money, and are left out unless you name them: %s.", strings.Join(roster.Paid, ", "))
	}
	if listener == nil {
		return
	}
	remarks.Line("Serving http://%v/ and /metrics.", listener.Addr())
	if !watch.IsLoopback(listener) {
		remarks.Line("warning: whoever can reach that address can read every finding; there is no login and no TLS")
	}
}

// runWatch also ends when its output can't be written.
func (a *app) runWatch(ctx context.Context, w *watch.Watch) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	w.Run(running, func(event watch.Event) {
		if event.Next != nil {
			event.Next = new(*event.Next) // The page reads the original.
			a.keepFlags(event.Next)
		}
		var line bytes.Buffer
		if a.json {
			json.NewEncoder(&line).Encode(event)
		} else {
			out := printerTo(a.Stdout)
			out.Out = &line
			out.Change(event.Target, event.Transition)
			if event.Next != nil {
				line.WriteString("  ")
				out.Next(*event.Next, cmp.Or(event.Hop, event.Target))
			}
		}
		if _, err := line.WriteTo(a.Stdout); err != nil {
			stop()
		}
	})
	if ctx.Err() != nil {
		a.status = 130
	}
}
