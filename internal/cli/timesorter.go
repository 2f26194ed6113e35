package cli

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// heldInMemory is how many bytes of lines a timeSorter holds before it needs a temp file.
const heldInMemory = 1 << 20

// A timeSorter puts lines in the order of their times, however many there are.
type timeSorter struct {
	places  []linePlace
	spool   *os.File // has the first spooled bytes; nil until it is needed
	spooled int64
	rest    []byte
}

type linePlace struct{ nanoseconds, start, end int64 }

func (s *timeSorter) add(at time.Time, line []byte) (err error) {
	start := s.spooled + int64(len(s.rest))
	s.places = append(s.places, linePlace{at.UnixNano(), start, start + int64(len(line))})
	s.rest = append(s.rest, line...)
	if len(s.rest) < heldInMemory {
		return nil
	}
	if s.spool == nil {
		if s.spool, err = os.CreateTemp("", "spark-remote-history-*"); err != nil {
			return fault.From(err)
		}
		os.Remove(s.spool.Name()) // Where an open file can't be removed, close does it.
	}
	if _, err := s.spool.Write(s.rest); err != nil {
		return fault.From(err)
	}
	s.spooled += int64(len(s.rest))
	s.rest = s.rest[:0]
	return nil
}

func (s *timeSorter) writeTo(to io.Writer) error {
	slices.SortFunc(s.places, func(a, b linePlace) int {
		return cmp.Or(cmp.Compare(a.nanoseconds, b.nanoseconds), cmp.Compare(a.start, b.start))
	})
	out := bufio.NewWriter(to)
	defer out.Flush()
	var line []byte
	for _, place := range s.places {
		if place.start >= s.spooled {
			out.Write(s.rest[place.start-s.spooled : place.end-s.spooled])
			continue
		}
		length := int(place.end - place.start)
		line = slices.Grow(line[:0], length)[:length]
		if _, err := s.spool.ReadAt(line, place.start); err != nil {
			return fault.From(err)
		}
		out.Write(line)
	}
	return nil
}

func (s *timeSorter) close() {
	if s.spool != nil {
		s.spool.Close()
		os.Remove(s.spool.Name())
	}
}
