package watch

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/report"
)

// maxPageRequests leaves connections for the metrics, however slow the page or its readers are.
const maxPageRequests = maxConnections / 2

// A page answers the requests for "/". With "?open=A,B" it leaves out what opening any other ready target would show.
type page struct {
	watch    *Watch
	adapt    func(*report.Next)
	requests *semaphore.Weighted
	drawing  sync.Mutex // One page is drawn at a time, which bounds the memory.
}

func newPage(w *Watch, adapt func(*report.Next)) *page {
	return &page{watch: w, adapt: adapt, requests: semaphore.NewWeighted(maxPageRequests)}
}

func (p *page) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	if !p.requests.TryAcquire(1) {
		reply.Header().Set("Retry-After", "5")
		http.Error(reply, "too many requests for the page are under way; try again", http.StatusServiceUnavailable)
		return
	}
	defer p.requests.Release(1)
	reply.Header().Set("Content-Type", "text/html; charset=utf-8")
	reply.Write(p.draw(request))
}

func (p *page) draw(request *http.Request) []byte {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	if request.Context().Err() != nil {
		return nil // The reader has left.
	}
	w, query := p.watch, request.URL.Query()
	isBrief, open := query.Has("open"), strings.Split(query.Get("open"), ",")
	return render.HTML(render.View{
		Report: w.currentReport(), Time: time.Now(),
		History: func(target string) []report.Transition {
			changes, _ := history.Changes(w.home, target) // The page stands without a history that can't be read.
			return changes
		},
		Live: &render.Live{
			Poll:   min(w.every/2, 5*time.Second),
			Reload: min(max(w.every, 5*time.Second), time.Minute),
			Omits:  func(target string) bool { return isBrief && !slices.Contains(open, target) },
			Adapt:  p.adapt,
		},
	})
}

// currentReport withdraws each pass that a round should have replaced by now, as after this machine has slept.
// It gives a target that is being checked its address and tags, so that the page's filters find it.
func (w *Watch) currentReport() report.Report {
	r := w.Report()
	oldest := time.Now().Add(-2*w.every - w.timeout)
	config := inventory.New(inventory.Options{Home: w.home}).Snapshot()
	defer config.Close()
	for i := range r.Results {
		result := &r.Results[i]
		if result.Error == nil && result.LatestDoctor.Time.Before(oldest) {
			*result = pending(result.Target)
		}
		if result.LatestDoctor != nil {
			continue
		}
		if resolved, err := config.Resolve(result.Target); err == nil {
			described := inventory.Describe(resolved.Target, resolved.Jumps)
			result.Backend, result.Identity, result.Tags = described.Backend, described.Identity, described.Tags
		}
	}
	return r
}
