package inventory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/inventory/importer"
	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// An ImportRequest names another tool's list of hosts.
type ImportRequest struct {
	Format     string
	Path       string // empty for that tool's usual file
	KnownHosts string // empty for no pins
	DryRun     bool
}

// An ImportSummary counts what an import did, or would do.
type ImportSummary struct {
	Source   string   `json:"source"`
	Added    int      `json:"added"`
	Existing int      `json:"existing"`
	Skipped  int      `json:"skipped"`
	Pinned   int      `json:"pinned"`
	Notes    []string `json:"notes"`
}

// Import copies targets and pins, all of them or none. It replaces nothing, and
// connects to nothing. The summary is nil if it failed.
func (inv *Inventory) Import(ctx context.Context, request ImportRequest) (report.Report, *ImportSummary) {
	mode := report.ReadOnly
	if request.DryRun {
		mode = report.DryRun
	}
	var plan *importer.Plan
	source, err := importer.Read(request.Format, request.Path, request.KnownHosts)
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

	summary := &ImportSummary{Source: outcome.CleanLine(fault.Tilde(source.Path)), Notes: append([]string{}, outcome.CleanLines(plan.Notes)...)}
	results := make([]report.Result, len(plan.Items))
	for i, item := range plan.Items {
		summary.count(item)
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
	return source.Plan(ctx, importer.Home{Names: names, Load: s.Target, Keys: known})
}

// applyImport plans again under the lock. If another command has changed the
// home since, it starts over, so that the audit log names the right targets.
func (inv *Inventory) applyImport(ctx context.Context, request ImportRequest, source *importer.Source, plan *importer.Plan) (*importer.Plan, error) {
	params := request.Format + " " + fault.Tilde(source.Path)
	if request.KnownHosts != "" {
		params += " known_hosts=" + fault.Tilde(request.KnownHosts)
	}
	for names := changedBy(plan); len(names) > 0; names = changedBy(plan) {
		err := inv.reconfigure("import", params, names, func(s *Snapshot) (rewrites []rewrite, err error) {
			if plan, err = s.planImport(ctx, source); err != nil || !slices.Equal(names, changedBy(plan)) {
				return nil, err
			}
			return s.importing(plan)
		})
		if err != nil || slices.Equal(names, changedBy(plan)) {
			return plan, err
		}
	}
	return plan, nil
}

// changedBy names the targets that gain a file or a pin. Revocations alone
// belong to no target, and are audited under the empty name.
func changedBy(plan *importer.Plan) []string {
	var names []string
	for _, item := range plan.Items {
		if item.Action == importer.Add || item.Trust.Copied {
			names = append(names, item.Name)
		}
	}
	if len(names) == 0 && len(plan.KnownHosts) > 0 {
		return []string{""}
	}
	return names
}

// importing writes pins before targets and jump hosts before those behind them,
// so that a crash leaves only targets that work.
func (s *Snapshot) importing(plan *importer.Plan) ([]rewrite, error) {
	var rewrites []rewrite
	if len(plan.KnownHosts) > 0 {
		known, err := s.knownHosts()
		if err != nil {
			return nil, err
		}
		before, err := s.inv.readKnownHostsFile()
		if err != nil {
			return nil, err
		}
		asUTF8 := known.Without("", 0, func(hostkeys.Pin) bool { return false })
		rewrites = append(rewrites, rewrite{s.inv.knownHostsPath(), before, append(asUTF8, plan.KnownHosts...)})
	}
	items := slices.Clone(plan.Items)
	slices.SortStableFunc(items, func(a, b *importer.Item) int { return cmp.Compare(len(a.Via), len(b.Via)) })
	for _, item := range items {
		if item.Action == importer.Add {
			rewrites = append(rewrites, rewrite{s.inv.targetPath(item.Name), nil, item.File})
		}
	}
	return rewrites, nil
}

func (s *ImportSummary) count(item *importer.Item) {
	switch item.Action {
	case importer.Add:
		s.Added++
	case importer.Keep:
		s.Existing++
	default:
		s.Skipped++
	}
	if item.Trust.Copied {
		s.Pinned++
	}
}

func imported(item *importer.Item, dryRun bool) report.Result {
	outcome := fault.Passed("import", "added from %s", item.Origin)
	switch {
	case item.Action == importer.Skip:
		return report.Result{Target: item.Name, Backend: targets.SSH, Checks: []report.Check{fault.Warned("import", item.Next, "skipped %s: %s", item.Origin, item.Reason)}}
	case item.Action == importer.Keep:
		outcome.Status, outcome.Summary = report.Skip, "is there already, and was left as it is"
	case dryRun:
		outcome.Summary = "would be added from " + item.Origin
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
