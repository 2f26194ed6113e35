package watch

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestRequestsForThePageNeverHoldUpTheMetrics(t *testing.T) {
	w, err := newWatch(t, engine.Selection{All: true})
	if err != nil {
		t.Fatal(err)
	}
	w.results["free"] = report.Result{
		Target: "free", Status: report.Fail, LatestDoctor: &report.LatestDoctor{Time: time.Now()},
		Error: &report.Error{Code: report.ConnectTimeout},
	}
	listener, err := Listen("0")
	if err != nil {
		t.Fatal(err)
	}
	// The first page stalls while it is drawn, and more requests than there are connections come behind it.
	var stalled atomic.Bool
	release := make(chan struct{})
	defer close(release)
	defer w.Serve(listener, func(*report.Next) { stalled.Store(true); <-release })()
	client := &http.Client{Transport: &http.Transport{}, Timeout: 2 * time.Minute}
	var refused, scraped atomic.Int64
	get := func(path string, status int, count *atomic.Int64) {
		if reply, err := client.Get("http://" + listener.Addr().String() + path); err == nil {
			reply.Body.Close()
			if reply.StatusCode == status {
				count.Add(1)
			}
		}
	}
	const requests = maxConnections + 8
	for range requests {
		go get("/", http.StatusServiceUnavailable, &refused)
	}
	testenv.Eventually(t, "each request waits or is refused", func() bool {
		return stalled.Load() && refused.Load() == requests-maxPageRequests
	})
	go get("/metrics", http.StatusOK, &scraped)
	testenv.Eventually(t, "the metrics are answered", func() bool { return scraped.Load() == 1 })
}

func pageAfterAPass(t *testing.T, age time.Duration, address string) string {
	w, err := newWatch(t, engine.Selection{All: true})
	if err != nil {
		t.Fatal(err)
	}
	w.results["free"] = report.Result{
		Target: "free", Status: report.Pass, LatestDoctor: &report.LatestDoctor{Time: time.Now().Add(-age)},
		Checks: []report.Check{{ID: "privilege", Status: report.Pass}},
	}
	reply := httptest.NewRecorder()
	newPage(w, func(*report.Next) {}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, address, nil))
	return reply.Body.String()
}

func TestAnOverduePassIsNotShownAsReady(t *testing.T) {
	if !strings.Contains(pageAfterAPass(t, time.Minute, "/"), "<title>READY") {
		t.Error("a pass of the last round is not ready")
	}
	if !strings.Contains(pageAfterAPass(t, time.Hour, "/"), "<title>CHECKING") {
		t.Error("a pass from before an hour's sleep still stands")
	}
}

func TestAPollGetsTheChecksOfOnlyTheOpenTargets(t *testing.T) {
	for address, want := range map[string]bool{"/": true, "/?open=a,free": true, "/?open=": false, "/?open=free2": false} {
		if got := strings.Contains(pageAfterAPass(t, 0, address), "privilege"); got != want {
			t.Errorf("%s has the checks: %v", address, got)
		}
	}
}
