package watch

import "time"

// A schedule gives one target its own moment in the interval, so that a fleet is not asked all at once.
type schedule struct {
	first time.Time
	slot  time.Time // every later round is a whole number of intervals from this
	every time.Duration
}

// newSchedule is for one of count targets that begin together. First rounds
// are at most a second apart, so that a small fleet is soon known.
func newSchedule(now time.Time, every time.Duration, index, count int) schedule {
	gap := every / time.Duration(count)
	return schedule{
		first: now.Add(time.Duration(index) * min(gap, time.Second)),
		slot:  now.Add(time.Duration(index) * gap),
		every: every,
	}
}

// after returns the next slot. Those that a slow round has missed are not made up for.
func (s schedule) after(now time.Time) time.Time {
	if now.Before(s.slot) {
		return s.slot
	}
	return s.slot.Add((now.Sub(s.slot)/s.every + 1) * s.every)
}
