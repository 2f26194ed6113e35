package run

import (
	"io"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/outcome"
	"github.com/spark-remote/spark-remote/redact"
)

// maxRunOutput is how much of each stream is kept and shown.
const maxRunOutput = 1 << 20

// An output is one stream of a command, redacted and bounded.
type output struct {
	*redact.Writer
	kept *keptText
}

// newOutput echoes to live, if that is not nil, from a goroutine of its own: a
// reader that stalls must not hold up the sandbox's timeout.
func (r *guardedRun) newOutput(live io.Writer) output {
	kept := &keptText{grew: make(chan struct{}, 1)}
	if live != nil {
		r.echoing.Go(func() {
			shown := 0
			for range kept.grew {
				fresh := kept.String()[shown:]
				io.WriteString(live, fresh)
				shown += len(fresh)
			}
		})
	}
	return output{redact.NewLimitedWriter(kept, maxRunOutput, r.secretValues()...), kept}
}

func (o output) finish() (text string, truncated bool) {
	o.Close()
	close(o.kept.grew)
	return o.kept.String(), o.Truncated()
}

type keptText struct {
	mu   sync.Mutex
	text strings.Builder
	grew chan struct{}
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

func (k *keptText) String() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.text.String()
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
	}
	return text
}

// clean is for text that the command could have chosen, such as a file's name.
func (r *guardedRun) clean(text string) string {
	return outcome.CleanLine(redact.String(text, r.secretValues()...))
}
