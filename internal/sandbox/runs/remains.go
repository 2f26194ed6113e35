package runs

import (
	"os"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/marks"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
)

// Seal wraps the constructor of a sandbox's lane. Doctor and cleanup then also see what runs leave on this machine.
func Seal(backend string, start func(lane.Env) lane.Lane) lane.Handle {
	return lane.SealSandbox(backend, start, remains{})
}

type remains struct{}

func (remains) DeadRuns(home state.Home) []lane.DeadRun {
	var dead []lane.DeadRun
	for _, folder := range Dead(home) {
		info, err := os.Stat(folder.Dir)
		if err != nil {
			continue
		}
		left := lane.Leftover{ID: "the folder of run " + folder.ID, RunID: folder.ID, Created: info.ModTime()}
		if workspace, _ := changes.Pending(folder.Dir); workspace != "" {
			left.ID = "the remains of an apply in " + fault.Tilde(workspace)
		}
		dead = append(dead, lane.DeadRun{
			Leftover: left, Target: folder.Target, RollBack: folder.RollBack, Remove: folder.Remove,
		})
	}
	return dead
}

func (remains) Caches(home state.Home) []lane.Cache {
	var caches []lane.Cache
	for _, cache := range Caches(home) {
		caches = append(caches, lane.Cache{Target: cache.Target, Size: cache.Size, RemoveIfIdle: cache.RemoveIfIdle})
	}
	return caches
}

func (remains) DropLapsedMarks(home state.Home) error { return marks.Sweep(home) }
