package redact

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/spelling"
)

func runBase64(t *testing.T, data string, width int) string {
	t.Helper()
	command := exec.Command("base64", "-w", strconv.Itoa(width))
	command.Stdin = strings.NewReader(data)
	out, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// Two values of one length, in the same data, must leave the same text: then what is left tells nothing of either.
func TestWhatTheBase64ProgramMakesOfAKnownValueIsHidden(t *testing.T) {
	layouts := []func(string) string{
		strings.Clone,
		strings.NewReplacer("+", "-", "/", "_", "=", "").Replace,
		strings.NewReplacer("\n", " ").Replace,
		strings.NewReplacer("\n", `", "`).Replace,
		wrappings["with CRLF"], wrappings["with a prefix"], wrappings["in JSON"],
	}
	for seed := range 150 {
		rng := seeded(seed)
		draw := func(n int) string { return fill(rng, "«p"+strconv.Itoa(n)+"»") }
		before, after := draw(rng.IntN(120)), draw(rng.IntN(60))
		// A line may end with two bytes of the value, and start with some bits of its last.
		length, first, last := 3+rng.IntN(1<<(2+seed%6)), draw(2), draw(1)
		values := []string{first + draw(length) + last, first + draw(length) + last}
		width := []int{0, 60, 64, 76}[rng.IntN(4)]
		texts := []string{runBase64(t, before+values[0]+after, width), runBase64(t, before+values[1]+after, width)}
		for i, layout := range layouts {
			one, other := layout(texts[0]), layout(texts[1])
			left, otherLeft := String(one, values[0]), String(other, values[1])
			if left != otherLeft {
				t.Errorf("seed %d, layout %d: %q and %q", seed, i, left, otherLeft)
			}
			if got := String(one, "é"+draw(24)); got != String(one) {
				t.Errorf("seed %d, layout %d: another value made it %q", seed, i, got)
			}
			checkProperties(t, rng, one, values[0])
		}
		if !spelling.PartsOf(values[0]).IsIn(texts[0]) || spelling.PartsOf(values[0]).IsIn(texts[1]) {
			t.Errorf("seed %d: %q was not told from %q", seed, texts[0], texts[1])
		}
	}
}

func TestOnlyTheBase64OfAKnownValueIsHidden(t *testing.T) {
	checkKnown(t, "plum-orchard", "auth=‹cGx1bS1vcmNoYXJk› sent", `{"a":"x\n‹Y2k6cGx1bS1vcmNoYXJkCg==›"}`, "cGVhci1vcmNoaWRz")
	for _, sample := range loadSamples(t, "ordinary") {
		if text := fill(seeded(1), sample); String(text, "plum-river-7731-quince") != text {
			t.Errorf("%q changed", text)
		}
	}
}
