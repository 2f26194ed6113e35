package runs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
)

// A Cache is state/caches/TARGET/ID, a sandbox's home that is kept between runs.
// A command wrote what it holds, so we only ever measure, hash and remove it.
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
			if entry.IsDir() {
				all = append(all, cacheNamed(home, group.Name(), entry.Name()))
			}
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

// Fingerprint is a hash of all that the cache holds.
func (c Cache) Fingerprint(ctx context.Context) (string, error) {
	everything := changes.Selection{LeaveOut: func(string) bool { return false }, MaxBytes: 1 << 40}
	sum, err := changes.Fingerprint(ctx, c.Dir, everything)
	if errors.Is(err, fs.ErrNotExist) {
		return new(changes.Copy).Fingerprint(), nil
	}
	return sum, state.Unavailable(c.Dir, err)
}

// stamp holds a salted, slow hash of the secrets that the cache's runs were given.
func (c Cache) stamp() string { return c.Dir + ".bcrypt" }

// BindTo empties a cache that the caller is using, unless its earlier runs had the very same secrets.
// A command may have written one there in any encoding, so no search could find it.
func (c Cache) BindTo(secrets []string) (emptied bool, err error) {
	digest := fmt.Appendf(nil, "%x", sha256.Sum256(fmt.Appendf(nil, "%q", secrets))) // bcrypt takes 72 bytes
	if stamp, _ := os.ReadFile(c.stamp()); bcrypt.CompareHashAndPassword(stamp, digest) == nil {
		return false, nil
	}
	held, _ := os.ReadDir(c.Dir)
	if err := c.Empty(); err != nil {
		return false, err
	}
	stamp, err := bcrypt.GenerateFromPassword(digest, bcrypt.DefaultCost)
	if err == nil {
		err = os.Mkdir(c.Dir, 0o700)
	}
	if err == nil {
		err = os.WriteFile(c.stamp(), stamp, 0o600)
	}
	return len(held) > 0, state.Unavailable(c.Dir, err)
}

// Empty removes a cache that the caller is using.
func (c Cache) Empty() error {
	return state.Unavailable(c.Dir, errors.Join(os.RemoveAll(c.stamp()), changes.RemoveAll(c.Dir)))
}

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
