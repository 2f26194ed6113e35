package evidence

import "time"

// A Baseline is what drift is measured against. It is stored in receipts. An
// empty string or a nil list was never learned; an empty list was.
type Baseline struct {
	Time      time.Time `json:"time"`
	MachineID string    `json:"machine_id,omitempty"` // a digest
	Kernel    string    `json:"kernel,omitempty"`
	Groups    []string  `json:"groups,omitzero"`
	Sudo      string    `json:"sudo,omitempty"`
	Listeners []string  `json:"listeners,omitzero"`
	GPUs      string    `json:"gpus,omitempty"`
}

// refusalLife bounds how long a rule that the stamp can't see may go unnoticed.
const refusalLife = 24 * time.Hour

// A SudoRefusal records that sudo would not list an account's rights. Each such
// call is logged and may mail root, so the doctor does not soon repeat it. It is
// stored in receipts, of failed doctors too.
type SudoRefusal struct {
	Time time.Time `json:"time"`
	// Stamp is the target's digest of the account's groups and sudo's files.
	Stamp string `json:"stamp"`
	// WantsPassword is false if sudo said outright that the account has no rights.
	WantsPassword bool `json:"wants_password"`
}

// StampAt returns the stamp if the refusal still stands in for asking, else "".
// The receiver may be nil.
func (r *SudoRefusal) StampAt(now time.Time) string {
	if r == nil || now.Before(r.Time) || now.Sub(r.Time) >= refusalLife {
		return ""
	}
	for _, digit := range r.Stamp {
		if digit < '0' || digit > '9' {
			return ""
		}
	}
	return r.Stamp
}
