package sshlane

import (
	"net"
	"syscall"
)

// promptAcks acknowledges each read at once. Until a session starts, OpenSSH
// holds small packets for an ACK that Linux would delay by 40 ms.
func promptAcks(conn *net.TCPConn) net.Conn {
	raw, err := conn.SyscallConn()
	if err != nil {
		return conn
	}
	return ackingConn{conn, raw}
}

type ackingConn struct {
	net.Conn
	raw syscall.RawConn
}

func (c ackingConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.raw.Control(func(fd uintptr) { syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	return n, err
}
