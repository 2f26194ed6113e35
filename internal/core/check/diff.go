package check

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/diff"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/snapshot"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// Diff compares the selected hosts with each other. If since is above zero, it compares each with its
// newest snapshot that is at least that old. A host that differs fails, and so does one that can't be read.
func Diff(ctx context.Context, e *engine.Engine, selection engine.Selection, since time.Duration) report.Report {
	c := comparison{since: since, moment: time.Now().Add(-since), hosts: map[string]diff.Host{}}
	r := e.Perform(ctx, selection, engine.Command{
		Name: "diff", Mode: report.ReadOnly, Params: fmt.Sprint("since=", since), Action: c.read,
	})
	if r.Error != nil {
		return r
	}
	snapshot.Sweep(ctx, e.Home)
	// A diff of one host, with no earlier time, has no other purpose than to keep a snapshot.
	if len(r.Results) == 1 && since <= 0 && c.unkept != nil {
		r.Results[0].Checks = nil
		r.Results[0] = outcome.Finish(r.Results[0], c.unkept)
	}
	var hosts []diff.Host
	for _, result := range r.Results {
		if host, isRead := c.hosts[result.Target]; isRead {
			hosts = append(hosts, host)
		}
	}
	compare, wording := diff.Between, "it differs from the others in %s"
	if since > 0 {
		compare, wording = diff.Since, "%s changed"
	}
	found := compare(hosts)
	for i, result := range r.Results {
		if count := found.Counts[result.Target]; count > 0 {
			next := fault.Ours("history %s", result.Target)
			result.Checks = append(result.Checks, fault.Failed("diff", next, wording, excerpt.Count(count, "thing")))
			r.Results[i] = outcome.Finish(result, outcome.CheckFailure(result, report.Fail))
		}
	}
	r = outcome.Report(r.Command, r.Mode, r.Results...)
	r.Diff = &found.Diff
	return r
}

// A comparison gathers the hosts of one diff.
type comparison struct {
	since  time.Duration
	moment time.Time

	mu     sync.Mutex // guards hosts and unkept
	hosts  map[string]diff.Host
	unkept error    // why some snapshot could not be kept
	parts  sync.Map // a part's hash → the one copy that all hosts share
}

func (c *comparison) read(ctx context.Context, j *engine.Job) error {
	plan := withSnapshot(engine.Plan{Effect: engine.Reads}, j)
	if !backend.IsHost(j.Target().Backend) {
		plan = engine.Plan{Unfit: fault.New(report.Usage, fault.Ours("diff --help"),
			"diff compares SSH hosts, and %s is a %s target", j.Name(), j.Target().Backend)}
	}
	limited, session, err := j.Connect(ctx, plan)
	if err != nil {
		return err
	}
	host := diff.Host{Name: j.Name()}
	var problems []report.Check
	if host.Now, problems, err = takeSnapshot(limited, j, session); err != nil {
		return err
	}
	j.AddChecks(problems...)
	// The earlier snapshot is read first, since keeping this one may drop it.
	var lacksEarlier error
	if c.since > 0 {
		host.Before, lacksEarlier = c.earlier(j)
	}
	c.keep(ctx, j, host.Now)
	if lacksEarlier != nil {
		return lacksEarlier
	}
	if kinds := diff.Unmatched(host); c.since > 0 && len(kinds) > 0 {
		j.AddChecks(fault.Failed("snapshot", fault.Ours("history %s", j.Name()),
			"the earlier snapshot has nothing to compare these with: %s", excerpt.List(kinds, 6)))
	}
	c.add(host)
	return outcome.CheckFailure(j.Result, report.Fail)
}

func (c *comparison) keep(ctx context.Context, j *engine.Job, seen snapshot.Snapshot) {
	if _, err := snapshot.Keep(ctx, j.Home(), j.Name(), seen); err != nil {
		j.WarnUnrecorded(err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unkept = err
	}
}

func (c *comparison) earlier(j *engine.Job) (snapshot.Snapshot, error) {
	found, err := snapshot.At(j.Home(), j.Name(), c.moment)
	if found != nil || err != nil {
		return found, err
	}
	oldest := snapshot.Oldest(j.Home(), j.Name())
	if oldest.IsZero() {
		return nil, fault.New(report.NoFindings, fault.Ours("watch %s", j.Name()),
			"it has no earlier snapshot; each diff keeps one, and so does each login of watch")
	}
	age := roundedDown(time.Since(oldest))
	return nil, fault.New(report.NoFindings, fault.Ours("diff %s --since %s", j.Name(), age),
		"it has no snapshot that is %v old; its oldest is %s old", units.Duration(c.since), age)
}

// roundedDown has one unit, so that an agent can give it as since too.
func roundedDown(age time.Duration) string {
	switch {
	case age >= 24*time.Hour:
		return fmt.Sprintf("%dd", age/(24*time.Hour))
	case age >= time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	case age >= time.Minute:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age >= time.Second:
		return fmt.Sprintf("%ds", age/time.Second)
	}
	return "1ms"
}

func (c *comparison) add(host diff.Host) {
	for _, seen := range []snapshot.Snapshot{host.Now, host.Before} {
		for kind, part := range seen {
			shared, _ := c.parts.LoadOrStore(state.Digest(part), part)
			seen[kind] = shared.(snapshot.Part)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[host.Name] = host
}
