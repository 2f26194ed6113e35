package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func list(t *testing.T, texts ...string) allowlist.List {
	t.Helper()
	hosts := make(allowlist.List, len(texts))
	for i, text := range texts {
		if err := hosts[i].UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return hosts
}

func answering(addresses ...string) resolver {
	return func(context.Context, string, string) (found []netip.Addr, _ error) {
		for _, address := range addresses {
			found = append(found, netip.MustParseAddr(address))
		}
		return found, nil
	}
}

// This only computes routes, and dials nothing.
func TestAGrantedNameReachesOnlyPublicOrListedAddresses(t *testing.T) {
	rules := Rules{Granted: list(t, "a.test"), Named: list(t, "a.test", "10.0.0.7", "10.0.0.8:8443", "169.254.169.254")}
	for answer, allowed := range map[string]bool{
		"93.184.215.14": true, "10.0.0.7": true, "::ffff:10.0.0.7": true,
		"10.0.0.8": false, "127.0.0.1": false, "::1": false, "0.0.0.0": false, "169.254.169.254": false, "64:ff9b::a9fe:a9fe": false,
		"fe80::1": false, "93.184.215.14 192.168.1.1": false,
	} {
		routes, err := rules.route(t.Context(), "a.test:443", answering(strings.Fields(answer)...))
		if _, refused := errors.AsType[*Refusal](err); refused == allowed || (len(routes) > 0) != allowed {
			t.Errorf("%s: got %v, %v", answer, routes, err)
		}
	}
	for _, host := range list(t, "localhost", "x.localhost", "[::ffff:7f00:1]", "169.254.169.254") {
		if rules.CheckHost(host) == nil {
			t.Errorf("%s is let through", host)
		}
	}
}

// echo serves on loopback, and counts its connections.
func echo(t *testing.T) (port int, connections *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	connections = new(atomic.Int64)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			connections.Add(1)
			go func() {
				io.Copy(conn, conn)
				conn.Close()
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, connections
}

type bench struct {
	*Proxy
	socket   string
	lookups  atomic.Int64
	refusals chan *Refusal
}

func start(t *testing.T, rules Rules) *bench {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	short, err := os.MkdirTemp("", "egress")
	t.Cleanup(func() { os.RemoveAll(short) })
	b := &bench{socket: filepath.Join(short, "l", "socket"), refusals: make(chan *Refusal, 10)}
	b.Proxy = &Proxy{rules: rules, refused: func(r *Refusal) { b.refusals <- r }, resolve: func(ctx context.Context, network, name string) ([]netip.Addr, error) {
		b.lookups.Add(1)
		return answering("127.0.0.1")(ctx, network, name)
	}}
	if err := errors.Join(err, os.Mkdir(dir, 0o700), os.Symlink(dir, filepath.Dir(b.socket)), b.listen(filepath.Join(dir, "socket"))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func (b *bench) ask(t *testing.T, request string) (status int, conn *net.UnixConn, rest io.Reader) {
	t.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: b.socket})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	io.WriteString(conn, request)
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect})
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, conn, reader
}

func connect(host string, port int) string {
	return fmt.Sprintf("CONNECT %s:%d HTTP/1.1\r\nHost: granted.test\r\n\r\n", host, port)
}

func TestTunnelResolvesOnceAndCarriesEverything(t *testing.T) {
	port, _ := echo(t)
	proxy := start(t, Rules{Granted: list(t, fmt.Sprint("granted.test:", port)), Named: list(t, fmt.Sprint("127.0.0.1:", port))})
	status, conn, rest := proxy.ask(t, connect("granted.test", port)+"early")
	body := strings.Repeat("x", 1<<20)
	go func() {
		io.WriteString(conn, body)
		conn.CloseWrite()
	}()
	if got, _ := io.ReadAll(rest); status != 200 || string(got) != "early"+body || proxy.lookups.Load() != 1 {
		t.Errorf("status %d, %d bytes, %d look-ups", status, len(got), proxy.lookups.Load())
	}

	_, _, rest = proxy.ask(t, connect("granted.test", port))
	proxy.Close()
	if _, err := rest.Read(make([]byte, 1)); err == nil {
		t.Error("a tunnel outlived the proxy")
	}
}

