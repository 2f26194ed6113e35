package lane

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

const nonce = "0123456789abcdef0123456789abcdef"

func framed(lines ...string) string { return nonce + " " + strings.Join(lines, "\n"+nonce+" ") + "\n" }

func TestFactsAreTheSameHoweverOutputIsSplit(t *testing.T) {
	output := "motd\n" + framed("uid 0", "END finished") + readyLine + "\n" + framed("uid 1", "BEGIN yes", "uid 1000") +
		"ffffffffffffffffffffffffffffffff uid 2\njob" + framed("os \x1b[2JLinux\r", "END finished", "uid 3")
	testenv.Property(t, func(t *rapid.T) {
		out := newTranscript(nonce)
		for chunk := range slices.Chunk([]byte(output), rapid.IntRange(1, len(output)).Draw(t, "size")) {
			out.stdout.Write(chunk)
		}
		noise, facts := out.finish(), ""
		for _, fact := range out.facts {
			facts += fact.Key + "=" + fact.Value + ";"
		}
		if facts != "uid=1000;os=Linux;" || out.reason != "finished" || noise.Lines != 5 {
			t.Fatalf("facts %q, reason %q, noise %+v", facts, out.reason, noise)
		}
	})
}

func TestStderrHoldsNoFacts(t *testing.T) {
	out := newTranscript(nonce)
	out.stdout.Write([]byte(readyLine + "\n"))
	out.stderr.Write([]byte(framed("BEGIN yes", "uid 1000", "END finished")))
	if out.finish(); len(out.facts) > 0 || closed(out.ended) {
		t.Errorf("facts %v", out.facts)
	}
}

func TestAFloodIsBoundedAndNeverPasses(t *testing.T) {
	out := newTranscript(nonce)
	out.stdout.Write([]byte(readyLine + "\n" + framed("BEGIN yes")))
	for range 200 {
		out.stderr.Write(bytes.Repeat([]byte("no end of line "), 1000))
		out.stdout.Write([]byte(strings.Repeat("noise\n"+framed("key value"), 100)))
	}
	if noise := out.finish(); len(noise.Text) > maxStream+100 || out.factBytes > maxStream || cap(out.stderr.line) > 2*maxFactLine || !out.overflow {
		t.Errorf("kept %d of noise and %d of facts; overflow %v", len(noise.Text), out.factBytes, out.overflow)
	}
}

func FuzzTranscript(f *testing.F) {
	f.Add([]byte(readyLine + "\n" + framed("BEGIN", "BEGIN", "a \x1b]0;b\a", "END", "END")))
	f.Fuzz(func(t *testing.T, output []byte) {
		out := newTranscript(nonce)
		out.stdout.Write(output)
		text := out.finish().Text
		for _, fact := range out.facts {
			text += fact.Value
		}
		if strings.ContainsAny(text, "\x1b\a\x00") {
			t.Fatalf("kept %q", text)
		}
	})
}

func TestTheStartOfASecretIsDroppedWhereALineIsCut(t *testing.T) {
	secret := "ghp_" + strings.Repeat("k3Jd8s", 6)
	for kept := 5; kept < len(secret); kept++ {
		out := newTranscript(nonce)
		out.stderr.Write([]byte(strings.Repeat("x", maxFactLine-kept-1) + " " + secret + "\n"))
		if text := out.finish().Text; !strings.HasSuffix(text, "x [line cut]") {
			t.Fatalf("cut after %d bytes of the secret, the line ends in %q", kept, text[len(text)-60:])
		}
	}
}
