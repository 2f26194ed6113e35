package hostkeys

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/targets"
)

// Revocations returns every key that the file revokes, for whatever host.
func (f *File) Revocations() []ssh.PublicKey { return slices.Clone(f.revocations) }

// Survey is Pins for many hosts at once, and far quicker where names are hashed.
// Both results have an item for each host; revoked holds what Pins leaves out.
func (f *File) Survey(ctx context.Context, hosts []targets.Target) (trusted, revoked [][]Pin, err error) {
	addresses := make([][]byte, len(hosts))
	for i, host := range hosts {
		addresses[i] = []byte(addressOf(host.Host, host.Port))
	}
	entries := slices.Clone(f.patterns)
	var workers sync.WaitGroup
	for share := range slices.Chunk(entries, len(entries)/runtime.GOMAXPROCS(0)+1) {
		workers.Go(func() { unhash(ctx, share, addresses) })
	}
	if workers.Wait(); ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	unhashed := &File{lines: f.lines, byName: f.byName, built: map[string][]entry{}, revoked: f.revoked}
	for address, built := range f.built {
		unhashed.built[address] = slices.Clone(built)
	}
	for _, e := range entries {
		unhashed.keep(e)
	}
	trusted, revoked = make([][]Pin, len(hosts)), make([][]Pin, len(hosts))
	for i, host := range hosts {
		trusted[i], revoked[i] = unhashed.lookUp(host.Host, host.Port)
	}
	return trusted, revoked, nil
}

// unhash replaces each hashed name with the address that it stands for, and
// drops it if that is none of these.
func unhash(ctx context.Context, entries []entry, addresses [][]byte) {
	// Each name has its own salt, so there is no way but to try. Both lists
	// tend to be in one order, so a search starts where the last one ended.
	start := 0
	var sum [sha1.Size]byte
	for i := 0; i < len(entries) && ctx.Err() == nil; i++ {
		var names []name
		for _, n := range entries[i].names {
			if n.hash == nil {
				names = append(names, n)
				continue
			}
			mac := hmac.New(sha1.New, n.salt)
			for step := range addresses {
				at := (start + step) % len(addresses)
				mac.Reset()
				mac.Write(addresses[at])
				if bytes.Equal(mac.Sum(sum[:0]), n.hash) {
					names, start = append(names, name{text: string(addresses[at]), negated: n.negated}), at
					break
				}
			}
		}
		entries[i].names = names
	}
}
