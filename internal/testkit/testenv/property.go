package testenv

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var fixSeed = sync.OnceFunc(func() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		seed.Set("1")
	}
})

// Property checks a property on the same cases each time. -rapid.seed picks others.
func Property(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	fixSeed()
	rapid.Check(t, holds)
}
