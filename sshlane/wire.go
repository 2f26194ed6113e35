package sshlane

import (
	"bufio"
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// maxVersionLine is the limit of RFC 4253, section 4.2. The library keeps to it.
const maxVersionLine = 255

// A wire remembers the first bytes that a server sent. The library's errors
// alone can't tell a silent port from one that speaks another protocol.
type wire struct {
	net.Conn
	buffered  *bufio.Reader // the library reads the version line a byte at a time
	closed    atomic.Bool
	received  atomic.Int64 // bytes
	onVersion func()       // may be nil
	onRead    atomic.Pointer[func()]

	mu      sync.Mutex
	opening []byte
	line    []byte
	version string
	packets []byte // the first that followed the version line
	room    int    // for more of those
}

func newWire(conn net.Conn, onVersion func()) *wire {
	return &wire{Conn: conn, buffered: bufio.NewReaderSize(conn, maxVersionLine), onVersion: onVersion, room: maxFirstPacket}
}

func (w *wire) Read(buffer []byte) (int, error) {
	n, err := w.buffered.Read(buffer)
	w.received.Add(int64(n))
	if waiting := w.onRead.Swap(nil); waiting != nil {
		(*waiting)()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	fresh := buffer[:n]
	for len(fresh) > 0 && w.version == "" {
		w.lookForVersion(fresh[0])
		fresh = fresh[1:]
	}
	fresh = fresh[:min(len(fresh), w.room)]
	w.packets = append(w.packets, fresh...)
	w.room -= len(fresh)
	return n, err
}

// whenHeardFrom calls do once: when the server next sends or hangs up, or else after the limit.
func (w *wire) whenHeardFrom(limit time.Duration, do func()) {
	once := sync.OnceFunc(do)
	w.onRead.Store(&once)
	time.AfterFunc(limit, once)
}

// lookForVersion takes the next byte. A server may send other lines before its version.
func (w *wire) lookForVersion(next byte) {
	if len(w.opening) < 1024 {
		w.opening = append(w.opening, next)
	}
	switch {
	case next != '\n' && len(w.line) < maxVersionLine:
		w.line = append(w.line, next)
	case next == '\n' && bytes.HasPrefix(w.line, []byte("SSH-")):
		w.version = string(bytes.TrimSpace(w.line))
		if w.onVersion != nil {
			w.onVersion()
		}
	case next == '\n':
		w.line = w.line[:0]
	}
}

func (w *wire) Close() error {
	w.closed.Store(true)
	return w.Conn.Close()
}

// serverVersion is empty until the server has sent its version line.
func (w *wire) serverVersion() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.version
}

// unfinishedVersion is the start of a version line whose end was never read, or else empty.
func (w *wire) unfinishedVersion() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.version != "" || !bytes.HasPrefix(w.line, []byte("SSH-")) {
		return ""
	}
	return string(w.line)
}

// takeFirstPackets hands them over, and keeps no more.
func (w *wire) takeFirstPackets() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	packets := w.packets
	w.packets, w.room = nil, 0
	return packets
}

func (w *wire) firstBytes() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.opening)
}
