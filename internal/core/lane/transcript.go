package lane

import (
	"bytes"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/redact"
)

const (
	maxStream    = 32 << 10 // kept of the facts, and of the noise
	maxAnswers   = 4 << 20  // kept of the facts that answer declared questions
	usualFacts   = 80       // of a doctor
	maxFactLine  = 4 << 10
	maxNoiseSeen = 1 << 20 // after this much, noise is only counted
)

// A transcript sorts a login's output into the probe's facts, which start with
// the nonce, and noise. Its memory is bounded whatever the host sends.
type transcript struct {
	nonce               []byte
	ready, begun, ended chan struct{}
	news                chan struct{} // holds a value after each fact
	maxFacts            int           // in bytes
	clean               func(fact string) string

	mu        sync.Mutex
	facts     evidence.Facts
	factBytes int
	overflow  bool // facts were dropped
	reason    string
	noise     strings.Builder
	cleaner   *redact.Writer
	noiseSeen int
	noiseRows int
	stdout    lineSplitter
	stderr    lineSplitter
}

func newTranscript(nonce string) *transcript {
	t := &transcript{
		nonce: []byte(nonce + " "), ready: make(chan struct{}), begun: make(chan struct{}), ended: make(chan struct{}),
		news:     make(chan struct{}, 1),
		facts:    make(evidence.Facts, 0, usualFacts),
		maxFacts: maxStream, clean: outcome.Redact,
	}
	t.cleaner = redact.NewLimitedWriter(&t.noise, maxStream)
	t.stdout = lineSplitter{mu: &t.mu, take: t.takeStdout}
	t.stderr = lineSplitter{mu: &t.mu, take: t.takeNoise}
	return t
}

// expectAnswers makes room for the answers to declared questions, and keeps them as they are.
func (t *transcript) expectAnswers() {
	t.maxFacts = maxAnswers
	t.clean = func(fact string) string { return fact }
}

func (t *transcript) takeStdout(line []byte, cut bool) {
	// A background job may print without a newline just before a fact.
	before, fact, framed := bytes.Cut(line, t.nonce)
	switch {
	case closed(t.ended):
	case framed && closed(t.ready):
		t.takeNoise(before, false)
		t.takeFact(string(fact), cut)
	case string(bytes.TrimSpace(line)) == readyLine && !closed(t.ready):
		close(t.ready)
	default:
		t.takeNoise(line, cut)
	}
}

func (t *transcript) takeFact(line string, cut bool) {
	key, value, _ := strings.Cut(line, " ")
	switch {
	case key == "BEGIN" && !closed(t.begun):
		close(t.begun)
	case !closed(t.begun):
	case key == "END":
		t.reason = strings.TrimSpace(value)
		close(t.ended)
	case cut || t.factBytes+len(line) >= t.maxFacts:
		t.overflow = true
	default:
		t.factBytes += len(line) + 1
		cleaned := t.clean(strings.TrimRight(value, "\r"))
		t.facts = append(t.facts, evidence.Fact{Key: key, Value: cleaned, Received: time.Now()})
		select {
		case t.news <- struct{}{}:
		default:
		}
	}
}

func (t *transcript) takeNoise(line []byte, cut bool) {
	// After the end, the loader's shell reports the probe's killing of its own group.
	if len(bytes.TrimSpace(line)) == 0 || closed(t.ended) || (closed(t.ready) && isKillNotice(line)) {
		return
	}
	t.noiseRows++
	t.noiseSeen += len(line)
	if t.noiseSeen > maxNoiseSeen {
		return
	}
	if cut {
		// The last word may be the start of a secret, too short to be recognised.
		line = append(line[:bytes.LastIndexAny(line, " \t")+1], "[line cut]"...)
	}
	t.cleaner.Write(append(line[:len(line):len(line)], '\n'))
}

// isKillNotice is needed because stderr may overtake the END line on stdout.
func isKillNotice(line []byte) bool {
	return bytes.Contains(line, []byte("Killed"))
}

// finish takes unfinished lines and returns the noise.
func (t *transcript) finish() evidence.Noise {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stdout.flush()
	t.stderr.flush()
	t.stdout.take, t.stderr.take = func([]byte, bool) {}, func([]byte, bool) {}
	t.cleaner.Close()
	return evidence.Noise{Lines: t.noiseRows, Text: strings.TrimSpace(t.noise.String())}
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// A lineSplitter passes on the start of each line, and says if it was cut.
type lineSplitter struct {
	mu   *sync.Mutex
	take func(line []byte, cut bool)
	line []byte
	cut  bool
}

func (s *lineSplitter) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rest := data; len(rest) > 0; {
		part, after, complete := bytes.Cut(rest, []byte("\n"))
		room := maxFactLine - len(s.line)
		s.line = append(s.line, part[:min(len(part), room)]...)
		s.cut = s.cut || len(part) > room
		rest = after
		if complete {
			s.flush()
		}
	}
	return len(data), nil
}

func (s *lineSplitter) flush() {
	s.take(s.line, s.cut)
	s.line, s.cut = s.line[:0], false
}
