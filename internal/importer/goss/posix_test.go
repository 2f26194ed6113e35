package goss

import (
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/declared"
)

func drawPattern(rng *rand.Rand, depth int) (pattern string) {
	atoms := strings.Fields(`a b K s 1 - / é \. \$ \\ \[ \] \{ \} \^ \t . \d \D \s \S \w \W [ab] [^a] [\d.] [^\s#]
		[]a] [\^-] [a\\] [[:alpha:]] [a-c1-3] [\[.] [^\]^] \Qa.\E`)
	for range 1 + rng.IntN(3) {
		atom := atoms[rng.IntN(len(atoms))]
		if depth > 0 && rng.IntN(4) == 0 {
			atom = "(?:" + drawPattern(rng, depth-1) + "|" + drawPattern(rng, 0) + ")"
		}
		pattern += atom + []string{"", "", "", "*", "+", "?", "*?", "{2}", "{1,}", "{0,2}"}[rng.IntN(10)]
	}
	return pattern
}

// goss matches with Go's regexp, and a host with grep.
func TestGrepFindsTheLinesThatGoDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	lines := make([]string, 300)
	for i := range lines {
		const alphabet = "aaAbBkKsS1 \t-/.$\\[]{}^#_"
		for range rng.IntN(5) {
			lines[i] += string(alphabet[rng.IntN(len(alphabet))])
		}
	}
	for range 400 {
		pick := func(texts ...string) string { return texts[rng.IntN(len(texts))] }
		pattern := pick("", "", "(?i)") + pick("", "^", `\A`, `\bab`, "(|a)") + drawPattern(rng, 2) + pick("", "$", `1\b`)
		posix, ok := toPOSIX(pattern)
		if !ok && (strings.Contains(pattern, "é") || strings.Contains(pattern, `\b`)) {
			continue
		}
		if _, err := (declared.Draft{}).WithText("file", "/").WithText("matches", posix).Validate(); !ok || err != nil {
			t.Fatalf("%q became %q: %v", pattern, posix, err)
		}
		var want string
		compiled := regexp.MustCompile(pattern)
		for i, line := range lines {
			if compiled.MatchString(line) {
				want += strconv.Itoa(i+1) + ":" + line + "\n"
			}
		}
		grep := exec.Command("grep", "-nE", "-e", posix)
		grep.Env = []string{"LC_ALL=C"}
		grep.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
		if got, _ := grep.CombinedOutput(); string(got) != want {
			t.Fatalf("%q became %q, for which grep found\n%q\nand not\n%q", pattern, posix, got, want)
		}
	}
}

func TestWhatGrepCannotSayIsNotGuessed(t *testing.T) {
	for _, pattern := range []string{`a\Bb`, `\b.a`, `a\nb`, `[äö]`, `\p{Greek}`, `a{300}`, `(`, `(?=a)`} {
		if posix, ok := toPOSIX(pattern); ok {
			t.Errorf("%q became %q", pattern, posix)
		}
	}
}
