package evidence

import "time"

// A Baseline is what drift is measured against. It is stored in receipts.
type Baseline struct {
	Time time.Time `json:"time"`
}
