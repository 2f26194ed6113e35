package redact

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func redactAll(data []byte, known ...string) time.Duration {
	start, w := time.Now(), NewWriter(io.Discard, known...)
	w.Write(data)
	w.Close()
	return time.Since(start)
}

// BenchmarkLog redacts 40 MB of a service's log, with a secret in one line of 200,
// and runs sed with a single pattern over the same bytes.
func BenchmarkLog(b *testing.B) {
	if _, err := exec.LookPath("sed"); err != nil {
		b.Skip(err)
	}
	var log bytes.Buffer
	for i, rng := 0, seeded(1); log.Len() < 40e6; i++ {
		fmt.Fprintf(&log, "2030-05-06T07:%02d:09Z level=info service=orders request=%x method=POST route=/v2/carts/%d ms=%d", i%60, rng.Uint64(), i, rng.IntN(999))
		if i%200 == 0 {
			log.WriteString(fill(rng, " password=«a20»"))
		}
		log.WriteByte('\n')
	}
	var ours, knowing, theirs time.Duration
	for b.Loop() {
		ours += redactAll(log.Bytes())
		knowing += redactAll(log.Bytes(), "plum-river-7731-quince")
		sed := exec.Command("sed", "-E", "s/(password|secret|token)=[^ ]+/X/g")
		sed.Stdin = bytes.NewReader(log.Bytes())
		start := time.Now()
		if err := sed.Run(); err != nil {
			b.Fatal(err)
		}
		theirs += time.Since(start)
	}
	megabytes := float64(b.N*log.Len()) / 1e6
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(megabytes/ours.Seconds(), "MB/s")
	b.ReportMetric(megabytes/knowing.Seconds(), "known-value-MB/s")
	b.ReportMetric(megabytes/theirs.Seconds(), "sed-MB/s")
}

// worstUnits returns texts to repeat into one line: every anchor, alone and with what keeps its rule reading.
func worstUnits() []string {
	units := []string{"\x1b]", "\x1b[", "\x1bP", "\x00", "\r", "\xff", `\`, `token="\`, `password='\''`, `"name":"token",`, "</token>", ":token>",
		"token=a,", "key=(", "Cookie: a=b; ", "Authorization: a ", "cookie%22:<", "Authorization%22: ", `API_KEY ="`, "Password: ", "://a:", "://a@", "curl -u ", "mysql -p", "echo |chpasswd", `token=["a",`,
		`"kind":"Secret","data":{`, `"apiVersion":"v1",}`, `key:","`,
		`{"value":"a","name":"token"`, fill(seeded(1), "«BEGIN RSA»"), fill(seeded(1), "«END RSA»")}
	for _, r := range rules() {
		for _, text := range r.anchors[:min(len(r.anchors), 3)] {
			units = append(units, text, text+" ", text+"-", text+"=", text+`="`)
		}
	}
	return units
}

// BenchmarkWorstLines reports the slowest of those lines, and how its time grows when it is eight times
// as long, within the window and beyond it. Linear growth is 8.
func BenchmarkWorstLines(b *testing.B) {
	fastest := func(unit string, size int) float64 {
		line := []byte(strings.Repeat(unit, size/len(unit)))
		return min(redactAll(line), redactAll(line), redactAll(line)).Seconds()
	}
	const size = window - 1024
	for b.Loop() {
		worst, slowest := "", 0.0
		for _, unit := range worstUnits() {
			if took := fastest(unit, size); took > slowest {
				worst, slowest = unit, took
			}
		}
		b.Logf("slowest: %q", worst)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(size/slowest/1e6, "MB/s")
		b.ReportMetric(slowest/fastest(worst, size/8), "growth-to-64KB")
		b.ReportMetric(fastest(worst, 4<<20)/fastest(worst, 512<<10), "growth-to-4MB")
	}
}

func BenchmarkShortString(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		String("the host reports uid 1000 and 41% of its disk in use")
	}
}
