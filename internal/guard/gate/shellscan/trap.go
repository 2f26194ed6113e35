package shellscan

import "slices"

// trap follows a handler at once, and keeps it: what it does depends on the variables and the folder when it runs.
func (s *scanner) trap(args []Word, st *state) {
	args = skipOptions(args)
	if len(args) < 2 || args[0].Text == "-" || slices.Contains(s.traps, args[0]) {
		return
	}
	outer := s.traps
	s.traps = nil
	if s.enter() {
		s.script(args[0], st)
		s.leave()
	}
	s.traps = slices.Concat(outer, s.traps, args[:1])
}

// runTraps returns what is known if any handler may have run at this point. It waits for a function to return,
// since a handler that calls the same function is no recursion.
func (s *scanner) runTraps(st *state) *state {
	handlers := s.traps
	if len(handlers) == 0 || s.calls > 0 || st == nil {
		return st
	}
	s.traps = nil
	for _, handler := range handlers {
		st = merge(st, s.script(handler, st).any())
	}
	s.traps = handlers
	return st
}
