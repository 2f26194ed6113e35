package outcome

import "github.com/spark-remote/spark-remote/report"

// IsRefusal reports whether a code means that policy stopped the command.
func IsRefusal(code report.Code) bool {
	switch code {
	case report.DoctorStale, report.PolicyDenied, report.ApprovalRequired, report.DeployLocked:
		return true
	}
	return false
}

// IsIdentityFault reports whether a code means that a host's key was not accepted.
func IsIdentityFault(code report.Code) bool {
	return code == report.HostKeyUntrusted || code == report.HostKeyChanged || code == report.HostKeyRevoked
}

// ExitStatus is the exit status for a report. Over several targets the highest wins.
func ExitStatus(r report.Report) int {
	if r.Command == "run" {
		return runExitStatus(r)
	}
	if r.Command == "status" && r.Error == nil {
		return statusExitStatus(r)
	}
	return exitStatusOf(Gravest(r))
}

// statusExitStatus is 1 for any doctor that failed, whatever stopped it back then.
func statusExitStatus(r report.Report) int {
	highest := 0
	for _, result := range r.Results {
		status := exitStatusOf(result.Error)
		if result.LatestDoctor != nil {
			status = min(status, 1)
		}
		highest = max(highest, status)
	}
	return highest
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
	case IsIdentityFault(err.Code):
		return 4
	case IsRefusal(err.Code):
		return 3
	case err.Code == report.Usage || err.Code == report.ConfigInvalid || err.Code == report.TargetUnknown:
		return 2
	}
	return 1
}

// The exit statuses that run keeps for itself, as timeout and env do.
const (
	statusTimedOut = 124
	statusOurFault = 125
	statusRefused  = 126
)

func runExitStatus(r report.Report) int {
	if r.Error != nil {
		return runStatusOf(r.Error, nil)
	}
	return runStatusOf(r.Results[0].Error, r.Results[0].Run)
}

func runStatusOf(err *report.Error, run *report.Run) int {
	switch {
	case err == nil || err.Code == report.Interrupted:
		return exitStatusOf(err)
	case IsRefusal(err.Code):
		return statusRefused
	case err.Code == report.CommandTimeout:
		return statusTimedOut
	case err.Code == report.CommandFailed && run.ExitCode > 0 && run.ExitCode < 256:
		return run.ExitCode
	}
	return statusOurFault
}

// LostOutputStatus is the exit status of a command that did its work, but could not write all of its output.
func LostOutputStatus(command string) int {
	if command == "run" {
		return statusOurFault
	}
	return 1
}
