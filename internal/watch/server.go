package watch

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/report"
)

const maxConnections = 32

// Listen opens HOST:PORT. A port with no host means loopback.
func Listen(address string) (net.Listener, error) {
	if _, err := strconv.ParseUint(strings.TrimPrefix(address, ":"), 10, 16); err == nil {
		address = "127.0.0.1:" + strings.TrimPrefix(address, ":")
	}
	if host, _, err := net.SplitHostPort(address); err != nil || host == "" {
		return nil, fault.New(report.Usage, fault.Ours("watch --help"),
			"--listen is %q, but must be PORT or HOST:PORT", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.New(report.Usage, fault.OnClient("ss -ltnp"), "--listen can't be used: %v", err)
	}
	return listener, nil
}

// IsLoopback reports whether only this machine can reach a listener.
func IsLoopback(listener net.Listener) bool { return listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// Serve answers requests from the latest results until stop is called. No request starts a doctor.
// adapt is applied to each next command on the page.
func (w *Watch) Serve(listener net.Listener, adapt func(*report.Next)) (stop func()) {
	server := &http.Server{
		Handler:     &site{watch: w, onLoopback: IsLoopback(listener), page: newPage(w, adapt)},
		ReadTimeout: 5 * time.Second, WriteTimeout: 30 * time.Second, MaxHeaderBytes: 32 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	// An idle connection would hold one of the few places.
	server.SetKeepAlivesEnabled(false)
	go server.Serve(netutil.LimitListener(listener, maxConnections))
	return func() { server.Close() }
}

type site struct {
	watch          *Watch
	onLoopback     bool
	page           *page
	drawingMetrics sync.Mutex // One answer is drawn at a time, which bounds the memory.
}

func (s *site) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	header := reply.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	switch {
	// A web page can point a name of its own at loopback, and then read what answers there.
	case s.onLoopback && !namesLoopback(request.Host):
		http.Error(reply, "ask for localhost or a loopback address", http.StatusForbidden)
	case request.Method != http.MethodGet:
		header.Set("Allow", http.MethodGet)
		http.Error(reply, "only GET is answered", http.StatusMethodNotAllowed)
	case request.URL.Path == "/":
		s.page.ServeHTTP(reply, request)
	case request.URL.Path == "/metrics":
		header.Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		reply.Write(s.metrics())
	default:
		http.NotFound(reply, request)
	}
}

// metrics leaves out a target whose first round has not ended, so that a restart is not an outage.
func (s *site) metrics() []byte {
	s.drawingMetrics.Lock()
	defer s.drawingMetrics.Unlock()
	view := render.View{Report: s.watch.Report(), Time: time.Now()}
	view.Results = slices.DeleteFunc(view.Results, func(result report.Result) bool {
		return result.LatestDoctor == nil
	})
	return render.Prometheus(view)
}

func namesLoopback(hostHeader string) bool {
	host := (&url.URL{Host: hostHeader}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
