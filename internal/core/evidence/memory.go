package evidence

import (
	"strings"
	"time"
)

// Memory is what the checks of a doctor keep until the next one. It is stored in the
// receipt and passed on whole, so a check that remembers something needs only a field here.
type Memory struct {
	LastPassed
	LastAnswered
}

// LastPassed is from the last doctor that passed. It outlives failed ones.
type LastPassed struct {
	Baseline *Baseline `json:"baseline,omitempty"`
}

// LastAnswered is from the last doctor whose probe answered, whether or not it passed.
type LastAnswered struct {
	SudoRefusal *SudoRefusal `json:"sudo_refusal,omitempty"`
	OOMKills    *OOMKills    `json:"oom_kills,omitempty"`
}

// OOMKills is the kernel's count of the processes that it has killed for memory. A reboot resets it.
type OOMKills struct {
	Boot  string `json:"boot"`
	Count int64  `json:"count"`
}

// A Baseline is what drift is measured against. It is stored in receipts. An
// empty string or a nil list was never learned; an empty list was.
type Baseline struct {
	Time      time.Time `json:"time"`
	MachineID string    `json:"machine_id,omitempty"` // a digest
	Boot      string    `json:"boot,omitempty"`       // changes with each reboot
	Kernel    string    `json:"kernel,omitempty"`
	Groups    []string  `json:"groups,omitzero"`
	Sudo      string    `json:"sudo,omitempty"`
	Listeners []string  `json:"listeners,omitzero"`
	GPUs      string    `json:"gpus,omitempty"`
}

// These bound how long a refusal stands in for asking.
const (
	refusalLife           = time.Hour
	refusalLifeWithMailer = 24 * time.Hour
)

// A SudoRefusal records that sudo would not list an account's rights. Each such
// call may be logged and mail root, so the doctor does not soon repeat it. It is
// stored in receipts, of failed doctors too.
type SudoRefusal struct {
	Time time.Time `json:"time"`
	// Stamp is the target's digest of the account's groups and sudo's files.
	Stamp string `json:"stamp"`
	// WantsPassword is false if sudo said outright that the account has no rights.
	WantsPassword bool `json:"wants_password"`
	// Unclear describes an answer that was not understood.
	Unclear string `json:"unclear,omitempty"`
	// Mailer is true if the target can send mail.
	Mailer bool `json:"mailer"`
	// RulesHidden is true if sudo's rules can change while the stamp does not.
	RulesHidden bool `json:"rules_hidden,omitempty"`
}

// StampAt returns the stamp if the refusal still stands in for asking, else "".
// The receiver may be nil.
func (r *SudoRefusal) StampAt(now time.Time) string {
	if r == nil || (r.RulesHidden && !r.Mailer) {
		return ""
	}
	life := refusalLife
	if r.Mailer {
		life = refusalLifeWithMailer
	}
	if age := now.Sub(r.Time); age < 0 || age >= life || strings.Trim(r.Stamp, "0123456789") != "" {
		return ""
	}
	return r.Stamp
}
