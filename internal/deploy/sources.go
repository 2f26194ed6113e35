package deploy

import (
	"sync"

	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/engine"
)

// A source is the folder as one kind of target gets it.
type source struct {
	unfit  error // why it can't be a release
	packed func() (*archive, error)
}

// sources read the folder once for each set of rules on what is left out.
type sources struct {
	read func(backend.Uploads) source // nil for a rollback

	mu    sync.Mutex
	known map[backend.Uploads]source
}

// sourceFor lists the folder at the first call, and starts to pack it.
func (s *sources) sourceFor(j *engine.Job) source {
	if s.read == nil {
		return source{}
	}
	rules := backend.Of(j.Target().Backend).Uploads
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[backend.Uploads]source{}
	}
	if _, isRead := s.known[rules]; !isRead {
		s.known[rules] = s.read(rules)
		// Packing goes on while the targets are inspected.
		go s.known[rules].packed()
	}
	return s.known[rules]
}

func (s *sources) closeArchives() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.known {
		made, _ := each.packed()
		made.close()
	}
}
