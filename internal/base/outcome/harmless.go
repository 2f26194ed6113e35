package outcome

import (
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/spark-remote/spark-remote/redact"
)

// The limits of harmless, which keep it at about 1 MiB.
const (
	maxHarmlessTexts = 4096
	maxHarmlessBytes = 256
)

// harmless holds short texts that redaction left as they were, each in the slot of its hash.
// A text with a secret never enters it. It has no lock, since hundreds of targets would queue for one.
var (
	harmless     [maxHarmlessTexts]atomic.Pointer[string]
	harmlessSeed = maphash.MakeSeed()
)

// Redact is redact.String for text that repeats across a fleet. Hosts mostly say the same things,
// so each is scanned once, and their results share one copy of it.
func Redact(text string) string {
	if len(text) > maxHarmlessBytes {
		return redact.String(text)
	}
	slot := &harmless[maphash.String(harmlessSeed, text)%maxHarmlessTexts]
	if shared := slot.Load(); shared != nil && *shared == text {
		return *shared
	}
	if clean := redact.String(text); clean != text {
		return clean
	}
	shared := strings.Clone(text) // The text may be a part of a much larger one.
	slot.Store(&shared)
	return shared
}
