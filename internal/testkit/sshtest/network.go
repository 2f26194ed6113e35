package sshtest

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

func listen(t testing.TB) (net.Listener, int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// FreePort returns a loopback port on which nothing listens.
func FreePort(t testing.TB) int {
	listener, port := listen(t)
	listener.Close()
	return port
}

// Listen serves a loopback port. Connections stay open until handle closes them
// or the test ends.
func Listen(t testing.TB, handle func(net.Conn)) (port int) {
	listener, port := listen(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			go handle(conn)
		}
	}()
	return port
}

// Delay returns a port that relays to another with the given round-trip time.
func Delay(t testing.TB, port int, roundTrip time.Duration) int {
	return Listen(t, func(client net.Conn) { Relay(client, port, roundTrip) })
}

// Relay joins a connection to a loopback port, until either side ends.
func Relay(client net.Conn, port int, roundTrip time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { copyLate(server, client, roundTrip/2) })
	both.Go(func() { copyLate(client, server, roundTrip/2) })
	both.Wait()
}

// Distant returns a server's end of a connection, whose answers arrive a round trip late.
// It is cheaper than Relay, which needs two more sockets.
func Distant(conn net.Conn, roundTrip time.Duration) net.Conn {
	answers, late := net.Pipe()
	go copyLate(conn, late, roundTrip)
	return distant{answers, conn}
}

type distant struct {
	net.Conn
	requests io.Reader
}

func (d distant) Read(buffer []byte) (int, error) { return d.requests.Read(buffer) }

func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{time.Now().Add(delay), append([]byte{}, buffer[:n]...)}
		}
	}()
	for next := range packets {
		time.Sleep(time.Until(next.due))
		to.Write(next.data)
	}
	to.Close()
}
