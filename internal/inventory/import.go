package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/inventory/importer"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// An ImportRequest names another tool's list of hosts.
type ImportRequest struct {
	importer.Request
	DryRun bool
}

// An ImportSummary counts what an import did, or would do.
type ImportSummary struct {
	Source   string   `json:"source"`
	Added    int      `json:"added"`
	Existing int      `json:"existing"`
	Updated  int      `json:"updated"`
	Removed  int      `json:"removed"`
	Skipped  int      `json:"skipped"`
	Pinned   int      `json:"pinned"`
	Notes    []string `json:"notes"`
	// Actions says what became of each target that was not skipped.
	Actions map[string]importer.Action `json:"-"`
}

// Import copies targets and pins, all of them or none. It replaces no pin, and
// connects to nothing. The summary is nil if it failed.
func (inv *Inventory) Import(ctx context.Context, request ImportRequest) (report.Report, *ImportSummary) {
	mode := report.ReadOnly
	if request.DryRun {
		mode = report.DryRun
	}
	var plan *importer.Plan
	source, err := importer.Read(request.Request)
	if err == nil {
		s := inv.Snapshot()
		defer s.Close()
		plan, err = s.planImport(ctx, source)
	}
	if err == nil && !request.DryRun {
		plan, err = inv.applyImport(ctx, request, source, plan)
	}
	if err != nil && ctx.Err() != nil {
		err = fault.New(report.Interrupted, fault.Ours("list"), "interrupted; nothing was imported")
	}
	if err != nil {
		return outcome.Failure("import", mode, err), nil
	}

	summary := &ImportSummary{
		Source: outcome.CleanLine(fault.Tilde(source.Path)), Notes: append([]string{}, outcome.CleanLines(plan.Notes)...),
		Actions: map[string]importer.Action{},
	}
	results := make([]report.Result, len(plan.Items))
	for i, item := range plan.Items {
		summary.count(item)
		if item.Action == importer.Remove && !request.DryRun {
			// A receipt that stays behind is bound to the old definition, so it can't cover a later target.
			inv.forgetState(item.Name)
		}
		results[i] = outcome.Finish(imported(item, request.DryRun), nil)
	}
	slices.SortStableFunc(results, func(a, b report.Result) int { return strings.Compare(a.Target, b.Target) })
	return outcome.Report("import", mode, results...), summary
}

func (s *Snapshot) planImport(ctx context.Context, source *importer.Source) (*importer.Plan, error) {
	names, err := s.inv.Names()
	if err != nil {
		return nil, err
	}
	known, err := s.knownHosts()
	if err != nil {
		return nil, err
	}
	return source.Plan(ctx, importer.Home{Dir: s.inv.Home.Dir, Names: names, Load: s.Target, File: s.inv.readTargetFile, Keys: known})
}

// applyImport plans again under the lock. If another command has changed the
// home since, it starts over, so that the audit log names the right targets.
func (inv *Inventory) applyImport(ctx context.Context, request ImportRequest, source *importer.Source, plan *importer.Plan) (*importer.Plan, error) {
	params := request.Format + " " + fault.Tilde(source.Path)
	if request.KnownHosts != "" {
		params += " known_hosts=" + fault.Tilde(request.KnownHosts)
	}
	if request.Sync {
		params += fmt.Sprintf(" sync=true prune=%t", request.Prune)
	}
	for names := changedBy(plan); len(names) > 0; names = changedBy(plan) {
		err := inv.reconfigure("import", params, names, func(s *Snapshot) (rewrites []rewrite, err error) {
			plan, err = s.planImport(ctx, source)
			if err != nil || !slices.Equal(names, changedBy(plan)) {
				return nil, err
			}
			return s.rewritesFor(plan)
		})
		if err != nil || slices.Equal(names, changedBy(plan)) {
			return plan, err
		}
	}
	return plan, nil
}

// changedBy names the targets whose file or pins change. Revocations alone
// belong to no target, and are audited under the empty name.
func changedBy(plan *importer.Plan) []string {
	var names []string
	for _, item := range plan.Items {
		if item.File != nil || item.Action == importer.Remove || item.Trust.Copied {
			names = append(names, item.Name)
		}
	}
	if len(names) == 0 && len(plan.KnownHosts) > 0 {
		return []string{""}
	}
	return names
}

// rewritesFor writes pins before targets, and jump hosts before the targets behind them.
// Removals come last. So a crash leaves only targets that work.
func (s *Snapshot) rewritesFor(plan *importer.Plan) ([]rewrite, error) {
	items := slices.Clone(plan.Items)
	slices.SortStableFunc(items, func(a, b *importer.Item) int { return cmp.Compare(len(a.Via), len(b.Via)) })
	var writes, removals []rewrite
	var edits []edit
	for _, item := range items {
		if item.Action == importer.Skip || (item.File == nil && item.Action != importer.Remove) {
			continue
		}
		change := edit{file: rewrite{path: s.inv.targetPath(item.Name)}}
		if item.Action != importer.Add {
			var err error
			if change, err = s.startEdit(item.Name); err != nil {
				return nil, err
			}
		}
		if item.Action == importer.Remove {
			s.assumeRemoved(item.Name)
			removals = append(removals, change.file)
		} else {
			change.file.after, change.after = item.File, item.Target
			s.assume(item.Target)
			writes = append(writes, change.file)
		}
		edits = append(edits, change)
	}
	pins, _, err := s.planPinMoves(edits, plan.KnownHosts)
	return slices.Concat(pins, writes, removals), err
}

func (s *ImportSummary) count(item *importer.Item) {
	if item.Action != importer.Skip {
		s.Actions[item.Name] = item.Action
	}
	switch item.Action {
	case importer.Add:
		s.Added++
	case importer.Keep:
		s.Existing++
	case importer.Update:
		s.Updated++
	case importer.Remove:
		s.Removed++
	default:
		s.Skipped++
	}
	if item.Trust.Copied {
		s.Pinned++
	}
}

func imported(item *importer.Item, dryRun bool) report.Result {
	would := ""
	if dryRun {
		would = "would be "
	}
	outcome := fault.Passed("import", "%sadded from %s", would, item.Origin)
	switch item.Action {
	case importer.Skip:
		skipped := fault.Warned("import", item.Next, "skipped %s: %s", item.Origin, item.Reason)
		return report.Result{Target: item.Name, Backend: targets.SSH, Checks: []report.Check{skipped}}
	case importer.Remove:
		result := Describe(item.Target, nil)
		result.Checks = []report.Check{fault.Passed("import", "%sremoved, since %s no longer has it", would, item.Origin)}
		return result
	case importer.Update:
		outcome.Summary = would + "updated from " + item.Origin
	case importer.Keep:
		outcome.Status = report.Skip
		outcome.Summary = "is there already, and was left as it is"
		if item.File != nil {
			outcome.Summary = "is there already, and gains its groups as tags"
		}
	}
	result, trust := Describe(item.Target, item.Via), item.Trust
	identity := fault.Warned("identity", trust.Next, "%s", trust.Problem)
	if len(trust.Pins) > 0 {
		if trust.Problem == "" {
			identity = pinCheck(item.Name, trust.Pins[0])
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
