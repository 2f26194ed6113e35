package judge

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// An exam is a doctor's evidence in the hands of one check's judge.
type exam struct {
	evidence.Evidence
	id string
}

// done reports whether a check's script ran to its end.
func (x exam) done(id string) bool {
	return slices.ContainsFunc(x.Facts, func(fact evidence.Fact) bool { return fact.Key == "done" && fact.Value == id })
}

func (x exam) text(key string) string {
	value, _ := x.Facts.Get(key)
	return strings.TrimSpace(value)
}

// list reads what tell_list sent. It is not whole if the target left items out.
func (x exam) list(key string) (items []string, whole bool) {
	value, told := x.Facts.Get(key)
	for item := range strings.SplitSeq(value, "|") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, told && x.text(key+"-more") == ""
}

func (x exam) pass(format string, args ...any) report.Check { return passed(x.id, format, args...) }

func (x exam) warn(next report.Next, format string, args ...any) report.Check {
	return warned(x.id, next, format, args...)
}

func (x exam) fail(next report.Next, format string, args ...any) report.Check {
	return failed(x.id, next, format, args...)
}

func (x exam) skip(format string, args ...any) report.Check {
	check := x.pass(format, args...)
	check.Status = report.Skip
	return check
}

// notApplicable is for a check that has nothing to look at on this target. The text output leaves it out.
func (x exam) notApplicable(format string, args ...any) report.Check {
	check := x.skip(format, args...)
	check.NotApplicable = true
	return check
}

// scriptIsBefore reports whether an old authorize line made the script of an earlier release run.
func (x exam) scriptIsBefore(release int) bool {
	return x.Script.Release > 0 && x.Script.Release < release
}

// needsNewerProbe is a skip and no warning, so that an upgrade of the client alone fails no doctor.
func (x exam) needsNewerProbe(what string) report.Check {
	check := x.skip("%s: the key is locked to an earlier probe", what)
	check.Next = new(fault.Ours("authorize %s", x.Target.Name))
	return check
}

// lines reads what tell_lines sent, and says how many lines the target left out.
func (x exam) lines(key string) (lines []string, leftOut int) {
	lines = x.Facts.All(key)
	count, _ := parseCount(x.text(key+"-count"), math.MaxInt32)
	return lines, max(int(count)-len(lines), 0)
}

// stuck is for a check whose script did not come to its end. It fails if something
// was expected, since that can't be confirmed.
func (x exam) stuck(expected bool, next report.Next, what string) report.Check {
	check := x.warn(next, "%s did not answer in time", what)
	switch countProcesses := fault.OnTarget("grep processes /proc/self/limits"); {
	case x.Facts.HasLowProcessLimit():
		check = x.warn(countProcesses,
			"could not look at %s: the account's process limit is only %s", what, brief(x.text("process-limit")))
	case x.Finished && x.text("process-limit") != "":
		// The probe ended before its deadline, so nothing hung.
		check = x.warn(countProcesses, "could not look at %s: a process could not start or was killed; "+
			"the account may be at its process limit", what)
	}
	if expected {
		check.Status = report.Fail
	}
	return check
}

// unknown is for a system that can't tell, which matters only if something was expected.
func (x exam) unknown(expected bool, next report.Next, reason string) report.Check {
	if expected {
		return x.fail(next, "can't confirm what is expected: %s", reason)
	}
	return x.skip("%s", reason)
}

// parseCount reads a number from 0 to limit. Anything else is no evidence.
func parseCount(text string, limit int64) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil || int64(n) > limit {
		return 0, false
	}
	return int64(n), true
}

// brief fits a target's words into a sentence: one line, printable and short.
func brief(text string) string {
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || unicode.IsSpace(r) {
			return r
		}
		return -1
	}, text)
	return excerpt.Line(printable, 100)
}

// few names the first of many items.
func few(items []string) string {
	var names []string
	for _, item := range items {
		names = append(names, brief(item))
	}
	return excerpt.List(names, 8)
}

func distinct(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}

func texts[T fmt.Stringer](items []T) (lines []string) {
	for _, item := range items {
		lines = append(lines, item.String())
	}
	return lines
}
