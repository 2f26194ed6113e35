package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
)

// A Session is an open connection, limited to what the action planned.
type Session struct {
	job    *Job
	conn   lane.Conn
	effect Effect
	cancel context.CancelFunc // ends the time limit
}

// Checks are the lane's own findings from opening the connection.
func (s *Session) Checks() []report.Check { return s.conn.Checks() }

// Offers are the algorithms and login methods that an SSH server offered. A sandbox has none.
func (s *Session) Offers() []string {
	if host, ok := s.conn.(lane.HostConn); ok {
		return host.Offers()
	}
	return nil
}

// Examine runs one of the plan's probes.
func (s *Session) Examine(ctx context.Context, id, input string) (lane.Examination, error) {
	return s.prepare(ctx, id, input, false)()
}

// Start begins one of the plan's probes, and returns the function that waits for it. On a host the
// probe runs beside any other, so it adds no round trip. A sandbox runs it only when it is waited for.
func (s *Session) Start(ctx context.Context, id, input string) (wait func() (lane.Examination, error)) {
	_, isHost := s.conn.(lane.HostConn)
	return s.prepare(ctx, id, input, isHost)
}

func (s *Session) prepare(ctx context.Context, id, input string, beginNow bool) func() (lane.Examination, error) {
	probe, err := s.permitProbe(id)
	if err != nil {
		return func() (lane.Examination, error) { return lane.Examination{Untouched: true}, err }
	}
	spec := s.job.spec
	spec.Memory = s.job.memory()
	examine := sync.OnceValues(func() (lane.Examination, error) {
		return lane.Examine(ctx, s.conn, spec, probe, input)
	})
	if beginNow {
		go examine()
	}
	return func() (lane.Examination, error) {
		seen, err := examine()
		if seen.Script.Release > 0 {
			s.job.noteEarlierProbe(id, seen.Script.SHA256, s.authorizeAgain())
		}
		return seen, explainLock(s.conn, err)
	}
}

// Converse runs one of the plan's scripts that needs a grant.
func (s *Session) Converse(ctx context.Context, id string, request lane.Request) (lane.Examination, error) {
	probe, err := s.permitProbe(id)
	if err != nil {
		return lane.Examination{Untouched: true}, err
	}
	conn := s.conn
	if certified, ok := conn.(lane.CertifiedConn); ok {
		if conn, err = certified.ForGrant(ctx, request.Grant); err != nil {
			return lane.Examination{Untouched: true}, err
		}
	}
	seen, err := lane.Converse(ctx, conn, s.job.spec, probe, request)
	if outdated := outdatedCertificate(conn, err); outdated != nil {
		return seen, fault.New(report.PolicyDenied, outdated.Next,
			"the key's certificate for deploys of %s is outdated: it is for another path or another release",
			request.Grant.App)
	}
	return seen, err
}

// outdatedCertificate is nil unless the host refused a probe or its input, and the login used a certificate.
func outdatedCertificate(conn lane.Conn, err error) *report.Error {
	refused := fault.Is(err, report.ChecksNotAuthorized) || fault.Is(err, report.ProbeHashMismatch)
	certified, ok := conn.(lane.CertifiedConn)
	if !refused || !ok {
		return nil
	}
	return fault.From(certified.Outdated())
}

// explainLock replaces the advice for a line with hashes, if the key is locked by a certificate.
func explainLock(conn lane.Conn, err error) error {
	outdated := outdatedCertificate(conn, err)
	if outdated == nil {
		return err
	}
	outdated.Code = fault.From(err).Code
	return outdated
}

// authorizeAgain is the command that locks the key to today's probes, in the way that it is locked now.
func (s *Session) authorizeAgain() report.Next {
	if certified, ok := s.conn.(lane.CertifiedConn); ok {
		if outdated := fault.From(certified.Outdated()); outdated != nil {
			return outdated.Next
		}
	}
	return fault.Ours("authorize %s", s.job.name)
}

func (s *Session) permitProbe(id string) (probes.Probe, error) {
	probe, found := probes.Lookup(id)
	if !found || !slices.Contains(s.job.plan.Probes, id) || (s.effect != Changes && needsDoctor(probe)) {
		return probe, s.job.misused("run the " + id + " probe")
	}
	if s.effect == Changes {
		return probe, s.job.spendApproval()
	}
	return probe, nil
}

// noteEarlierProbe records that an old authorize line made us run a released script.
// The login check keeps its status, so that an upgrade does not fail doctor --strict.
func (j *Job) noteEarlierProbe(id, sha256 string, authorize report.Next) {
	j.Result.Probes = slices.Clone(j.Result.Probes)
	for i, probe := range j.Result.Probes {
		if probe.ID == id {
			j.Result.Probes[i].SHA256 = sha256
		}
	}
	at := slices.IndexFunc(j.Result.Checks, func(check report.Check) bool { return check.ID == "login" })
	if at < 0 {
		at = len(j.Result.Checks)
		j.AddChecks(fault.Passed("login", "%s", j.spec.Target.User))
	}
	login := &j.Result.Checks[at]
	login.Summary += "; the key is locked to an earlier " + id + " probe, so run authorize again"
	if login.Next == nil {
		login.Next = &authorize
	}
}

// Conn returns the connection itself, to an action that passed every check for a
// change. It spends the approval, so call it last before the change. An earlier
// failure then costs no signature.
func (s *Session) Conn() (lane.Conn, error) {
	if s.effect != Changes {
		return nil, s.job.misused("change the target")
	}
	if err := s.job.spendApproval(); err != nil {
		return nil, err
	}
	return s.conn, nil
}

// Platform returns the way to read a platform, if the lane has one. To change it, use Conn.
func (s *Session) Platform() (lane.Platform, bool) {
	platform, ok := s.conn.(lane.Platform)
	return struct{ lane.Platform }{platform}, ok
}

// Sweeper returns the way to a sandbox's leftovers, if the lane has one. A session
// that only reads can list them, and can't remove them.
func (s *Session) Sweeper() (lane.Sweeper, bool) {
	sweeper, ok := s.conn.(lane.Sweeper)
	if !ok {
		return nil, false
	}
	return limitedSweeper{sweeper, s}, true
}

type limitedSweeper struct {
	lane.Sweeper
	session *Session
}

func (l limitedSweeper) Sweep(ctx context.Context, leftover lane.Leftover) error {
	if l.session.effect == Reads {
		return l.session.job.misused("remove a sandbox")
	}
	return l.Sweeper.Sweep(ctx, leftover)
}
