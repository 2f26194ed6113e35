package run

import (
	"context"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/report"
)

func (r *guardedRun) checkCacheAllowed() error {
	switch target := r.job.Target(); {
	case !r.Cache:
	case !backend.Of(target.Backend).LocalFolders:
		without := r.again(func(o *Options) { o.Cache = false })
		return fault.New(report.PolicyDenied, without, "the %s backend keeps no cache", target.Backend)
	case target.Manifest.Persistence == capability.PersistenceEphemeral:
		return fault.New(report.PolicyDenied, fault.Ours("set %s manifest.persistence=named-target", target.Name),
			"--cache keeps files between runs, but the manifest says persistence = ephemeral")
	}
	return nil
}

// useCache gives the command its cache. Call done once the sandbox is gone.
func (r *guardedRun) useCache(ctx context.Context, command *lane.Command) (done func(), err error) {
	if !r.Cache {
		return func() {}, nil
	}
	key := runs.CacheKey{
		Backend:   r.job.Target().Backend,
		Workspace: []byte(r.Workspace),
		Secrets:   r.secretNames(),
		Included:  r.Include,
	}
	cache := runs.CacheFor(r.job.Home(), r.job.Name(), key)
	r.job.Progress("waiting for the cache")
	release, err := cache.Use(ctx)
	if err != nil {
		return nil, err
	}
	command.Cache = cache.Dir
	return func() {
		r.limitCache(cache)
		release()
	}, nil
}

// limitCache empties the cache as a whole, since no tool expects to find half of its files.
func (r *guardedRun) limitCache(cache runs.Cache) {
	limit := r.job.Policy().Run.MaxCacheSize
	if size, err := cache.Size(); err == nil && units.Size(size) <= limit {
		return
	}
	if err := cache.Empty(); err != nil {
		r.job.AddChecks(fault.Warned("cache", fault.Ours("cleanup %s", r.job.Name()),
			"the cache is over %v, and was not emptied: %v", limit, err))
		return
	}
	r.job.AddChecks(fault.Warned("cache", r.editPolicy(),
		"the cache was emptied, since it had grown over %v (run.max_cache_size)", limit))
}
