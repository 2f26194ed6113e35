package run

import (
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/spelling"
	"github.com/spark-remote/spark-remote/redact"
)

const (
	// maxRunOutput is how much of each stream is kept and shown. Of a longer one, keptEnd of that is its end.
	maxRunOutput = 1 << 20
	keptEnd      = 256 << 10
	keptStart    = maxRunOutput - keptEnd
	// rawEnd is longer than keptEnd, since redaction goes by what came before.
	rawEnd    = 2 * keptEnd
	cutMarker = "[output truncated]\n"
)

// An output is one stream of a command, redacted and bounded. What lies between its start
// and its end is never redacted, so a flood costs little.
type output struct {
	start   *redact.Writer
	kept    *keptText
	end     []byte // not redacted yet
	isWhole bool   // end holds all that was written
	secrets []string
}

// newOutput echoes to live, if that is not nil, from a goroutine of its own: a
// reader that stalls must not hold up the sandbox's timeout.
func (r *guardedRun) newOutput(live io.Writer) *output {
	kept := &keptText{grew: make(chan struct{}, 1)}
	if live != nil {
		r.echoing.Go(func() {
			shown := 0
			for range kept.grew {
				fresh := kept.settled()[shown:]
				io.WriteString(live, fresh)
				shown += len(fresh)
			}
			if rest := kept.final[shown:]; rest != "" {
				io.WriteString(live, rest)
			}
		})
	}
	secrets := r.secretValues()
	start := redact.NewLimitedWriter(kept, maxRunOutput, secrets...)
	return &output{start: start, kept: kept, isWhole: true, secrets: secrets}
}

func (o *output) Write(p []byte) (int, error) {
	o.end = append(o.end, p...)
	if len(o.end) > 2*rawEnd {
		o.end = append(o.end[:0], o.end[len(o.end)-rawEnd:]...)
		o.isWhole = false
	}
	return o.start.Write(p)
}

func (o *output) finish() (text string, truncated bool) {
	o.start.Close()
	text = o.kept.text.String()
	if o.start.Truncated() {
		text = o.kept.settled() + "\n" + cutMarker + o.redactedEnd()
	}
	o.kept.final = text
	close(o.kept.grew)
	return text, o.start.Truncated()
}

func (o *output) redactedEnd() string {
	text := redact.String(string(o.end), o.secrets...)
	from := max(len(text)-(keptEnd-len(cutMarker)-1), 0)
	if !o.isWhole {
		// What is left of a secret that the cut went through may not have been recognised.
		from = max(from, min(len(text), 16<<10))
	}
	if n := strings.IndexByte(text[from:], '\n'); n >= 0 && n < 16<<10 {
		from += n + 1
	}
	return strings.ToValidUTF8(text[from:], "")
}

type keptText struct {
	mu    sync.Mutex
	text  strings.Builder
	grew  chan struct{}
	final string // set before grew is closed
}

func (k *keptText) Write(p []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.text.Write(p)
	select {
	case k.grew <- struct{}{}:
	default:
	}
	return len(p), nil
}

// settled is the part that stays, however much more comes.
func (k *keptText) settled() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	text := k.text.String()
	end := min(len(text), keptStart)
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

func (r *guardedRun) secretValues() []string {
	var values []string
	for _, secret := range r.secrets {
		values = append(values, secret.Value)
	}
	return values
}

func (r *guardedRun) mask(text string) string {
	for _, value := range r.secretValues() {
		text = strings.ReplaceAll(text, value, redact.String(value, value))
		for _, found := range slices.Backward(spelling.Of(value).Escaped(text)) {
			text = text[:found[0]] + redacted + text[found[1]:]
		}
	}
	return text
}

// clean is for text that the command could have chosen, such as a file's name.
func (r *guardedRun) clean(text string) string {
	return outcome.CleanLine(redact.String(text, r.secretValues()...))
}
