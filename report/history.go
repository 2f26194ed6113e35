package report

import "time"

// LatestDoctor is the verdict of a target's latest doctor.
type LatestDoctor struct {
	Status     Status    `json:"status"`
	Time       time.Time `json:"time"`
	AgeSeconds int64     `json:"age_seconds"`
	// Outdated says that the target's definition has changed since.
	Outdated bool `json:"outdated,omitempty"`
}

// A Transition is a difference between two doctors of a target.
type Transition struct {
	Time time.Time `json:"time"`
	// Check is a check's id. It is "doctor" when a doctor was stopped before its checks, or no longer is.
	Check string `json:"check"`
	// From and To are statuses, with "none" for a check that is new or gone. For "drift" they are values.
	From    string `json:"from"`
	To      string `json:"to"`
	Summary string `json:"summary"`
}
