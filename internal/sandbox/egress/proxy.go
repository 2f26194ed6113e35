// Package egress is the only way out of a local sandbox: an HTTP CONNECT proxy
// on a Unix socket that reaches the hosts that a run was granted, and no other.
package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
)

const (
	maxConnections = 256
	maxHeaderBytes = 16 << 10
	patience       = 10 * time.Second // for a request's head, and for a name to resolve
	dialTimeout    = 5 * time.Second  // for each address
)

// A Proxy serves one run.
type Proxy struct {
	rules   Rules
	refused func(*Refusal)
	resolve resolver

	stop    context.CancelFunc
	serving sync.WaitGroup
}

// Listen serves on a new Unix socket until Close. Any account that can reach
// the socket's folder may connect, since a sandbox runs as another one. Refused
// is called, from several goroutines, before the sandbox is told.
func Listen(socket string, rules Rules, refused func(*Refusal)) (*Proxy, error) {
	proxy := &Proxy{rules: rules, refused: refused, resolve: net.DefaultResolver.LookupNetIP}
	return proxy, proxy.listen(socket)
}

func (p *Proxy) listen(socket string) error {
	listener, err := listenUnix(socket)
	if err != nil {
		return err
	}
	if err := os.Chmod(socket, 0o666); err != nil {
		listener.Close()
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = func() {
		stop()
		listener.Close()
	}
	slots := make(chan struct{}, maxConnections)
	p.serving.Go(func() {
		for ctx.Err() == nil {
			client, err := listener.AcceptUnix()
			if err != nil {
				select { // we may be out of descriptors for now
				case <-ctx.Done():
				case <-time.After(50 * time.Millisecond):
				}
				continue
			}
			select {
			case slots <- struct{}{}:
				p.serving.Go(func() {
					p.serve(ctx, client)
					<-slots
				})
			default:
				p.turnAway(client)
			}
		}
	})
	return nil
}

// listenUnix gets round the limit of about 100 bytes on a socket's path.
func listenUnix(socket string) (*net.UnixListener, error) {
	if runtime.GOOS == "linux" && len(socket) > 100 {
		dir, err := os.Open(filepath.Dir(socket))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		socket = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket))
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err == nil {
		listener.SetUnlinkOnClose(false) // that descriptor's number will mean something else by then
	}
	return listener, err
}

// Close cuts every tunnel, and returns when no more refusals can be reported.
func (p *Proxy) Close() {
	p.stop()
	p.serving.Wait()
}

// turnAway answers a client for which there is no room.
func (p *Proxy) turnAway(client *net.UnixConn) {
	defer client.Close()
	refusal := &Refusal{"a connection", fmt.Sprintf("is over the limit of %d at once", maxConnections)}
	p.refused(refusal)
	// To close with its request unread would reset the connection, and lose the reply.
	client.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	client.Read(make([]byte, maxHeaderBytes))
	reply(client, http.StatusServiceUnavailable, refusal)
}

func (p *Proxy) serve(ctx context.Context, client *net.UnixConn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	head := &io.LimitedReader{R: client, N: maxHeaderBytes}
	buffered := bufio.NewReader(head)
	client.SetDeadline(time.Now().Add(patience))
	if _, err := buffered.Peek(1); err != nil {
		return // nothing was asked
	}
	host, server, err := p.connect(ctx, buffered)
	client.SetDeadline(time.Time{})
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		p.refused(refusal)
		reply(client, http.StatusForbidden, err)
		return
	} else if err != nil {
		reply(client, http.StatusBadGateway, err)
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	head.N = math.MaxInt64
	var sending sync.WaitGroup
	sending.Go(func() {
		hello, refusal := p.rules.checkHello(host, buffered)
		if refusal != nil {
			p.refused(refusal)
			server.Close()
			return
		}
		server.Write(hello)
		io.Copy(server, buffered)
		server.CloseWrite()
	})
	io.Copy(client, server)
	client.CloseWrite()
	sending.Wait()
}

func (p *Proxy) connect(ctx context.Context, from *bufio.Reader) (host allowlist.Host, _ *net.TCPConn, _ error) {
	request, err := http.ReadRequest(from)
	if err != nil {
		return host, nil, &Refusal{"a request", "was not readable as HTTP"}
	}
	if request.Method != http.MethodConnect {
		const why = "was asked for in plain HTTP; only CONNECT, as for https://, is served"
		return host, nil, &Refusal{quoteShort(request.URL.Host), why}
	}
	resolving, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	routes, err := p.rules.route(resolving, request.RequestURI, p.resolve)
	host, _ = allowlist.ParseHost(request.RequestURI) // There is no route if this fails.
	for _, route := range routes {
		var server *net.TCPConn
		if server, err = (&net.Dialer{Timeout: dialTimeout}).DialTCP(ctx, "tcp", netip.AddrPort{}, route); err == nil {
			return host, server, nil
		}
	}
	return host, nil, err
}

func reply(client io.Writer, status int, cause error) {
	body := "spark-remote: " + cause.Error() + "\n"
	fmt.Fprintf(client,
		"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		status, http.StatusText(status), len(body), body)
}
