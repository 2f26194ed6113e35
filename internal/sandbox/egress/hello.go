package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
)

// The kinds of TLS record with which a server may let a client begin.
const alertRecord, handshakeRecord = 21, 22

// checkHello refuses a TLS handshake that names a site which was not granted, since one address may serve many.
// It returns what it has read. Other protocols pass, and so does anything to a host that was granted by its address.
func (r Rules) checkHello(host allowlist.Host, from *bufio.Reader) (read []byte, refusal *Refusal) {
	first, err := from.Peek(1)
	if _, isAddress := host.Address(); isAddress || err != nil {
		return nil, nil
	}
	if first[0] != handshakeRecord && first[0] != alertRecord {
		return nil, nil
	}
	var kept bytes.Buffer
	hello := readHello(io.TeeReader(from, &kept))
	if hello == nil {
		return nil, &Refusal{host.String(), "was sent a TLS handshake that is not readable"}
	}
	if hello.ServerName == "" {
		return kept.Bytes(), nil
	}
	named, err := allowlist.ParseHost(fmt.Sprintf("%s:%d", hello.ServerName, host.Port()))
	if err != nil || !r.Granted.Covers(named) {
		why := "was not granted to this run, but a TLS handshake with " + host.String() + " named it"
		return nil, &Refusal{quoteShort(hello.ServerName), why}
	}
	return kept.Bytes(), nil
}

// readHello has crypto/tls parse a ClientHello, and stops it there. It returns nil if there is none.
func readHello(from io.Reader) (hello *tls.ClientHelloInfo) {
	keep := func(sent *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = sent
		return nil, errors.ErrUnsupported
	}
	tls.Server(muteConn{from: from}, &tls.Config{GetConfigForClient: keep}).Handshake()
	return hello
}

// A muteConn reads, and drops what is written. A handshake uses no other method.
type muteConn struct {
	net.Conn
	from io.Reader
}

func (c muteConn) Read(p []byte) (int, error)  { return c.from.Read(p) }
func (c muteConn) Write(p []byte) (int, error) { return len(p), nil }
