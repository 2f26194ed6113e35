//go:build !linux

package sshlane

import "net"

func promptAcks(conn *net.TCPConn) net.Conn { return conn }
