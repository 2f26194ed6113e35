package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// A Summary counts what an import did, or would do.
type Summary struct {
	Source   string   `json:"source"`
	Added    int      `json:"added"`
	Existing int      `json:"existing"`
	Updated  int      `json:"updated"`
	Removed  int      `json:"removed"`
	Skipped  int      `json:"skipped"`
	Pinned   int      `json:"pinned"`
	Notes    []string `json:"notes"`
	// Actions says what became of each target that was not skipped.
	Actions map[string]Action `json:"-"`
}

// Import copies targets and pins, all of them or none. It replaces no pin, and
// connects to nothing. The summary is nil if it failed.
func Import(ctx context.Context, inv *inventory.Inventory, request Request) (report.Report, *Summary) {
	mode := report.ReadOnly
	if request.DryRun {
		mode = report.DryRun
	}
	var plan *Plan
	source, err := Read(request)
	if err == nil {
		s := inv.Snapshot()
		defer s.Close()
		plan, err = planImport(ctx, inv, s, source)
	}
	if err == nil && !request.DryRun {
		plan, err = applyImport(ctx, inv, request, source, plan)
	}
	if err != nil && ctx.Err() != nil {
		err = fault.New(report.Interrupted, fault.Ours("list"), "interrupted; nothing was imported")
	}
	if err != nil {
		return outcome.Failure("import", mode, err), nil
	}

	summary := &Summary{
		Source:  outcome.CleanLine(fault.Tilde(source.Path)),
		Notes:   append([]string{}, outcome.CleanLines(plan.Notes)...),
		Actions: map[string]Action{},
	}
	results := make([]report.Result, len(plan.Items))
	var removed []string
	for i, item := range plan.Items {
		summary.count(item)
		if item.Action == Remove && !request.DryRun {
			removed = append(removed, item.Name)
		}
		results[i] = outcome.Finish(imported(item, request.DryRun), nil)
	}
	// A receipt that stays behind is bound to the old definition, so it can't cover a later target.
	inv.Forget(removed)
	slices.SortStableFunc(results, func(a, b report.Result) int { return strings.Compare(a.Target, b.Target) })
	return outcome.Report("import", mode, results...), summary
}

func planImport(ctx context.Context, inv *inventory.Inventory, s *inventory.Snapshot, source *Source) (*Plan, error) {
	names, err := inv.Names()
	if err != nil {
		return nil, err
	}
	known, err := s.KnownHosts()
	if err != nil {
		return nil, err
	}
	return source.Plan(ctx, Home{
		Dir:   inv.Home.Dir,
		Names: names,
		Load:  s.Target,
		File:  inv.ReadTargetFile,
		Keys:  known,
	})
}

// applyImport plans again under the lock. If another command has changed the
// home since, it starts over, so that the audit log names the right targets.
func applyImport(
	ctx context.Context, inv *inventory.Inventory, request Request, source *Source, plan *Plan,
) (*Plan, error) {
	params := request.Format + " " + fault.Tilde(source.Path)
	if request.KnownHosts != "" {
		params += " known_hosts=" + fault.Tilde(request.KnownHosts)
	}
	if request.Sync {
		params += fmt.Sprintf(" sync=true prune=%t", request.Prune)
	}
	for names := changedBy(plan); len(names) > 0; names = changedBy(plan) {
		err := inv.Reconfigure("import", params, names,
			func(s *inventory.Snapshot) (rewrites []inventory.Rewrite, err error) {
				plan, err = planImport(ctx, inv, s, source)
				if err != nil || !slices.Equal(names, changedBy(plan)) {
					return nil, err
				}
				return s.RewritesFor(changesOf(plan), plan.KnownHosts)
			})
		if err != nil || slices.Equal(names, changedBy(plan)) {
			return plan, err
		}
	}
	return plan, nil
}

// changedBy names the targets whose file or pins change. Revocations alone
// belong to no target, and are audited under the empty name.
func changedBy(plan *Plan) []string {
	var names []string
	for _, item := range plan.Items {
		if item.File != nil || item.Action == Remove || item.Trust.Copied {
			names = append(names, item.Name)
		}
	}
	if len(names) == 0 && len(plan.KnownHosts) > 0 {
		return []string{""}
	}
	return names
}

// changesOf puts jump hosts before the targets behind them.
func changesOf(plan *Plan) []inventory.TargetChange {
	items := slices.Clone(plan.Items)
	slices.SortStableFunc(items, func(a, b *Item) int { return cmp.Compare(len(a.Via), len(b.Via)) })
	var changes []inventory.TargetChange
	for _, item := range items {
		switch {
		case item.Action == Remove:
			changes = append(changes, inventory.TargetChange{Name: item.Name})
		case item.Action != Skip && item.File != nil:
			changes = append(changes, inventory.TargetChange{
				Name: item.Name, File: item.File, Target: item.Target, IsNew: item.Action == Add,
			})
		}
	}
	return changes
}

func (s *Summary) count(item *Item) {
	if item.Action != Skip {
		s.Actions[item.Name] = item.Action
	}
	switch item.Action {
	case Add:
		s.Added++
	case Keep:
		s.Existing++
	case Update:
		s.Updated++
	case Remove:
		s.Removed++
	default:
		s.Skipped++
	}
	if item.Trust.Copied {
		s.Pinned++
	}
}

func imported(item *Item, dryRun bool) report.Result {
	would := ""
	if dryRun {
		would = "would be "
	}
	outcome := fault.Passed("import", "%sadded from %s", would, item.Origin)
	switch item.Action {
	case Skip:
		skipped := fault.Warned("import", item.Next, "skipped %s: %s", item.Origin, item.Reason)
		return report.Result{Target: item.Name, Backend: targets.SSH, Checks: []report.Check{skipped}}
	case Remove:
		result := inventory.Describe(item.Target, nil)
		result.Checks = []report.Check{
			fault.Passed("import", "%sremoved, since %s no longer has it", would, item.Origin),
		}
		return result
	case Update:
		outcome.Summary = would + "updated from " + item.Origin
	case Keep:
		outcome.Status = report.Skip
		outcome.Summary = "is there already, and was left as it is"
		if item.File != nil {
			outcome.Summary = "is there already, and gains its groups as tags"
		}
	}
	result, trust := inventory.Describe(item.Target, item.Via), item.Trust
	identity := fault.Warned("identity", trust.Next, "%s", trust.Problem)
	if len(trust.Pins) > 0 {
		if trust.Problem == "" {
			identity = inventory.PinCheck(item.Name, trust.Pins[0])
		}
		if !trust.Pins[0].Authority {
			result.Identity.HostKey = ssh.FingerprintSHA256(trust.Pins[0].Key)
		}
	}
	result.Checks = []report.Check{outcome, identity}
	for _, warning := range item.Warnings {
		result.Checks = append(result.Checks, fault.Warned("settings", fault.Ours("show %s", item.Name), "%s", warning))
	}
	return result
}
