package cloud

import (
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// The names must never change: they are how a later release finds what this one left.
const (
	OwnerLabel  = "spark-remote-owner"
	targetLabel = "spark-remote-target"
	runLabel    = "spark-remote-run"
)

// Labels say whose a sandbox is: of which home, target and run.
type Labels struct{ Owner, Target, Run string }

// A Sandbox is one that a provider lists.
type Sandbox struct {
	ID      string
	Labels  Labels
	Created time.Time
}

// LabelsFrom picks ours out of a sandbox's tags.
func LabelsFrom(tags map[string]string) Labels {
	return Labels{Owner: tags[OwnerLabel], Target: tags[targetLabel], Run: tags[runLabel]}
}

// Tags is the labels as a provider keeps them.
func (l Labels) Tags() map[string]string {
	tags := map[string]string{OwnerLabel: l.Owner, targetLabel: l.Target}
	if l.Run != "" {
		tags[runLabel] = l.Run
	}
	return tags
}

// Selects reports whether a sandbox is of this home and target, and of this run if one is named.
// A sandbox of no run was not made by us.
func (l Labels) Selects(has Labels) bool {
	if has.Owner != l.Owner || has.Target != l.Target || has.Run == "" {
		return false
	}
	return l.Run == "" || has.Run == l.Run
}

func (d *Driver) labels(runID string) (Labels, error) {
	owner, err := d.env.Owner()
	if err != nil {
		return Labels{}, fault.From(err)
	}
	return Labels{Owner: owner, Target: d.target.Name, Run: runID}, nil
}
