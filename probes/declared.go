package probes

import (
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
)

// declaredChecks never depends on what is declared. The questions are its input.
func declaredChecks() *entry {
	var files []string
	for _, name := range strings.Fields("records work files system accounts packages services survey network http tls") {
		files = append(files, "declared/"+name+".sh")
	}
	return &entry{
		id:            "declared",
		summary:       "answers the questions of a target's declared checks; writes nothing",
		classes:       []capability.Class{capability.ReadOnly, capability.RemoteExecute},
		opening:       []string{"declared/grant.sh"},
		files:         files,
		partial:       true,
		asksQuestions: true,
		judge: func(e evidence.Evidence) evidence.Verdict {
			return evidence.Verdict{Checks: declared.Judge(e.Target.Checks, e.Answers())}
		},
	}
}
