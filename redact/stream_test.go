package redact

import (
	"bytes"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
)

// streamed redacts text through a Writer, in pieces whose sizes come from size.
func streamed(t testing.TB, text string, size func() int, known ...string) string {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, known...)
	for text != "" {
		n := min(size(), len(text))
		piece := []byte(text[:n])
		if _, err := w.Write(piece); err != nil {
			t.Fatal(err)
		}
		clear(piece) // as a caller's next read would
		text = text[n:]
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// fill draws a sample that needs no expected output.
func fill(rng *rand.Rand, sample string) string {
	text, _ := draw(rng, sample)
	return text
}

// checkProperties holds for any input at all.
func checkProperties(t testing.TB, rng *rand.Rand, text string, known ...string) {
	t.Helper()
	once := String(text, known...)
	most := 1 + len(text)>>rng.IntN(8)
	if split := streamed(t, text, func() int { return 1 + rng.IntN(most) }, known...); split != once {
		t.Errorf("a split changed the output of %.400q:\n%.400q\n%.400q", text, once, split)
	}
	if !utf8.ValidString(once) || strings.ContainsFunc(strings.ReplaceAll(once, "\r\n", "\n"), isControl) {
		t.Errorf("controls or bad UTF-8 are left of %.400q: %.400q", text, once)
	}
	if twice := String(once, known...); twice != once && len(text) < window/2 {
		t.Errorf("a second pass changed the output of %.400q:\n%.400q\n%.400q", text, once, twice)
	}
}

func isControl(r rune) bool {
	return (r < ' ' && r != '\n' && r != '\t') || (r >= 0x7f && isInvisible(r))
}

var debris = []string{"\n", "\r\n", "\r", "\x00", "\x1b", "\x1b[", "\x1b[0m", "\x1b]0;", "\a", "\xff", "\xe2\x80", "\u202e", "\u200d",
	`"`, "'", `\`, `\n`, " ", "  ", "=", ":", ",", "é", mask}

// jumble splices parts of samples with debris, to reach states that no tidy sample does.
func jumble(rng *rand.Rand, samples []string, parts int) string {
	var text strings.Builder
	for range parts {
		part := fill(rng, samples[rng.IntN(len(samples))])
		switch rng.IntN(4) {
		case 0:
			part = part[rng.IntN(len(part)):]
		case 1:
			part = part[:rng.IntN(len(part))]
		case 2:
			at := rng.IntN(len(part))
			part = part[:at] + debris[rng.IntN(len(debris))] + part[at:]
		}
		text.WriteString(part)
	}
	return text.String()
}

func allSamples(t testing.TB) []string {
	return append(loadSamples(t, "secrets"), loadSamples(t, "ordinary")...)
}

func TestAnySplitAndASecondPassChangeNothing(t *testing.T) {
	samples := allSamples(t)
	for seed := range 200 * rounds() {
		rng := seeded(seed)
		checkProperties(t, rng, jumble(rng, samples, 1+rng.IntN(4)))
	}
}

func TestAnySplitOfLongLinesChangesNothing(t *testing.T) {
	samples := allSamples(t)
	for seed := range 4 {
		rng := seeded(seed)
		long := strings.ReplaceAll(jumble(rng, samples, 5000), "\n", " ")
		checkProperties(t, rng, jumble(rng, samples, 20)+long+jumble(rng, samples, 20))
	}
}

func FuzzRedact(f *testing.F) {
	rng, samples := seeded(1), allSamples(f)
	for range 100 {
		f.Add(jumble(rng, samples, 3), "", rng.Int())
	}
	f.Add("one line\nand its end\n", "one line\nand", 1)
	f.Fuzz(func(t *testing.T, text, known string, seed int) {
		checkProperties(t, seeded(seed), text, known)
	})
}

func TestASecretSplitAtAnyByteIsHidden(t *testing.T) {
	rng := seeded(1)
	for _, sample := range []string{
		"got ‹ghp_«a36»›", // no line break: only Close can flush it
		"é \x1b[1mpassword\x1b[0m: ‹«a16»›\r\nnext\r\n",
		"«BEGIN EC»\n‹«b64»›\n‹«b10»==›\n«END EC»\n",
		"‹«b21»›\n‹«b64»›\n‹«b10»==›\n«END EC»\n",
		"start\n‹«b40»›\n«END EC»\n",
	} {
		text, want := draw(rng, sample)
		want = strings.NewReplacer("\x1b[1m", "", "\x1b[0m", "").Replace(want)
		for at := range len(text) {
			sizes := []int{at, len(text)}
			if got := streamed(t, text, func() (n int) { n, sizes = sizes[0], sizes[1:]; return }); got != want {
				t.Fatalf("split at %d: got %q, want %q", at, got, want)
			}
		}
	}
}

func TestAFinishedLineComesOutAtOnce(t *testing.T) {
	var out bytes.Buffer
	w, rng := NewWriter(&out), seeded(1)
	for _, sample := range []string{"starting\n", "TOKEN=‹«a64»›\n", "«h64»\n", "password:\n", "«BEGIN RSA»\n", "‹«b64»›\n", "\x1b]\n"} {
		text, want := draw(rng, sample)
		out.Reset()
		if _, err := io.WriteString(w, text); err != nil || out.String() != strings.TrimPrefix(want, "\x1b]") {
			t.Errorf("after %q: %q, %v", text, out.String(), err)
		}
	}
}

func TestASecretAtACutInALongLineIsHidden(t *testing.T) {
	rng := seeded(1)
	for _, sample := range []string{" ‹ghp_«a36»› ", ` "password": "‹«a20» «a20»›", `, " https://ci:‹«a20»›@example.com ", ` «BEGIN RSA»\n‹«b64»\n«b64»›\n«END RSA» `} {
		// Where the buffer fills, where its unread end starts, and where output stops.
		const step = window - maxSequence - 64
		for _, cut := range []int{window, step, 2 * step, 2*step - margin} {
			for back := 0; back < 200; back += 23 {
				text, want := draw(rng, sample)
				head, tail := strings.Repeat(".", cut-back), strings.Repeat(" ", 2*window)
				if got := String(head + text + tail); got != head+want+tail {
					t.Fatalf("%q at %d became %.300q", text, cut-back, strings.Trim(got, ". "))
				}
			}
		}
	}
}

func TestASecretLongerThanTheWindowIsHiddenWhole(t *testing.T) {
	rng := seeded(1)
	for _, sample := range []string{"TOKEN=‹«a400000»› next\n", `{"password":"‹«a200000» «a200000»›","n":1}`, "a ‹ghp_«a400000»› b",
		"Authorization: Bearer ‹«u400000»›\nnext\n", "«BEGIN RSA»\n‹«b400000»›\n«END RSA»\n", "a ‹eyJ«u30».«u400000».«u43»› b"} {
		if text, want := draw(rng, sample); String(text) != want {
			t.Errorf("%s became %.200q", sample, String(text))
		}
	}
}

func TestNothingLeftOpenSwallowsTheLog(t *testing.T) {
	rng, log := seeded(1), strings.Repeat("12:00:01 worker 3 finished job 77\n", 3)
	for _, opening := range []string{"«BEGIN RSA»\n«b64»\n", "password: \"«a9»\n", "password: |\n", "\x1b]0;title\n", "\x1bP\n", "\x1b[\n", "Private-Lines: 999\n"} {
		if got := String(fill(rng, opening) + log); !strings.HasSuffix(got, log) {
			t.Errorf("after %q: %q", opening, got)
		}
	}
	// Triple quotes may hold anything, so they reach further, and the masks show that they did.
	got := String("password = \"\"\"\n" + strings.Repeat(log, maxQuoteLines))
	if strings.Count(got, mask) != maxQuoteLines || !strings.HasSuffix(got, log) {
		t.Errorf("after triple quotes: %.200q", got)
	}
}

func TestBinaryDataLeaksNoSecret(t *testing.T) {
	for seed := range 50 {
		rng := seeded(seed)
		noise := make([]byte, 4000)
		for i := range noise {
			noise[i] = byte(rng.Uint32())
		}
		body := fill(rng, "«a36»")
		text := string(noise[:2000]) + " ghp_" + body + " " + string(noise[2000:]) + "\nthe end\n"
		if got := String(text); strings.Contains(got, body[:8]) || !strings.HasSuffix(got, "\nthe end\n") {
			t.Fatalf("seed %d: %q", seed, got)
		}
		checkProperties(t, rng, text)
	}
}

func TestMemoryIsBoundedOnInputWithNoEnd(t *testing.T) {
	inUse := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, c := range [][2]string{{"", "a "}, {"TOKEN=", "«a64»"}, {"\x1b]", "x"}, {"«BEGIN RSA»", "«b64»"}, {"", "«b64»\n"}} {
		unit := fill(seeded(1), c[1])
		chunk := bytes.Repeat([]byte(unit), 1<<20/len(unit))
		before, w := inUse(), NewWriter(io.Discard)
		io.WriteString(w, fill(seeded(1), c[0]))
		for range 6 {
			w.Write(chunk)
		}
		if held := inUse() - before; held > 2<<20 {
			t.Errorf("%q holds %d bytes", c, held)
		}
		runtime.KeepAlive(chunk)
		w.Close()
	}
}
