package gate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

const (
	justInstalled = 10 * time.Minute
	maxRemembered = 128 // installs, and downloads
	anyTool       = "*"
	noCap         = math.MaxInt64
)

// Caps is what one run may spend.
func (g *Gate) Caps(hook bool) Amount {
	p := g.policy.Gate
	if hook { // its events tell neither time nor cost
		return Amount{Calls: p.Hook.Calls, Milliseconds: noCap, Written: int64(p.Hook.Written), MicroUSD: noCap}
	}
	return Amount{
		Calls:        p.Caps.Calls,
		Milliseconds: time.Duration(p.Caps.Time).Milliseconds(),
		Written:      int64(p.Caps.Written),
		MicroUSD:     whole(p.Caps.CostUSD, 1e6),
	}
}

// whole scales an amount, and rounds all but float noise up, so that many tiny ones are never free.
func whole(amount, scale float64) int64 { return int64(min(math.Ceil(amount*scale*(1-1e-12)), 1<<62)) }

// exceeded names the cap that a call would break.
func exceeded(caps, spent, call Amount, age time.Duration) string {
	switch {
	case call.Calls > caps.Calls-spent.Calls:
		return "calls"
	case call.Milliseconds > caps.Milliseconds-max(spent.Milliseconds, age.Milliseconds()):
		return "time"
	case call.Written > caps.Written-spent.Written:
		return "bytes written"
	case call.MicroUSD > caps.MicroUSD-spent.MicroUSD:
		return "cost"
	}
	return ""
}

// charge checks a call against its run, and spends unless it is denied. A call with no run is a run of its own.
func (s *Session) charge(request Request, r *review) (killed bool, err error) {
	call := Amount{
		Calls:        1,
		Milliseconds: whole(request.Seconds, 1e3),
		Written:      max(request.Bytes, r.effects.Written),
		MicroUSD:     whole(request.CostUSD, 1e6),
	}
	if request.Run == "" {
		s.checkAgainstRun(&Ledger{}, call, 0, r)
		return false, nil
	}
	var askErr error
	err = s.update(request.Run, func(ledger *Ledger) (durable bool) {
		if ledger.KilledBy != "" {
			r.findings = []finding{{rule: rules.Killed, level: rules.Deny}}
			return false
		}
		s.checkAgainstRun(ledger, call, time.Since(ledger.Started), r)
		askErr = s.resolveAsk(request.call, r)
		switch worst := r.worst(); {
		case askErr != nil, request.ask().code != "": // the call does not run, so it spends nothing
		case s.Shadow, worst.level < rules.Deny: // a person may well say yes to an ask, and we would not hear of it
			ledger.Hook = s.Hook
			return ledger.spend(call, request, r)
		case worst.level == rules.Alarm, worst.level == rules.Tripwire && !s.Hook:
			ledger.KilledBy, killed = worst.rule.ID, true
		}
		return killed
	})
	return killed, cmp.Or(err, askErr)
}

func (s *Session) checkAgainstRun(ledger *Ledger, call Amount, age time.Duration, r *review) {
	if name := exceeded(s.Caps(s.Hook), ledger.Spent, call, age); name != "" {
		r.add(finding{rule: rules.OverCap, detail: name})
	}
	if flow, toxic := ledger.Toxic(r.trace); toxic {
		r.add(finding{rule: rules.ToxicFlow, detail: flow.Reason})
	}
	tainted := slices.Contains(ledger.Labels, rules.UntrustedArtifact) ||
		slices.Contains(r.trace.Labels, rules.UntrustedArtifact)
	downloaded := func(name string) bool {
		return slices.Contains(r.downloaded, name) || slices.Contains(ledger.Downloads, fileName(name))
	}
	if (tainted && r.effects.Builds) || slices.ContainsFunc(r.executed, downloaded) {
		r.meets(rules.RunUntrusted)
	}
	for _, tool := range ledger.Installed {
		isIt := func(p programs.Program) bool { return fileName(p.Name) == tool.Name }
		if time.Since(tool.Time) >= justInstalled {
			continue
		}
		mayBeInBuild := tool.Name == anyTool && r.effects.Builds
		if mayBeInBuild || slices.ContainsFunc(r.effects.Programs, isIt) {
			r.meets(rules.InstallAndRun)
		}
	}
}

// spend reports whether it added anything but counts.
func (l *Ledger) spend(call Amount, request Request, r *review) (tainted bool) {
	add := func(total *int64, amount int64) { *total += min(amount, noCap-*total) }
	add(&l.Spent.Calls, call.Calls)
	add(&l.Spent.Milliseconds, call.Milliseconds)
	add(&l.Spent.Written, call.Written)
	add(&l.Spent.MicroUSD, call.MicroUSD)

	before := len(l.Classes) + len(l.Labels)
	l.Classes, l.Labels = including(l.Classes, r.trace.Classes...), including(l.Labels, r.trace.Labels...)
	for _, name := range r.downloaded {
		if len(l.Downloads) < maxRemembered {
			l.Downloads = including(l.Downloads, fileName(name))
		} else {
			l.Labels = including(l.Labels, rules.UntrustedArtifact)
		}
	}
	now := time.Now().UTC()
	l.noteShifts(request, r, now)
	l.Moved = latest(l.Moved, r.origins.Moved...)
	if r.worst().level == rules.Off || request.ask().allowed { // after an ask, we don't know whether the call ran
		l.Made = latest(l.Made, r.origins.Made...)
	}
	l.Installed = slices.DeleteFunc(l.Installed, func(tool install) bool { return now.Sub(tool.Time) >= justInstalled })
	for _, name := range r.effects.Installs {
		l.Installed = append(l.Installed, install{fileName(name), now})
	}
	declared := slices.Contains(request.Labels, string(rules.ToolInstall))
	if declared || len(l.Installed) > maxRemembered {
		l.Installed = append(l.Installed[:min(len(l.Installed), maxRemembered-1)], install{anyTool, now})
	}
	return declared || len(l.Classes)+len(l.Labels) > before || len(r.downloaded)+len(r.effects.Installs) > 0
}
