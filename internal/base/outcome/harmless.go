package outcome

import (
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/redact"
)

// The limits of harmless, which keep it at about 1 MiB.
const (
	maxHarmlessTexts = 4096
	maxHarmlessBytes = 256
)

// harmless holds short texts that redaction left as they were. A text with a secret never enters it.
var harmless = struct {
	sync.RWMutex
	texts map[string]string
}{texts: map[string]string{}}

// Redact is redact.String for text that repeats across a fleet. Hosts mostly say the same things,
// so each is scanned once, and their results share one copy of it.
func Redact(text string) string {
	harmless.RLock()
	shared, seen := harmless.texts[text]
	harmless.RUnlock()
	if seen {
		return shared
	}
	clean := redact.String(text)
	if clean != text || len(text) > maxHarmlessBytes {
		return clean
	}
	shared = strings.Clone(text) // The text may be a part of a much larger one.
	harmless.Lock()
	defer harmless.Unlock()
	if len(harmless.texts) == maxHarmlessTexts {
		clear(harmless.texts)
	}
	harmless.texts[shared] = shared
	return shared
}
