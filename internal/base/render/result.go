package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/report"
)

// Subject is what follows the mode in the heading of one target's screen.
func Subject(command string, result report.Result) string {
	if result.Plan != nil {
		return fmt.Sprintf("%s %s  %s", command, result.Target, circumstances(result))
	}
	return fmt.Sprintf("%s %s  %s", command, result.Target, Address(result))
}

func circumstances(result report.Result) string {
	text := result.Backend
	if address := Address(result); address != text {
		text += " " + address
	}
	if result.Plan.Workspace != "" {
		text += ", workspace " + result.Plan.Workspace
	} else {
		text += ", no workspace"
	}
	if result.Run != nil {
		text += ", id " + result.Run.ID
	}
	if result.Plan.LastDoctor.IsZero() {
		return text + ", no doctor yet"
	}
	return text + ", last doctor " + ago(result.Plan.LastDoctor)
}

// Risk prints the risk line of a result that has a plan.
func (p Printer) Risk(result report.Result) {
	p.Line("  risk: %s", result.Plan.Risk)
}

// Outcome prints all of one target's screen that follows its heading.
func (p Printer) Outcome(command string, mode report.Mode, result report.Result) {
	p.Checks(result)
	err, took := result.Error, " ("+seconds(time.Duration(result.DurationMS)*time.Millisecond)+")"
	if result.Cleanup == report.Confirmed && err == nil {
		p.check(report.Check{ID: "cleanup", Status: report.Pass, Summary: "confirmed: nothing is left"}, result.Target)
	}
	switch {
	case err != nil && err.Code == report.CheckFailed && !givesVerdict(command):
		p.Line("%s%s", p.paint(red, "NOT DONE"), took)
	case err != nil && err.Code == report.CheckFailed:
		p.Line("%s%s", p.paint(red, "NOT READY"), took)
	case err != nil:
		p.Failure(result)
	case mode == report.DryRun && result.Plan != nil:
		for _, probe := range result.Probes {
			p.Line("  would run the %s probe, sha256 %s", probe.ID, probe.SHA256)
		}
		p.Line("Allowed. Nothing was sent.")
	case !givesVerdict(command):
		p.Line("%s%s", p.paint(green, "DONE"), took)
	case result.Status == report.Warn:
		p.Line("%s, with %s%s", p.paint(green, "READY"), excerpt.Count(warningsOf(result), "warning"), took)
	default:
		p.Line("%s%s", p.paint(green, "READY"), took)
	}
}

// givesVerdict is false for a command whose success does not mean that a target is ready.
func givesVerdict(command string) bool {
	return command != "cleanup" && !strings.HasSuffix(command, "logs")
}

func warningsOf(result report.Result) (count int) {
	for _, check := range result.Checks {
		if check.Status == report.Warn {
			count++
		}
	}
	return count
}

// maxPassesShown is how many passing declared checks still get a line each.
const maxPassesShown = 8

// Checks prints a line a check, and under a finding what to do about it.
// Many passing declared checks are folded into one line.
func (p Printer) Checks(result report.Result) {
	isDeclaredPass := func(check report.Check) bool { return check.Declared && check.Status == report.Pass }
	shown := slices.DeleteFunc(slices.Clone(result.Checks), isDeclaredPass)
	if passes := len(result.Checks) - len(shown); passes > maxPassesShown {
		summary := excerpt.Count(passes, "check") + " passed; --json lists them"
		folded := report.Check{ID: "declared", Status: report.Pass, Summary: summary}
		shown = append(shown, folded)
	} else {
		shown = result.Checks
	}
	for _, check := range shown {
		if !check.NotApplicable {
			p.check(check, result.Target)
		}
	}
}

// idWidth fits the longest id of doctor's own checks.
const idWidth = len("filesystems")

func (p Printer) check(check report.Check, target string) {
	label := map[report.Status]string{
		report.Pass: p.paint(green, "ok  "),
		report.Warn: p.paint(yellow, "warn"),
		report.Fail: p.paint(red, "FAIL"),
		report.Skip: p.paint(faint, "skip"),
	}[check.Status]
	p.Line("  %s  %-*s  %s", label, idWidth, check.ID, check.Summary)
	indent := strings.Repeat(" ", len("  FAIL  ")+idWidth+len("  "))
	for _, detail := range check.Details {
		p.Line("%s%s", indent, detail)
	}
	if check.Next != nil && check.Status != report.Pass {
		p.Line("%s%s", indent, step(*check.Next, target))
	}
	if check.Or != nil && check.Status != report.Pass {
		p.Line("%sor %s", indent, step(*check.Or, target))
	}
}

func step(next report.Next, target string) string {
	if next.On == report.Target {
		return "on " + target + ": " + next.Command
	}
	return "here: " + next.Command
}

// Failure prints a result's error.
func (p Printer) Failure(result report.Result) {
	err := result.Error
	switch {
	case err.Code == report.HostKeyChanged:
		p.changedKey(result)
		return
	case result.Status == report.Refused:
		p.Line("%s %s.", p.paint(red, "REFUSED:"), strings.TrimSuffix(err.Message, "."))
	default:
		p.Line("%s %s", p.paint(red, title(err.Code)+":"), err.Message)
	}
	p.evidence(err, result.Target)
}

// title spells a code for people: "NO BANNER".
func title(code report.Code) string {
	return strings.ToUpper(strings.ReplaceAll(string(code), "_", " "))
}

func (p Printer) changedKey(result report.Result) {
	alarm := "HOST KEY CHANGED."
	if result.Error.Hop != "" {
		alarm = "HOST KEY CHANGED on the jump host " + result.Error.Hop + "."
	}
	p.Line("%s Stopped before login; nothing was run.", p.paint(red, alarm))
	for _, detail := range result.Error.Details {
		p.Line("  %s", detail)
	}
	p.Line("The host was rebuilt, the name now points elsewhere, or someone is intercepting.")
	p.Line("If you rebuilt it, run on its console: ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub")
	p.Line("%s %s", p.paint(bold, "then:"), result.Error.Next.Command)
	p.Line("Agents: stop and ask a person.")
}
