package engine

import (
	"fmt"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// showPlan tells the observer what is about to happen, from policy data alone.
func (j *job) showPlan() {
	plan := &report.Plan{Workspace: j.spec.Target.Workspace, Classes: j.classes, Risk: risk(j.spec.Target.Manifest, j.classes, j.traits.MaxCostUSD), MaxCostUSD: j.traits.MaxCostUSD}
	if j.traits.CostBasis != "" {
		plan.Risk += " (" + j.traits.CostBasis + ")"
	}
	if last, _ := j.Home.Receipt(j.result.Target); last != nil {
		plan.LastDoctor = last.Time
	}
	if j.act.amendPlan != nil {
		j.act.amendPlan(plan)
	}
	j.result.Plan = plan
	if j.Observer.Planned != nil {
		j.Observer.Planned(j.result)
	}
}

func risk(manifest capability.Manifest, classes []capability.Class, maxCost float64) string {
	has := map[capability.Class]bool{}
	for _, class := range classes {
		has[class] = true
	}
	either := func(risky bool, yes, no string) string {
		if risky {
			return yes
		}
		return no
	}
	return either(manifest.Backend == targets.SSH, "writes a temp folder", "starts a sandbox") + "; " + strings.Join([]string{
		either(has[capability.NetworkRead] || has[capability.NetworkWrite], "network "+string(manifest.Network), "no network use"),
		either(has[capability.SecretAccess], "passes a secret", "no secrets"),
		either(has[capability.Privileged], "privileged", either(manifest.Privilege == capability.PrivilegeRoot, "as root, with no sudo", "no sudo")),
		either(has[capability.PublicInbound], "opens a public port", "no public port"),
		"nothing kept on the target",
		either(has[capability.MeteredCost], fmt.Sprintf("costs at most $%.4f", maxCost), "no cost"),
	}, ", ")
}
