package engine

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// describe is what is known of a target before connecting.
func describe(target targets.Target, jumps []targets.Target) report.Result {
	result := report.Result{Target: target.Name, Backend: target.Backend, Tags: slices.Clone(target.Tags), Manifest: &target.Manifest}
	if target.Backend == targets.SSH {
		result.Identity = &report.Identity{Host: target.Host, Port: target.Port, User: target.User}
		for _, hop := range jumps {
			result.Identity.Via = append(result.Identity.Via, hop.Name)
		}
	}
	return result
}

// settle gives a result its status, from err if there is one and else from its checks.
func settle(result *report.Result, err error) {
	if err != nil {
		result.Error = fault.From(err)
	}
	switch {
	case result.Error != nil && isRefusal(result.Error.Code):
		result.Status = report.Refused
	case result.Error != nil:
		result.Status = report.Fail
	case slices.ContainsFunc(result.Checks, func(check report.Check) bool { return check.Status == report.Warn }):
		result.Status = report.Warn
	default:
		result.Status = report.Pass
	}
}

// finished is settle and sanitise, for a command that uses no lane's connection.
func finished(result report.Result, err error) report.Result {
	settle(&result, err)
	sanitise(&result)
	return result
}

func isRefusal(code report.Code) bool {
	return code == report.DoctorStale || code == report.PolicyDenied || code == report.ApprovalRequired
}

func isIdentityFault(code report.Code) bool {
	return code == report.HostKeyUntrusted || code == report.HostKeyChanged || code == report.HostKeyRevoked
}

// ExitStatus is the contract's exit status for a report. Over several targets
// the highest wins.
func ExitStatus(r report.Report) int {
	if r.Command == "run" {
		return runExitStatus(r)
	}
	return exitStatusOf(Gravest(r))
}

// Gravest returns the first error with the highest exit status, or nil if there is none.
func Gravest(r report.Report) *report.Error {
	gravest := r.Error
	for _, result := range r.Results {
		if exitStatusOf(result.Error) > exitStatusOf(gravest) {
			gravest = result.Error
		}
	}
	return gravest
}

func exitStatusOf(err *report.Error) int {
	switch {
	case err == nil:
		return 0
	case err.Code == report.Interrupted:
		return 130
	case isIdentityFault(err.Code):
		return 4
	case isRefusal(err.Code):
		return 3
	case err.Code == report.Usage || err.Code == report.ConfigInvalid || err.Code == report.TargetUnknown:
		return 2
	}
	return 1
}

// checkFailure is the error for the checks that have the status, or nil if none has.
func checkFailure(name string, checks []report.Check, status report.Status) error {
	var failure *report.Error
	var others []string
	for _, check := range checks {
		switch {
		case check.Status != status:
		case failure != nil:
			others = append(others, check.ID)
		case check.Next != nil:
			failure = fault.New(report.CheckFailed, *check.Next, "%s: %s", check.ID, check.Summary)
		default:
			failure = fault.New(report.CheckFailed, fault.Ours("doctor %s", name), "%s: %s", check.ID, check.Summary)
		}
	}
	if failure == nil {
		return nil
	}
	if len(others) > 0 {
		failure.Message += " (also: " + strings.Join(others, ", ") + ")"
	}
	return failure
}
