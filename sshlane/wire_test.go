package sshlane

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhenHeardFromWaitsAndThenCallsOnce(t *testing.T) {
	for name, next := range map[string]func(server net.Conn){
		"it sends":        func(server net.Conn) { io.WriteString(server, "more") },
		"it hangs up":     func(server net.Conn) { server.Close() },
		"it stays silent": func(net.Conn) { time.Sleep(time.Second) },
	} {
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			defer server.Close()
			w := newWire(client, nil)
			go io.Copy(io.Discard, struct{ io.Reader }{w})
			var released atomic.Int32
			want := func(count int32) {
				if synctest.Wait(); released.Load() != count {
					t.Errorf("%s: released %d times, want %d", name, released.Load(), count)
				}
			}
			w.whenHeardFrom(time.Second, func() { released.Add(1) })
			want(0)
			next(server)
			want(1)
			time.Sleep(time.Minute)
			want(1)
		})
	}
}
