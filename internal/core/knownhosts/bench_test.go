package knownhosts

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkParse reads the known_hosts of a full home, as every command that connects does.
func BenchmarkParse(b *testing.B) {
	var text []byte
	for i := range 10_000 {
		text = append(text, Pin{Key: key(fmt.Sprint(i)), Date: time.Now()}.Line(fmt.Sprint("web", i), 22)...)
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse("known_hosts", text); err != nil {
			b.Fatal(err)
		}
	}
}