func TestEachRefusalIsReportedAndReachesNothing(t *testing.T) {
	port, connections := echo(t)
	other, otherConnections := echo(t)
	proxy := start(t, Rules{Granted: list(t, fmt.Sprint("granted.test:", port), fmt.Sprint("*.wild.test:", port))})
	for request, why := range map[string]string{
		connect("granted.test", port):   "loopback address",
		connect("granted.test", other):  "not granted",
		connect("other.test", port):     "not granted",
		connect("127.0.0.1", port):      "not granted",
		connect("*.wild.test", port):    "not a host",
		connect("127.1", port):          "not a host",
		connect("x@granted.test", port): "not a host",
		fmt.Sprintf("GET http://granted.test:%d/ HTTP/1.1\r\nHost: x\r\n\r\n", port): "plain HTTP",
		"\x16\x03\x01 hello\r\n\r\n": "not readable",
		"CONNECT granted.test:1 HTTP/1.1\r\nX: " + strings.Repeat("x", maxHeaderBytes): "not readable",
	} {
		if status, _, _ := proxy.ask(t, request); status != 403 {
			t.Fatalf("%.60q: status %d", request, status)
		}
		if refusal := <-proxy.refusals; !strings.Contains(refusal.Why, why) {
			t.Errorf("%.60q: %v", request, refusal)
		}
	}
	if reached := connections.Load() + otherConnections.Load(); reached != 0 || proxy.lookups.Load() != 1 {
		t.Errorf("%d connections; %d look-ups, where only the granted name may have one", reached, proxy.lookups.Load())
	}
}

func TestAConnectionOverTheLimitIsAnswered(t *testing.T) {
	port, _ := echo(t)
	proxy := start(t, Rules{Granted: list(t, fmt.Sprint("granted.test:", port)), Named: list(t, fmt.Sprint("127.0.0.1:", port))})
	for i := range maxConnections {
		if status, _, _ := proxy.ask(t, connect("granted.test", port)); status != http.StatusOK {
			t.Fatalf("tunnel %d got %d", i+1, status)
		}
	}
	if status, _, _ := proxy.ask(t, connect("granted.test", port)); status != http.StatusServiceUnavailable || len(proxy.refusals) != 1 {
		t.Errorf("got %d, with %d refusals reported", status, len(proxy.refusals))
	}
}

func TestATunnelCarriesNoHandshakeForAnotherSite(t *testing.T) {
	var hellos atomic.Int64
	site := httptest.NewUnstartedServer(http.NotFoundHandler())
	site.Config.ErrorLog = log.New(io.Discard, "", 0)
	site.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		hellos.Add(1)
		return nil, nil
	}}
	site.StartTLS()
	defer site.Close()
	port := site.Listener.Addr().(*net.TCPAddr).Port
	address := fmt.Sprint("127.0.0.1:", port)
	proxy := start(t, Rules{Granted: list(t, fmt.Sprint("granted.test:", port), address), Named: list(t, address)})
	for _, c := range []struct {
		host, name string
		passes     bool
	}{
		{"granted.test", "granted.test", true}, {"granted.test", "Granted.TEST", true}, {"granted.test", "", true},
		{"127.0.0.1", "other.test", true}, {"granted.test", "other.test", false},
	} {
		_, conn, _ := proxy.ask(t, connect(c.host, port))
		err := tls.Client(conn, &tls.Config{ServerName: c.name, InsecureSkipVerify: true}).Handshake()
		conn.Close()
		if arrived := hellos.Swap(0) == 1; (err == nil) != c.passes || arrived != c.passes || (len(proxy.refusals) == 0) != c.passes {
			t.Errorf("%+v: %v, with %d refusals; the hello arrived: %t", c, err, len(proxy.refusals), arrived)
		}
	}
}
