//go:build unix

package tree

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"syscall"
	"testing"
)

// BenchmarkKeySearch reports the processor time of the search over that of the hash, which every copy pays anyway.
func BenchmarkKeySearch(b *testing.B) {
	data := make([]byte, 50<<20)
	rand.Read(data)
	var searching, hashing float64
	for b.Loop() {
		start := processorSeconds()
		if found, err := HoldsPrivateKey(bytes.NewReader(data), int64(len(data))); found || err != nil {
			b.Fatal(found, err)
		}
		searched := processorSeconds()
		sha256.Sum256(data)
		searching += searched - start
		hashing += processorSeconds() - searched
	}
	b.ReportMetric(searching/hashing, "x-sha256")
	b.ReportMetric(1000*searching/float64(b.N), "cpu-ms/50MiB")
}

func processorSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
