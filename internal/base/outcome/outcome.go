// Package outcome turns what a command found into a report: it gives each result
// its status, cleans every text, and picks the exit status.
package outcome

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// Report puts results together. They must be sanitised already.
func Report(command string, mode report.Mode, results ...report.Result) report.Report {
	failed := slices.ContainsFunc(results, func(result report.Result) bool { return result.Error != nil })
	return report.Report{
		Schema: report.Schema, Command: command, Mode: mode, OK: !failed,
		Results: append([]report.Result{}, results...),
	}
}

// Failure is the report of a command that failed before it came to any target.
func Failure(command string, mode report.Mode, err error) report.Report {
	failure := Report(command, mode)
	failure.OK = false
	failure.Error = fault.From(err)
	cleaner{fallback: fault.Ours("--help")}.walk(reflect.ValueOf(failure.Error).Elem())
	return failure
}

// Finish returns a result that is ready to be reported: it has its status, and is sanitised.
func Finish(result report.Result, err error) report.Result {
	SetStatus(&result, err)
	Sanitise(&result)
	return result
}

// SetStatus gives a result its status, from err if there is one and else from its checks.
func SetStatus(result *report.Result, err error) {
	if err != nil {
		result.Error = fault.From(err)
	}
	switch {
	case result.Error != nil && IsRefusal(result.Error.Code):
		result.Status = report.Refused
	case result.Error != nil:
		result.Status = report.Fail
	case slices.ContainsFunc(result.Checks, func(check report.Check) bool { return check.Status == report.Warn }):
		result.Status = report.Warn
	default:
		result.Status = report.Pass
	}
}

// CheckFailure is the error for a result's checks that have the status, or nil if none has.
func CheckFailure(result report.Result, status report.Status) error {
	var failure *report.Error
	var others []string
	for _, check := range result.Checks {
		switch {
		case check.Status != status:
		case failure != nil:
			others = append(others, check.ID)
		case check.Next != nil:
			failure = fault.New(report.CheckFailed, *check.Next, "%s: %s", check.ID, check.Summary)
		default:
			failure = fault.New(report.CheckFailed, fault.Ours("doctor %s", result.Target),
				"%s: %s", check.ID, check.Summary)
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

// ErrOnlyDeclared is the cause of a doctor's error if the host passed, and only declared checks did not.
var ErrOnlyDeclared = errors.New("only declared checks failed")

// AccessPassed reports whether a doctor's identity, login and privilege passed, whatever else it found.
func AccessPassed(result report.Result) bool {
	sawPrivilege := false
	for _, check := range result.Checks {
		isAccess := check.ID == "identity" || check.ID == "login" || check.ID == "privilege"
		if isAccess && check.Status != report.Pass && check.Status != report.Warn {
			return false
		}
		sawPrivilege = sawPrivilege || check.ID == "privilege"
	}
	return sawPrivilege
}
