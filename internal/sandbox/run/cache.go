package run

import (
	"context"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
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

func (r *guardedRun) cache() runs.Cache {
	return runs.CacheFor(r.job.Home(), r.job.Name(), runs.CacheKey{
		Backend:   r.job.Target().Backend,
		Workspace: []byte(r.Workspace),
		Secrets:   r.secretNames(),
		Included:  r.Include,
	})
}

// useCache gives the command its cache. Call done once the sandbox is gone.
func (r *guardedRun) useCache(
	ctx context.Context, command *lane.Command, copied *changes.Copy,
) (done func(), err error) {
	if !r.Cache {
		return func() {}, nil
	}
	cache := r.cache()
	r.job.Progress("waiting for the cache")
	release, err := cache.Use(ctx)
	if err != nil {
		return nil, err
	}
	err = r.checkCacheIsAsApproved(ctx, cache)
	if err == nil && r.seesSecrets() {
		err = r.bindCacheToSecrets(cache, copied)
	}
	if err != nil {
		release()
		return nil, err
	}
	command.Cache = cache.Dir
	return func() {
		r.limitCache(cache)
		release()
	}, nil
}

func (r *guardedRun) checkCacheIsAsApproved(ctx context.Context, cache runs.Cache) error {
	if r.approved.cache == "" {
		return nil
	}
	now, err := cache.Fingerprint(ctx)
	if err == nil && now != r.approved.cache {
		return fault.New(report.ApprovalRequired, r.again(nil),
			"the cache has changed since the run was approved. Nothing was run")
	}
	return err
}

// bindCacheToSecrets keeps an earlier value from a command whose output is masked only for the present one.
func (r *guardedRun) bindCacheToSecrets(cache runs.Cache, copied *changes.Copy) error {
	secrets := r.secretValues()
	if len(r.Include) > 0 {
		secrets = append(secrets, copied.SecretsFingerprint(r.below(r.Workspace, r.gate.IsSecret)))
	}
	emptied, err := cache.BindTo(secrets)
	if emptied {
		r.job.AddChecks(fault.Passed("cache", "the cache was emptied, since the run's secrets have changed"))
	}
	return err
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
