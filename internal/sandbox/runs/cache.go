package runs

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
)

// A Cache is state/caches/TARGET/ID, a sandbox's home that is kept between runs.
// A command wrote what it holds, so we only ever measure and remove it.
type Cache struct {
	Target, Dir string
	id          string
	home        state.Home
}

// A CacheKey is what runs on one target must have in common to share a cache.
type CacheKey struct {
	Backend   string
	Workspace []byte
	// Secrets and Included keep a secret from passing through a cache to a run that was not granted it.
	Secrets, Included []string
}

// CacheFor names a cache. It creates nothing.
func CacheFor(home state.Home, target string, key CacheKey) Cache {
	return cacheNamed(home, target, state.Digest(key))
}

func cacheNamed(home state.Home, target, id string) Cache {
	return Cache{Target: target, Dir: home.Path("state", "caches", target, id), id: id, home: home}
}

// Caches lists those of every target.
func Caches(home state.Home) []Cache {
	var all []Cache
	groups, _ := os.ReadDir(home.Path("state", "caches"))
	for _, group := range groups {
		entries, _ := os.ReadDir(home.Path("state", "caches", group.Name()))
		for _, entry := range entries {
			all = append(all, cacheNamed(home, group.Name(), entry.Name()))
		}
	}
	return all
}

func (c Cache) lock(ctx context.Context) (unlock func(), err error) {
	return c.home.AwaitLock(ctx, "workspaces/cache-"+state.Digest(c.Target+"/"+c.id), state.Exclusive)
}

// Use waits until no other run has the cache, and makes its folder.
func (c Cache) Use(ctx context.Context) (release func(), err error) {
	release, err = c.lock(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		release()
		return nil, state.Unavailable(c.Dir, err)
	}
	return release, nil
}

// Size adds up the files, and follows no link.
func (c Cache) Size() (total int64, err error) {
	const leastOnDisk = 4 << 10
	err = filepath.WalkDir(c.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += min(max(info.Size(), leastOnDisk), 1<<44)
		}
		return err
	})
	return total, err
}

// Empty removes a cache that the caller is using.
func (c Cache) Empty() error { return state.Unavailable(c.Dir, changes.RemoveAll(c.Dir)) }

// RemoveIfIdle leaves a cache that a run is using.
func (c Cache) RemoveIfIdle(ctx context.Context) (removed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	unlock, err := c.lock(ctx)
	if err != nil && ctx.Err() != nil {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer unlock()
	return true, c.Empty()
}
