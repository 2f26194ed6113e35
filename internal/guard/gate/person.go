package gate

import (
	"os"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/visible"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/guard/lineage"
	"github.com/spark-remote/spark-remote/report"
)

// A terminal does not show that a person is there, since an agent can open one. This file looks at who has started us.

// starters stand between an agent and its hook.
var starters = strings.Fields("sh bash dash ash zsh ksh fish env timeout cmd powershell pwsh")

// hookCaller returns the agent's process, or nil if the system does not tell.
func hookCaller() *lineage.Process {
	for _, p := range lineage.Ancestors() {
		if !slices.Contains(starters, p.Name) {
			if p.PID == 1 { // every process is in its tree
				return nil
			}
			return &p
		}
	}
	return nil
}

// RequirePerson refuses, and audits that, if this process is one of the agent's own. marks are the variables that
// the agent sets for its commands.
func (g *Gate) RequirePerson(held Held, marks []string) error {
	ancestors := lineage.Ancestors()
	isAgent := func(p lineage.Process) bool { return strings.HasPrefix(strings.TrimPrefix(p.Name, "."), held.Agent) }
	isSet := func(variable string) bool { return os.Getenv(variable) != "" }
	// A front end may start both the hook and, for its user, this command. A model's command has a shell between.
	belowCaller := held.Caller != nil && slices.Index(ancestors, *held.Caller) > 0
	if !belowCaller && !slices.ContainsFunc(ancestors, isAgent) && !slices.ContainsFunc(marks, isSet) {
		return nil
	}
	record := g.allowRecord(held)
	record.Decision, record.Outcome, record.Code = capability.Deny, "refused", report.ApprovalRequired
	if err := g.log.Append(record); err != nil {
		return err
	}
	return fault.New(report.ApprovalRequired, fault.Ours("gate allow %s", held.Code),
		"only a person allows a call, and this command was started from within %s; use a terminal of your own",
		held.Agent)
}

// allowRecord says where gate allow came from: the programs that started it, nearest first.
func (g *Gate) allowRecord(held Held) audit.Record {
	var names []string
	for _, p := range lineage.Ancestors() {
		names = append(names, strings.ReplaceAll(visible.Line(p.Name), " ", "_"))
	}
	return audit.Record{
		Actor: audit.LocalUser(), Action: "gate allow", Run: held.Run,
		Params:   "code=" + held.Code + " from=" + strings.Join(names, ","),
		Decision: capability.Allow, Outcome: "done",
		Gate: &audit.Gate{Policy: g.policy.SHA256, Rule: held.Rule, Enforced: true},
	}
}
