package outcome

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/redact"
)

func TestRememberingHarmlessTextHidesNoLessAndKeepsNoSecret(t *testing.T) {
	for i := range 2 * maxHarmlessTexts {
		harmful := fmt.Sprintf("password=quince%dXy9 \x1b[2J", i)
		for _, text := range []string{harmful, harmful, fmt.Sprint("host ", i), fmt.Sprint("host ", i)} {
			if got, want := Redact(text), redact.String(text); got != want {
				t.Fatalf("%q gave %q, want %q", text, got, want)
			}
		}
	}
	for i := range harmless {
		if kept := harmless[i].Load(); kept != nil && strings.Contains(*kept, "quince") {
			t.Fatalf("%q is kept", *kept)
		}
	}
}
