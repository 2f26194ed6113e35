package sshlane

import (
	"context"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// A default sshd starts dropping clients at ten unfinished handshakes.
	handshakesPerServer = 8
	// Since OpenSSH 9.8, each failed login earns its source address 5 s of penalty
	// (PerSourcePenalties). Above 15 s, sshd also refuses the user's own ssh.
	pauseAfterFailedLogin = 5 * time.Second
	// How long one login may keep the others waiting while the server says nothing.
	silentTurn = time.Second
)

// A server is one sshd, which several targets may share. It paces one command's connections to it.
//
// A login that has not worked there yet might fail, so such logins take turns. After a
// failure the next one waits. A login that was rejected is not tried again.
type server struct {
	slots chan struct{} // for handshakes
	turn  chan struct{} // for a login that has not worked yet

	mu        sync.Mutex // guards the rest
	notBefore time.Time
	accepted  map[string]bool  // by credentials
	rejected  map[string]error // by credentials
	// down means that the last connection never came to a login, or is still unanswered. Then nobody takes
	// turns, or each target of a dead server would wait for all the others to time out.
	down bool
}

func newServer() *server {
	return &server{
		slots: make(chan struct{}, handshakesPerServer), turn: make(chan struct{}, 1),
		accepted: map[string]bool{}, rejected: map[string]error{},
	}
}

func (l *sshLane) server(key string) *server {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.servers[key] == nil {
		l.servers[key] = newServer()
	}
	return l.servers[key]
}

func (s *server) takeSlot(ctx context.Context) (release func(), err error) {
	return lane.Take(ctx, s.slots)
}

// A loginFunc calls answered once the server has spoken. It reports whether it came as far as sending a user name.
type loginFunc func(answered func()) (tried bool, err error)

// paceLogin calls login when that is safe. The error is login's, an earlier rejection, or ctx's.
func (s *server) paceLogin(ctx context.Context, credentials string, login loginFunc) error {
	endTurn := func() {}
	if s.needsTurn(credentials) {
		var err error
		if endTurn, err = lane.Take(ctx, s.turn); err != nil {
			return err
		}
	}
	defer endTurn()
	// The login before this one may have settled the matter.
	if !s.needsTurn(credentials) {
		endTurn()
	}
	s.mu.Lock()
	rejection, pause := s.rejected[credentials], time.Until(s.notBefore)
	s.mu.Unlock()
	if rejection != nil {
		trace.Step(ctx, "the server has just rejected this user and these keys, so they are not tried again")
		return rejection
	}
	if err := waitOutPenalty(ctx, pause); err != nil {
		return err
	}
	silence := time.AfterFunc(silentTurn, func() {
		s.record(credentials, false, nil)
		endTurn()
	})
	defer silence.Stop()
	tried, err := login(func() { silence.Stop() })
	s.record(credentials, tried, err)
	return err
}

func (s *server) needsTurn(credentials string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.down && !s.accepted[credentials]
}

func (s *server) record(credentials string, tried bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = !tried
	if !tried {
		return
	}
	s.accepted[credentials] = err == nil
	if err != nil {
		s.notBefore = time.Now().Add(pauseAfterFailedLogin)
	}
	if fault.Is(err, report.AuthRejected) {
		s.rejected[credentials] = err
	}
}

func waitOutPenalty(ctx context.Context, pause time.Duration) error {
	if pause <= 0 {
		return nil
	}
	trace.Step(ctx, "a login at this server has just failed; waiting %v", pause.Round(100*time.Millisecond))
	defer lane.Pause(ctx)()
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
