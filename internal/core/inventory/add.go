package inventory

import (
	"context"
	"errors"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/proxycommand"
	"github.com/spark-remote/spark-remote/internal/core/lane/mounts"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Add registers a target. If it exists with the same settings, only its trust can change, and only for the better.
func (inv *Inventory) Add(
	ctx context.Context, name string, settings []targets.Setting, trust TrustOptions,
) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	target, _, err := s.draft(name, settings, trust)
	if err == nil {
		err = trust.check(target)
	}
	if err != nil {
		return outcome.Failure("add", report.ReadOnly, err)
	}
	var vouched *vouchedKey
	if trust.namesKey() || (trust.Confirm != nil && s.isUnpinned(target)) {
		vouched, err = s.findVouchedKey(ctx, target, trust)
	}
	if err != nil && !errors.Is(err, errDeclined) {
		return inv.trustReport("add", s, target, nil, err)
	}
	err = inv.Reconfigure("add", summarise(settings), []string{name}, func(s *Snapshot) ([]Rewrite, error) {
		// Under the lock the target may need an alias that it did not need before.
		target, file, err := s.draft(name, settings, trust)
		if err != nil {
			return nil, err
		}
		// The pin is written first, so that a crash between the two leaves no untrusted target.
		pins, err := s.planPin(target, vouched, trust)
		return append(pins, file...), err
	})
	return inv.trustReport("add", s, target, vouched, err)
}

// draft makes a new target's file. If the target is already there, it has no rewrite.
func (s *Snapshot) draft(
	name string, settings []targets.Setting, trust TrustOptions,
) (targets.Target, []Rewrite, error) {
	if err := targets.CheckName(name); err != nil {
		return targets.Target{}, nil, err
	}
	path := s.inv.targetPath(name)
	before, err := s.inv.ReadTargetFile(name)
	if err != nil {
		return targets.Target{}, nil, err
	}
	if before != nil {
		existing, err := sameAsExisting(path, before, settings)
		return existing, nil, err
	}
	file, target, err := targets.Edit(path, nil, settings...)
	if err != nil {
		return target, nil, err
	}
	names, err := s.inv.Names()
	if err != nil {
		return target, nil, err
	}
	if len(names) >= maxTargets {
		return target, nil, s.inv.tooManyTargets(len(names) + 1)
	}
	if _, err := s.JumpsTo(target); err != nil {
		return target, nil, err
	}
	if _, err := s.WithProfiles(target); err != nil {
		return target, nil, err
	}
	if err := mounts.Inspect(s.inv.Home, target); err != nil {
		return target, nil, err
	}
	if s.needsAlias(target, trust.namesKey()) {
		file, target, err = s.withOwnAlias(file, target)
	}
	return target, []Rewrite{{path: path, after: file}}, err
}

// sameAsExisting returns an existing target, unless the settings would change it.
func sameAsExisting(path string, file []byte, settings []targets.Setting) (targets.Target, error) {
	existing, err := targets.Parse(path, file)
	if err != nil {
		return existing, err
	}
	_, edited, err := targets.Edit(path, file, settings...)
	if err != nil || state.Digest(existing) != state.Digest(edited) {
		return existing, fault.New(report.Usage, fault.Ours("show %s", existing.Name),
			"%s exists with other settings, and was left as it is; change it with set, or remove it first",
			existing.Name)
	}
	return existing, nil
}

func summarise(settings []targets.Setting) string {
	var words []string
	for _, setting := range settings {
		// Any word of a proxy command may be a password, and the audit log is kept for good.
		if strings.HasPrefix(setting.Key, "proxy_command") && setting.Value != "" {
			setting.Value = proxycommand.Hidden
		}
		words = append(words, setting.Key+"="+setting.Value)
	}
	return strings.Join(words, " ")
}
