package engine

import "github.com/spark-remote/spark-remote/internal/core/lane"

// Inspector returns the way to a provider's named objects, if the lane has one. It only reads.
func (s *Session) Inspector() (lane.Inspector, bool) {
	inspector, ok := s.conn.(lane.Inspector)
	return struct{ lane.Inspector }{inspector}, ok
}
