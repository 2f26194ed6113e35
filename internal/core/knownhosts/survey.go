package knownhosts

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/targets"
)

const progressEvery = 250 // lines

// Survey looks up many hosts at once. Where names are hashed, it is much quicker
// than calling Pins for each. Both results have an item for each host: trusted
// is what Pins returns, and revoked holds the pins that Pins leaves out.
func (f *File) Survey(ctx context.Context, hosts []targets.Target) (trusted, revoked [][]Pin, err error) {
	addresses := make([][]byte, len(hosts))
	for i, host := range hosts {
		addresses[i] = []byte(addressOf(PinAddress(host)))
	}
	unhashed, err := f.withoutHashes(ctx, addresses)
	if err != nil {
		return nil, nil, err
	}
	trusted = make([][]Pin, len(hosts))
	revoked = make([][]Pin, len(hosts))
	for i, host := range hosts {
		trusted[i], revoked[i] = unhashed.lookUp(PinAddress(host))
	}
	return trusted, revoked, nil
}

// withoutHashes returns a file that says the same about these addresses, and has no hashed names.
func (f *File) withoutHashes(ctx context.Context, addresses [][]byte) (*File, error) {
	patterns := make([]entry, len(f.patterns))
	for i, e := range f.patterns {
		patterns[i] = *e
	}
	var done atomic.Int64
	count := func() {
		if n := int(done.Add(1)); n%progressEvery == 0 {
			trace.Count(ctx, n, len(patterns))
		}
	}
	var workers sync.WaitGroup
	for chunk := range slices.Chunk(patterns, len(patterns)/runtime.GOMAXPROCS(0)+1) {
		workers.Go(func() { unhash(ctx, chunk, addresses, count) })
	}
	workers.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	unhashed := &File{byName: map[string][]*entry{}, revoked: f.revoked}
	for address, entries := range f.byName {
		unhashed.byName[address] = slices.Clone(entries)
	}
	for i := range patterns {
		unhashed.index(&patterns[i])
	}
	return unhashed, nil
}

// unhash replaces each hashed name with the address that it stands for. It drops
// a hashed name that stands for none of the addresses.
func unhash(ctx context.Context, entries []entry, addresses [][]byte, count func()) {
	// The entries and the addresses are often in the same order, so each search starts at the last match.
	lastMatch := 0
	for i, e := range entries {
		if ctx.Err() != nil {
			return
		}
		var names []name
		for _, n := range e.names {
			if n.hashed == nil {
				names = append(names, n)
			} else if at, found := n.hashed.search(addresses, lastMatch); found {
				names = append(names, name{text: string(addresses[at]), negated: n.negated})
				lastMatch = at
			}
		}
		entries[i].names = names
		count()
	}
}

// search returns the index of the address that has this hash. Each name has its
// own salt, so it must try the addresses in turn. It begins at start and wraps around.
func (h *hashedName) search(addresses [][]byte, start int) (at int, found bool) {
	mac := hmac.New(sha1.New, h.salt)
	var sum [sha1.Size]byte
	for step := range addresses {
		at = (start + step) % len(addresses)
		mac.Reset()
		mac.Write(addresses[at])
		if bytes.Equal(mac.Sum(sum[:0]), h.hash) {
			return at, true
		}
	}
	return 0, false
}
