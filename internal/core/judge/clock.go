package judge

import (
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

const (
	skewWarns = 2 * time.Second
	skewFails = time.Minute
)

func judgeClock(x exam) report.Check {
	fact, told := clockFact(x)
	if !x.done("clock") || !told {
		return x.stuck(false, fault.OnTarget("date"), "date")
	}
	reading, step, ok := parseClock(fact.Value)
	if !ok {
		return x.warn(fault.OnTarget("date +%%s"), "date gave no usable time: %q", brief(fact.Value))
	}
	skew, direction := provenSkew(x.Sent, fact.Received, reading, step), "ahead of"
	if skew < 0 {
		skew, direction = -skew, "behind"
	}
	if skew <= skewWarns {
		bound := max(reading.Add(step).Sub(x.Sent), fact.Received.Sub(reading))
		return x.pass("within %v of this machine's", bound.Truncate(100*time.Millisecond)+100*time.Millisecond)
	}
	verdict, unit := x.warn, 100*time.Millisecond
	if skew > skewFails {
		verdict, unit = x.fail, time.Second
	}
	next := fault.OnTarget("date -u; grep -shE 'chronyd|ntpd|timesyn' /proc/[0-9]*/comm || " +
		"echo 'No time service runs. Install one, such as chrony.'")
	return verdict(next, "at least %v %s this machine's", skew.Truncate(unit), direction)
}

// provenSkew is positive for a clock that is ahead. The clock was read at some moment between
// sent and received, and only the skew that no such moment explains is held against it.
func provenSkew(sent, received, reading time.Time, step time.Duration) time.Duration {
	if behind := sent.Sub(reading.Add(step)); behind > 0 {
		return -behind
	}
	return max(reading.Sub(received), 0)
}

func measureClock(x exam) []report.Measure {
	fact, _ := clockFact(x)
	reading, step, ok := parseClock(fact.Value)
	if !ok {
		return nil
	}
	skew := provenSkew(x.Sent, fact.Received, reading, step)
	return []report.Measure{{Name: "clock_skew_seconds", Value: skew.Seconds()}}
}

func clockFact(x exam) (evidence.Fact, bool) {
	i := slices.IndexFunc(x.Facts, func(f evidence.Fact) bool { return f.Key == "clock" })
	if i < 0 {
		return evidence.Fact{}, false
	}
	return x.Facts[i], true
}

// parseClock reads "date +%s.%N". Where date lacks %N, the step is a whole second.
func parseClock(text string) (reading time.Time, step time.Duration, ok bool) {
	whole, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	seconds, ok := parseCount(whole, 1<<40)
	if nanoseconds, exact := parseCount(fraction, 999_999_999); exact && len(fraction) == 9 {
		return time.Unix(seconds, nanoseconds), 0, ok
	}
	return time.Unix(seconds, 0), time.Second, ok
}
