package programs

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// A short script can have the same text read, or the same path judged, many times over. So all such work is counted,
// in units of about the time that a byte of code takes to scan.
const (
	maxWork        = 2<<20 + 1<<16 // the longest request, once as an argument and once as code
	workPerWord    = 16
	workPerPath    = 64
	workPerProcess = 1 << 14
	workPerStep    = 8 // of a path, each of which is looked up and held against every pattern
)

// spend counts work against the budget.
func (r *reader) spend(work int) {
	r.work += work
}

func (r *reader) overBudget() bool { return r.work > maxWork }

func commandWork(cmd *shellscan.Command) (work int) {
	for _, arg := range cmd.Args {
		work += workPerWord + len(arg.Text)
	}
	return work
}

func pathWork(name string) int {
	return workPerPath + len(name) + workPerStep*strings.Count(name, "/")
}

// result gives the effects, with an error if some may be missing.
func (r *reader) result(err error) (Effects, error) {
	if err == nil && r.overBudget() {
		err = shellscan.ErrTooLarge
	}
	return r.Effects, err
}
