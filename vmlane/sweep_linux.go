package vmlane

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

// folderPrefix is followed by a run's id. The folder is not in our home, which root's monitor can't enter.
func (c *conn) folderPrefix() string {
	return "/tmp/spark-remote-vm-" + state.Digest([]string{c.Label.Owner, c.Label.Target})[:16] + "-"
}

// Leftovers adds the folders of clients that died while Firecracker booted.
func (c *conn) Leftovers(ctx context.Context) ([]lane.Leftover, error) {
	left, err := c.Processes.Leftovers(ctx)
	folders, _ := filepath.Glob(c.folderPrefix() + "*")
	for _, folder := range folders {
		if info, err := os.Lstat(folder); err == nil {
			runID := strings.TrimPrefix(folder, c.folderPrefix())
			left = append(left, lane.Leftover{ID: folder, RunID: runID, Created: info.ModTime()})
		}
	}
	return left, err
}

func (c *conn) Sweep(ctx context.Context, leftover lane.Leftover) error {
	if err := c.Processes.Sweep(ctx, leftover); err != nil {
		return err
	}
	folder := c.folderPrefix() + leftover.RunID
	return state.Unavailable(folder, os.RemoveAll(folder))
}
