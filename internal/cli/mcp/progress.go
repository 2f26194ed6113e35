package mcp

import (
	"context"
	"fmt"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// A progress tells a client that asked for it how one call is going. Its
// messages hold target names and our own words, and never a host's.
type progress struct {
	// A queue, so that a client that has stopped reading holds up no cleanup.
	queue chan *sdk.ProgressNotificationParams
	sent  chan struct{}
	token any

	mu                 sync.Mutex
	total, done, steps int // steps counts the news since done last grew
}

func newProgress(ctx context.Context, request *sdk.CallToolRequest) *progress {
	p := &progress{
		queue: make(chan *sdk.ProgressNotificationParams, 4*maxTargets),
		sent:  make(chan struct{}),
		token: request.Params.GetProgressToken(),
	}
	go func() {
		defer close(p.sent)
		for news := range p.queue {
			if ctx.Err() == nil {
				request.Session.NotifyProgress(ctx, news)
			}
		}
	}()
	return p
}

// close waits for the queue, since no progress may follow a call's result.
func (p *progress) close() {
	p.mu.Lock()
	close(p.queue)
	p.token = nil
	p.mu.Unlock()
	<-p.sent
}

func (p *progress) observer() engine.Observer {
	return engine.Observer{
		Selected: func(mode report.Mode, count int) {
			p.tell(fmt.Sprintf("%s: starting", mode), func() { p.total = count })
		},
		Progress: func(target, _ string) { p.tell(target+": working", func() { p.steps++ }) },
		Finished: func(result report.Result) {
			p.tell(fmt.Sprintf("%s: %s", result.Target, result.Status), func() { p.done, p.steps = p.done+1, 0 })
		},
	}
}

// tell reports the number of targets done. The protocol wants it to grow each
// time, so a step within a target adds an ever smaller fraction.
func (p *progress) tell(message string, advance func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.token == nil {
		return
	}
	advance()
	amount := float64(p.done) + float64(p.steps)/float64(p.steps+1)
	select {
	case p.queue <- &sdk.ProgressNotificationParams{
		ProgressToken: p.token,
		Message:       message,
		Progress:      amount,
		Total:         float64(p.total),
	}:
	default:
	}
}
