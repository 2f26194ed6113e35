package redact

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// The samples in testdata hold no secret; each is drawn when a test runs. In a sample,
//
//	‹text›       is what must become one mask
//	«a32»        is 32 random characters of the alphabet a, below
//	«BEGIN RSA»  is a private key's armour line, and so is «END RSA»
//	⏎            is a line break
var sampleAlphabets = map[byte]string{
	'a': "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
	'b': "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/",
	'u': "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_",
	'p': "abcdefghijklmnopqrstuvwxyzABCDEF0123456789!@#$%^&*()-_=+,;:?",
	'U': "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
	'l': "abcdefghijklmnopqrstuvwxyz",
	'h': "0123456789abcdef",
	'H': "0123456789ABCDEF",
	'd': "0123456789",
}

var (
	blankToFill  = regexp.MustCompile(`«[^»]+»`)
	markedSecret = regexp.MustCompile(`‹[^›]*›`)
	unmark       = strings.NewReplacer("‹", "", "›", "")
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func loadSamples(t testing.TB, name string) []string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	var samples []string
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "## ") {
			samples = append(samples, strings.ReplaceAll(trimLineBreak(line), "⏎", "\n")+"\n")
		}
	}
	return samples
}

// draw fills a sample in, and returns it with what redaction must make of it.
func draw(rng *rand.Rand, sample string) (text, want string) {
	text = blankToFill.ReplaceAllStringFunc(sample, func(blank string) string {
		blank = strings.Trim(blank, "«»")
		if strings.HasSuffix(blank, " PGP") {
			return "-----" + blank + " PRIVATE KEY BLOCK-----"
		} else if strings.Contains(blank, " ") {
			return "-----" + blank + " PRIVATE KEY-----"
		}
		n, _ := strconv.Atoi(blank[1:])
		chars, drawn := sampleAlphabets[blank[0]], make([]byte, n)
		for i := range drawn {
			drawn[i] = chars[rng.IntN(len(chars))]
		}
		return string(drawn)
	})
	return unmark.Replace(text), markedSecret.ReplaceAllLiteralString(text, mask)
}

// rounds is how often each sample is drawn. REDACT_ROUNDS raises it, to measure how often a guess goes wrong.
func rounds() int {
	if n, err := strconv.Atoi(os.Getenv("REDACT_ROUNDS")); err == nil {
		return n
	}
	return 20
}

func checkSamples(t *testing.T, name string) {
	samples, total := loadSamples(t, name), 0
	for _, sample := range samples {
		rng, wrong, example := seeded(len(sample)), 0, ""
		for range rounds() {
			text, want := draw(rng, sample)
			if got := String(text); got != want {
				wrong, example = wrong+1, strconv.Quote(text)+"\n  became "+strconv.Quote(got)
			}
		}
		if total += wrong; wrong > 0 {
			t.Errorf("%d of %d wrong: %s", wrong, rounds(), example)
		}
	}
	t.Logf("%d samples, %d draws, %d wrong", len(samples), len(samples)*rounds(), total)
}

func TestSecretsAreHiddenWholeAndNothingElse(t *testing.T) { checkSamples(t, "secrets") }
func TestOrdinaryTextIsUnchanged(t *testing.T)             { checkSamples(t, "ordinary") }

// wrappings are what happens to text on its way into a log.
var wrappings = map[string]func(string) string{
	"with CRLF":     func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	"indented":      func(text string) string { return eachLine("\t", text) },
	"with a prefix": func(text string) string { return eachLine("2030-01-02T03:04:05Z web[71]: ", text) },
	"in JSON": func(text string) string {
		return `{"level":"info","msg":` + strconv.Quote(text) + `,"n":1}` + "\n"
	},
}

func eachLine(before, text string) string {
	return before + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+before) + "\n"
}

func TestWrappedSecretsAreHidden(t *testing.T) {
	random := regexp.MustCompile(`[A-Za-z0-9]{8,}`)
	for _, sample := range loadSamples(t, "secrets") {
		marked := fill(seeded(1), strings.NewReplacer("‹", "⟦", "›", "⟧").Replace(sample))
		text := strings.NewReplacer("⟦", "", "⟧", "").Replace(marked)
		for how, wrap := range wrappings {
			got := String(wrap(text))
			for _, secret := range regexp.MustCompile(`⟦[^⟧]*⟧`).FindAllString(marked, -1) {
				if part := random.FindString(secret); part != "" && strings.Contains(got, part) {
					t.Errorf("%s: %q", how, got)
					break
				}
			}
		}
	}
}

func TestWrappedOrdinaryTextIsUnchanged(t *testing.T) {
	for _, sample := range loadSamples(t, "ordinary") {
		for how, wrap := range wrappings {
			if text := wrap(fill(seeded(1), sample)); String(text) != text {
				t.Errorf("%s: %q", how, String(text))
			}
		}
	}
}
