package runs

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

// rollBackPatience is how long a rollback waits for other runs to let go of the workspace.
const rollBackPatience = 30 * time.Second

// Workspaces may lie inside one another, so each folder has two locks: one for a change
// of the folder itself, and one for a change somewhere below it. To rule out a deadlock,
// the second kind is taken first, and outer folders before inner ones.

func folderLock(folder string) string { return "workspaces/" + state.Digest([]byte(folder)) }
func belowLock(folder string) string  { return folderLock(folder) + "-below" }

// LockToChange keeps every other copy and change off a workspace.
func LockToChange(ctx context.Context, home state.Home, workspace string) (unlock func(), err error) {
	var names []string
	for _, folder := range foldersAbove(workspace) {
		names = append(names, belowLock(folder))
	}
	return lockAll(ctx, home, state.Exclusive, append(names, belowLock(workspace), folderLock(workspace)))
}

// LockToCopy keeps every change off a workspace.
func LockToCopy(ctx context.Context, home state.Home, workspace string) (unlock func(), err error) {
	names := []string{belowLock(workspace)}
	for _, folder := range foldersAbove(workspace) {
		names = append(names, folderLock(folder))
	}
	return lockAll(ctx, home, state.Shared, names)
}

// foldersAbove leaves out the root, which is never a workspace.
func foldersAbove(path string) []string {
	parent := filepath.Dir(path)
	if parent == filepath.Dir(parent) {
		return nil
	}
	return append(foldersAbove(parent), parent)
}

func lockAll(ctx context.Context, home state.Home, kind state.LockKind, names []string) (func(), error) {
	var held []func()
	unlockAll := func() {
		for _, unlock := range slices.Backward(held) {
			unlock()
		}
	}
	for _, name := range names {
		unlock, err := home.AwaitLock(ctx, name, kind)
		if err != nil {
			unlockAll()
			return nil, err
		}
		held = append(held, unlock)
	}
	return unlockAll, nil
}
