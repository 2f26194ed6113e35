// Package judge turns the facts that a probe printed into checks. Every judge is pure,
// and with no evidence none passes.
package judge

import (
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/targets"
)

// For returns the Go half of a probe. That of a deploy script is empty, since package deploy reads its facts.
func For(probeID string) evidence.Examiner {
	switch probeID {
	case "doctor":
		return evidence.Examiner{Input: doctorInput, Judge: judgeDoctor, Partial: true}
	case "declared":
		return evidence.Examiner{ReleasedInput: releasedQuestions, Judge: judgeDeclared, Partial: true, AsksQuestions: true}
	case "vitals":
		return evidence.Examiner{Judge: readVitals, Partial: true}
	case "logs":
		return evidence.Examiner{Partial: true, AsksQuestions: true}
	case "smoke":
		return evidence.Examiner{Judge: judgeSmoke}
	case "isolation":
		return evidence.Examiner{Judge: judgeIsolation}
	case "cleanup":
		return evidence.Examiner{Judge: judgeCleanup}
	}
	return evidence.Examiner{}
}

func judgeDeclared(e evidence.Evidence) evidence.Verdict {
	return evidence.Verdict{Checks: declared.Judge(e.Target.Checks, e.Answers())}
}

// releasedQuestions has a form only for the target's own checks, and not for those of learn or diff.
func releasedQuestions(target targets.Target, input string) string {
	if input != declared.Ask(target.Checks).Input {
		return ""
	}
	return declared.AskReleased(target.Checks).Input
}
