package watch

import (
	"testing"
	"time"
)

func TestRoundsAreSpreadOverTheInterval(t *testing.T) {
	start := time.Unix(1000, 0)
	for i := range 4 {
		s := newSchedule(start, time.Minute, i, 4)
		slot := start.Add(time.Duration(i) * 15 * time.Second)
		if s.first.Sub(start) != time.Duration(i)*time.Second || s.after(s.first).Sub(s.first) > time.Minute {
			t.Errorf("target %d begins at %v, and again at %v", i, s.first, s.after(s.first))
		}
		if got := s.after(slot.Add(150 * time.Second)); !got.Equal(slot.Add(3 * time.Minute)) {
			t.Errorf("after a slow round, target %d is due at %v", i, got)
		}
	}
}
