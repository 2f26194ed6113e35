package sshlane

import (
	"bufio"
	"bytes"
	"net"
	"sync"
	"sync/atomic"
)

// A wire remembers the first bytes that a server sent. The library's errors
// alone can't tell a silent port from one that speaks another protocol.
type wire struct {
	net.Conn
	buffered *bufio.Reader // the library reads the version line a byte at a time
	closed   atomic.Bool

	mu      sync.Mutex
	opening []byte
	line    []byte
	version string
}

func newWire(conn net.Conn) *wire { return &wire{Conn: conn, buffered: bufio.NewReader(conn)} }

func (w *wire) Read(buffer []byte) (int, error) {
	n, err := w.buffered.Read(buffer)
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := 0; i < n && w.version == ""; i++ {
		if len(w.opening) < 1024 {
			w.opening = append(w.opening, buffer[i])
		}
		switch {
		case buffer[i] != '\n' && len(w.line) < 255:
			w.line = append(w.line, buffer[i])
		case buffer[i] == '\n' && bytes.HasPrefix(w.line, []byte("SSH-")):
			w.version = string(bytes.TrimSpace(w.line))
		case buffer[i] == '\n':
			w.line = w.line[:0]
		}
	}
	return n, err
}

func (w *wire) Close() error {
	w.closed.Store(true)
	return w.Conn.Close()
}

// heard returns the server's version line, if it sent one, and its first bytes.
func (w *wire) heard() (version, opening string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.version, string(w.opening)
}
