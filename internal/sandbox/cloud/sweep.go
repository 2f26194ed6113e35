package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

// Leftovers lists the running sandboxes of this home and target.
func (d *Driver) Leftovers(ctx context.Context) ([]lane.Leftover, error) { return d.list(ctx, "") }

// list checks the labels again: were the provider to ignore our filter, we would otherwise end a stranger's sandbox.
func (d *Driver) list(ctx context.Context, runID string) ([]lane.Leftover, error) {
	wanted, err := d.labels(runID)
	if err != nil {
		return nil, err
	}
	listed, err := d.service.List(ctx, wanted)
	if err != nil {
		return nil, err
	}
	var ours []lane.Leftover
	seen := map[string]bool{}
	for _, sandbox := range listed {
		if wanted.Selects(sandbox.Labels) && !seen[sandbox.ID] {
			seen[sandbox.ID] = true
			ours = append(ours, lane.Leftover{ID: sandbox.ID, RunID: sandbox.Labels.Run, Created: sandbox.Created})
		}
	}
	return ours, nil
}

// Sweep ends a leftover, if the provider says that it has our labels.
func (d *Driver) Sweep(ctx context.Context, leftover lane.Leftover) error {
	wanted, err := d.labels(leftover.RunID)
	if err != nil {
		return d.unconfirmed(err)
	}
	has, hasEnded, err := d.service.LookUp(ctx, leftover.ID, wanted)
	switch {
	case err != nil:
		return d.unconfirmed(err)
	case hasEnded:
		return nil
	case has != wanted || has.Run == "":
		id := d.service.Quote(leftover.ID)
		return d.unconfirmed(fmt.Errorf("%s does not show our labels, so it was left alone", id))
	}
	return d.kill(ctx, leftover.ID)
}

// Close ends the connection's sandbox. A second call repeats the first one's answer.
func (d *Driver) Close(ctx context.Context) error {
	if !d.closed {
		d.closeErr = d.removeOwn(ctx)
		d.service.Disconnect()
		d.closed, d.tried = true, true
	}
	return d.closeErr
}

func (d *Driver) removeOwn(ctx context.Context) error {
	switch d.creation.Outcome {
	case NotAsked:
		return nil
	case Created:
		return d.kill(ctx, d.creation.ID)
	}
	// Even a refusal may follow an attempt that worked, since a call whose reply is lost can be repeated.
	giveUp := time.Now().Add(d.provider.SettleTime)
	for {
		found, err := d.list(ctx, d.runID)
		switch {
		case err != nil:
			return d.unconfirmed(err)
		case len(found) > 0:
			for _, leftover := range found {
				err = cmp.Or(d.kill(ctx, leftover.ID), err)
			}
			return err
		case d.creation.Outcome == Declined:
			return nil
		case time.Now().After(giveUp) || !provider.Sleep(ctx, d.provider.PollEvery):
			return d.unconfirmed(errors.New("the request to create one got no clear answer, and none is listed yet"))
		}
	}
}

func (d *Driver) kill(ctx context.Context, id string) error {
	d.env.Progress(d.target.Name, "ending the sandbox")
	if err := d.service.Kill(ctx, id); err != nil {
		return d.unconfirmed(err)
	}
	return nil
}

func (d *Driver) unconfirmed(cause error) error {
	err := fault.New(report.CleanupUnconfirmed, fault.Ours("cleanup %s", d.target.Name),
		"a sandbox may still be running and billed: %v", cause)
	lifetime := units.Duration(d.lifetime())
	err.Details = []string{fmt.Sprintf("%s itself ends it at the end of its lifetime, %v", d.provider.Name, lifetime)}
	return err
}
