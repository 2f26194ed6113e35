package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

func (p Printer) labelled(label, text string) {
	if text != "" {
		p.Line("  %s %s", p.paint(faint, fmt.Sprintf("%-11s", label)), text)
	}
}

// DeployPlans prints the release once, and then what it means for each group of targets with the same plan.
func (p Printer) DeployPlans(results []report.Result) {
	var groups [][]report.Result
	groupOf := map[string]int{}
	for _, result := range results {
		if result.Deploy.Plan == nil {
			continue
		}
		key := planKey(result)
		if _, seen := groupOf[key]; !seen {
			groupOf[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[key]] = append(groups[groupOf[key]], result)
	}
	for i, group := range groups {
		first, plan := group[0], group[0].Deploy.Plan
		if i == 0 && plan.Files > 0 {
			contents := strings.Join(plan.Contents, ", ")
			p.labelled("files", fmt.Sprintf("%d, with %v: %s", plan.Files, units.Size(plan.Bytes), contents))
			p.labelled("left out", strings.Join(plan.LeftOut, ", "))
			p.labelled("secrets", strings.Join(plan.Included, ", "))
		}
		for _, result := range group {
			p.Line("%s  %s, in %s", p.paint(bold, result.Target), Address(result), plan.Path)
		}
		p.deployPlan(group)
		p.Checks(first)
	}
}

// planKey is the same for two targets whose plans differ only in the target's name and its hash.
func planKey(result report.Result) string {
	d, plan := *result.Deploy, *result.Deploy.Plan
	plan.SHA256, plan.WayBack = "", nil
	names := named(&d, append([]string{d.Release, d.Live}, plan.Prunes...))
	d.Plan, d.Kept, d.Releases = &plan, nil, nil
	key, _ := json.Marshal(struct {
		Deploy report.Deploy
		Names  string
		Checks []report.Check
	}{d, names, result.Checks})
	return string(key)
}

func named(d *report.Deploy, ids []string) string {
	var names []string
	for _, id := range ids {
		names = append(names, d.Named(id))
	}
	return strings.Join(names, ", ")
}

func (p Printer) deployPlan(group []report.Result) {
	d := group[0].Deploy
	if d.Outcome == report.OutcomeUnchanged {
		p.labelled("release", d.Named(d.Release)+" is live and healthy already")
		return
	}
	p.labelled("release", d.Named(d.Release))
	p.labelled("live now", d.Named(d.Live))
	p.labelled("restart", d.Plan.Restart)
	p.labelled("health", d.Plan.Health)
	p.labelled("env", strings.Join(d.Plan.Env, ", "))
	p.labelled("shared", strings.Join(d.Plan.Shared, ", "))
	if len(d.Plan.Moves) > 0 {
		p.labelled("moves", strings.Join(d.Plan.Moves, ", ")+" from the live release into shared/")
	}
	if len(d.Plan.Prunes) > 0 {
		p.labelled("prunes", named(d, d.Plan.Prunes)+"; what the app wrote or changed there stays")
	}
	ports := "none"
	if len(d.Plan.PublicPorts) > 0 {
		ports = strings.Trim(fmt.Sprint(d.Plan.PublicPorts), "[]")
	}
	if len(d.Plan.PublicDomains) > 0 {
		ports = "no new one; it is served at " + strings.Join(d.Plan.PublicDomains, ", ")
	}
	p.labelled("public port", ports)
	switch {
	case d.Plan.WayBack != nil:
		p.labelled("way back", wayBack(group))
	case d.Previous == "":
		p.labelled("way back", "there is no earlier release; if this one fails, it is stopped")
	default:
		p.labelled("way back", "if it fails, the same release starts with its last settings")
	}
	p.labelled("not undone", d.Plan.NotUndone)
	if d.Plan.NeedsApproval {
		p.labelled("approval", "a yes at the terminal, a signature, or a standing approval in policy.toml")
	}
	if len(group) == 1 {
		p.labelled("plan", d.Plan.SHA256)
	}
}

// wayBack is the first target's command, with the names of all.
func wayBack(group []report.Result) string {
	var names []string
	for _, result := range group {
		names = append(names, result.Target)
	}
	command := group[0].Deploy.Plan.WayBack.Command
	return strings.Replace(command, " "+names[0]+" --to ", " "+strings.Join(names, " ")+" --to ", 1)
}

// DeployOutcomes prints what went wrong, and then which target runs which release.
func (p Printer) DeployOutcomes(r report.Report, plans []report.Result) {
	rows := [][]string{{"TARGET", "OUTCOME", "LIVE"}}
	var unwatched []string
	var advice string
	for i, result := range r.Results {
		d := result.Deploy
		if i < len(plans) && plans[i].Deploy.Plan != nil {
			result.Checks = slices.DeleteFunc(slices.Clone(result.Checks), func(check report.Check) bool {
				// The plan has shown these already.
				return slices.ContainsFunc(plans[i].Checks, func(shown report.Check) bool {
					return shown.Summary == check.Summary
				})
			})
		}
		// This is the same for every target, so it is said once, at the end.
		if at := slices.IndexFunc(result.Checks, func(check report.Check) bool { return check.ID == "unwatched" }); at >= 0 {
			unwatched, advice = append(unwatched, result.Target), result.Checks[at].Summary
			result.Checks = slices.Delete(slices.Clone(result.Checks), at, at+1)
		}
		p.Checks(result)
		if result.Error != nil {
			fmt.Fprintf(p.Out, "%s: ", p.paint(bold, result.Target))
			p.Failure(result)
		}
		for _, line := range d.Log {
			p.Line("  %s %s", p.paint(faint, "log |"), line)
		}
		live := d.Named(d.Live)
		if !d.Inspected || d.Outcome == report.OutcomeUnknown || d.Outcome == report.OutcomeRollbackFailed {
			live = "unknown"
		}
		rows = append(rows, []string{result.Target, strings.ReplaceAll(string(d.Outcome), "_", " "), live})
	}
	switch {
	case r.Mode == report.Mutating:
		p.Line("")
		p.Table(rows)
		if len(unwatched) > 0 {
			p.Line("On %s, %s", excerpt.List(unwatched, 5), advice)
		}
		for _, result := range r.Results {
			if next := result.Deploy.MakeAgree; next != nil {
				p.Line("The hosts now run different releases. To make them agree: %s", next.Command)
			}
		}
	case r.OK:
		p.Line("Nothing was changed. To do this, add --apply --doctor.")
	}
}

// Releases prints each target's good releases, newest first.
func (p Printer) Releases(results []report.Result) {
	for _, result := range results {
		p.Line("%s  %s", p.paint(bold, result.Target), Address(result))
		if result.Error != nil {
			p.Failure(result)
			continue
		}
		d := result.Deploy
		p.labelled("live", describeRelease(d, cmp.Or(d.Live, "none")))
		for _, id := range slices.Backward(d.Kept) {
			if id == d.Previous {
				p.labelled("kept", describeRelease(d, id)+", which a rollback goes to")
			} else if id != d.Live {
				p.labelled("kept", describeRelease(d, id))
			}
		}
		if len(d.Remains) > 0 {
			p.labelled("not pruned", strings.Join(d.Remains, ", "))
		}
		p.Checks(result)
	}
}

func describeRelease(d *report.Deploy, id string) string {
	at := slices.IndexFunc(d.Releases, func(release report.Release) bool { return release.ID == id })
	if at < 0 || d.Releases[at].Time.IsZero() {
		return id
	}
	release := d.Releases[at]
	when := release.Time.Local().Format("2006-01-02 15:04")
	return strings.TrimSpace(fmt.Sprintf("%s  %s by %s  %s", id, when, release.By, release.Label))
}
