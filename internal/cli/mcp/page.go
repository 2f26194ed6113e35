package mcp

import (
	"fmt"
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

// mostListed is more targets than an answer has room for.
const mostListed = 1000

// firstPage drops targets from a listing that does not fit even without its detail. A listing has no verdict to lose.
func firstPage(a answer, tool string) answer {
	fitsWhole := func() bool {
		if len(a.Results) > mostListed {
			return false
		}
		encoded, _ := bounded(a, false)
		return len(encoded) <= maxAnswer
	}
	if fitsWhole() {
		return a
	}
	all := len(a.Results)
	a.Abridged = true
	if tool == "history" {
		a.Results = slices.DeleteFunc(slices.Clone(a.Results), func(result report.Result) bool {
			return len(result.History) == 0 && result.Error == nil
		})
		a.LeftOut = fmt.Sprintf("Left out: %s with none of the newest changes. %s",
			excerpt.Count(all-len(a.Results), "target"), narrowHistory)
	}
	for len(a.Results) > 1 && !fitsWhole() {
		a.Results = a.Results[:min(len(a.Results)*7/8, mostListed)]
		advice := narrowHistory
		if tool == "targets" {
			advice = fmt.Sprintf(`Give "tag", or call again with "after": %q.`, a.Results[len(a.Results)-1].Target)
		}
		a.LeftOut = fmt.Sprintf("Left out: %s. %s", excerpt.Count(all-len(a.Results), "target"), advice)
	}
	return a
}

const narrowHistory = `To narrow it, give "targets", "tag" or "since".`
