package mcp

import (
	"context"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/check"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// mostChanges is how many of the newest changes a reply of history has.
const mostChanges = 100

// diagnosisTools find the cause of a failure. They only read.
func diagnosisTools(output *jsonschema.Schema) []tool {
	withSince := func(description string) *jsonschema.Schema {
		return input(map[string]*jsonschema.Schema{
			"since": {Type: "string", Pattern: "^[1-9][0-9]{0,3}(ms|s|m|h|d)$", Description: description},
		})
	}
	probe := func(id string) func(context.Context, *engine.Engine, arguments) report.Report {
		return func(ctx context.Context, e *engine.Engine, given arguments) report.Report {
			r := check.Probe(ctx, e, id, given.selection())
			r.Command = id
			return r
		}
	}
	offline := readsHosts()
	offline.OpenWorldHint = new(false)
	return []tool{{
		Tool: sdk.Tool{
			Name: "vitals", Title: "Read a host's vitals",
			Description: "Show each host's load, memory and largest processes, file systems, " +
				"listeners with their accounts, failed units and GPUs.",
			InputSchema: input(nil), OutputSchema: output, Annotations: readsHosts(),
		},
		mode: report.ReadOnly, needsTargets: true, usage: selects, run: probe("vitals"),
	}, {
		Tool: sdk.Tool{
			Name: "logs", Title: "Read a host's logs",
			Description: "Show the last 50 lines of each unit or file that a person has listed for the host, redacted. " +
				"You can't choose others.",
			InputSchema: input(nil), OutputSchema: output, Annotations: readsHosts(),
		},
		mode: report.ReadOnly, needsTargets: true, usage: selects, run: probe("logs"),
	}, {
		Tool: sdk.Tool{
			Name: "diff", Title: "Compare hosts",
			Description: "Show where hosts differ from each other, and name the few that do: system, kernel, packages, " +
				"enabled services, listeners, mounts, and declared sysctls and files.",
			InputSchema:  withSince(`Compare each host with how it was this long ago, such as "12h" or "7d".`),
			OutputSchema: output, Annotations: readsHosts(),
		},
		mode: report.ReadOnly, needsTargets: true, usage: selects + `, with "since": "1d",`,
		run: func(ctx context.Context, e *engine.Engine, given arguments) report.Report {
			return check.Diff(ctx, e, given.selection(), given.age())
		},
	}, {
		Tool: sdk.Tool{
			Name: "history", Title: "Read what has changed",
			Description: "Show when checks began to fail or passed again, and each deploy and rollback. " +
				"It gives the newest 100 changes, and connects to nothing.",
			InputSchema:  withSince(`Only the changes of this last time, such as "12h" or "7d".`),
			OutputSchema: output, Annotations: offline,
		},
		mode: report.ReadOnly, usage: "{}, " + selects + `, with "since": "1d",`, run: readHistory,
	}}
}

func readHistory(_ context.Context, e *engine.Engine, given arguments) report.Report {
	var start time.Time
	if age := given.age(); age > 0 {
		start = time.Now().Add(-age)
	}
	each, err := e.History(given.selection(), start)
	if err != nil {
		return outcome.Failure("history", report.ReadOnly, err)
	}
	type change struct {
		result int
		report.Transition
	}
	var results []report.Result
	var newest []change
	for result := range each {
		for _, transition := range result.History {
			newest = append(newest, change{len(results), transition})
		}
		slices.SortStableFunc(newest, func(a, b change) int { return a.Time.Compare(b.Time) })
		newest = slices.Clone(newest[max(0, len(newest)-mostChanges):])
		result.History = []report.Transition{}
		results = append(results, result)
	}
	for _, kept := range newest {
		results[kept.result].History = append(results[kept.result].History, kept.Transition)
	}
	return outcome.Report("history", report.ReadOnly, results...)
}
