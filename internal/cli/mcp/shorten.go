package mcp

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

// maxEvidence is the share of an answer that its logs, or its differences, may take.
const maxEvidence = maxAnswer / 2

func fits[T any](evidence T) bool {
	encoded, _ := json.Marshal(evidence)
	return len(encoded) <= maxEvidence
}

// withShortLogs keeps the same number of newest lines of every log. An agent can't ask for one log alone.
func withShortLogs(r report.Report) (short report.Report, isCut bool) {
	r.Results = slices.Clone(r.Results)
	var logs []*report.Log
	most := 0
	for i := range r.Results {
		own := slices.Clone(r.Results[i].Logs)
		r.Results[i].Logs = own
		for j := range own {
			logs, most = append(logs, &own[j]), max(most, len(own[j].Lines))
		}
	}
	for most > 1 && !fits(logs) {
		most, isCut = most*3/4, true
		for _, log := range logs {
			log.Lines = log.Lines[max(0, len(log.Lines)-most):]
		}
	}
	return r, isCut
}

// shortDiff returns the diff itself if it fits, and else the first differences of each kind.
func shortDiff(whole *report.Diff) *report.Diff {
	short := whole
	for most := 64; most > 0 && !fits(short); most /= 2 {
		short = firstOfEachKind(*whole, most)
	}
	return short
}

func firstOfEachKind(d report.Diff, most int) *report.Diff {
	leftOut, counts := map[string]int{}, map[string]int{}
	maps.Copy(leftOut, d.LeftOut)
	var kept []report.Difference
	for _, difference := range d.Differences {
		counts[difference.Kind]++
		if counts[difference.Kind] > most {
			leftOut[difference.Kind]++
			continue
		}
		difference.Others = slices.Clone(difference.Others[:min(len(difference.Others), max(most, 4))])
		for i, other := range difference.Others {
			difference.Others[i].Targets = excerpt.Items(other.Targets, maxTargets)
		}
		kept = append(kept, difference)
	}
	d.Differences, d.LeftOut = kept, leftOut
	return &d
}
