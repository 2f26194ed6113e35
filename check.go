package sparkremote

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// A Selection picks targets by one of Names, Tags and All. The zero value picks
// the only target, if there is just one. A Selection that matches none is an error.
type Selection struct {
	Names []string // results keep this order
	Tags  []string // a target needs any one of them
	All   bool

	Timeout  time.Duration // for each target; 0 is 30 seconds
	Parallel int           // how many targets at once; 0 is the command's default
}

func (s Selection) internal() engine.Selection {
	return engine.Selection{Names: s.Names, Tags: s.Tags, All: s.All, Timeout: s.Timeout, Parallel: s.Parallel}
}

// DoctorOptions tune [Client.Doctor].
type DoctorOptions struct {
	Strict bool          // warnings fail
	Wait   time.Duration // how long to keep trying a machine that is still booting
}

// Doctor examines each target, and changes nothing on it. It also runs the declared checks
// of the target and of its profiles, whose results have [report.Check.Declared] set.
func (c *Client) Doctor(ctx context.Context, selection Selection, options DoctorOptions) (report.Report, error) {
	action := check.Doctor(check.DoctorOptions{Strict: options.Strict, Wait: options.Wait})
	return withError(c.engine.Perform(ctx, selection.internal(), action))
}

// Status returns the findings of each target's latest doctor, without connecting. Their age is in
// [report.Result.LatestDoctor]. The zero Selection picks every target. One that has had no doctor fails.
func (c *Client) Status(selection Selection) (report.Report, error) {
	return withError(c.inventory.Status(selection.internal()))
}

// SmokeOptions tune [Client.Smoke].
type SmokeOptions struct {
	Doctor bool // run a doctor first, on the same connection
	DryRun bool // decide and show the plan, without connecting
}

// Smoke makes a small change on each target, and proves that it was undone.
// Without a recent passing doctor it is refused, with [report.DoctorStale]. If
// ctx ends, it still cleans up before it returns.
func (c *Client) Smoke(ctx context.Context, selection Selection, options SmokeOptions) (report.Report, error) {
	action := check.Smoke(check.SmokeOptions{Doctor: options.Doctor, DryRun: options.DryRun})
	return withError(c.engine.Perform(ctx, selection.internal(), action))
}

// Probe runs one entry of the catalogue in package probes, under the rules of
// the command that it belongs to. The id "cleanup" removes what dead runs left.
func (c *Client) Probe(ctx context.Context, id string, selection Selection) (report.Report, error) {
	return withError(check.Probe(ctx, c.engine, id, selection.internal()))
}

// Diff says where the hosts differ from each other, in [report.Report.Diff]. If since is above zero, it
// compares each host with its newest snapshot that is at least that old. A host that differs fails.
func (c *Client) Diff(ctx context.Context, selection Selection, since time.Duration) (report.Report, error) {
	return withError(check.Diff(ctx, c.engine, selection.internal(), since))
}
