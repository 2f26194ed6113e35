package watch

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// newWatch watches a home with one free target and two paid ones. It has no lane, so it can't connect.
func newWatch(t *testing.T, selection engine.Selection) (*Watch, error) {
	home := state.Home{Dir: t.TempDir()}
	os.Mkdir(home.Path("targets"), 0o700)
	for name, keys := range map[string]string{
		"free":    "host = '127.0.0.1'\nuser = 'u'\ntags = ['ci']",
		"bounded": "backend = 'modal'\ntags = ['ci', 'paid']",
		"metered": "host = '127.0.0.1'\nuser = 'u'\ntags = ['paid']\n[manifest]\ncost = 'metered-cloud'",
	} {
		if err := os.WriteFile(home.Path("targets", name+".toml"), []byte("version = 1\n"+keys), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return New(engine.New(engine.Options{Home: home}), selection, time.Minute)
}

func TestAPaidTargetIsWatchedOnlyByName(t *testing.T) {
	for _, test := range []struct {
		selection engine.Selection
		want      []string
	}{
		{engine.Selection{All: true}, []string{"free"}},
		{engine.Selection{Tags: []string{"ci"}}, []string{"free"}},
		{engine.Selection{Names: []string{"*"}}, []string{"free"}},
		{engine.Selection{Names: []string{"bounded", "free"}}, []string{"bounded", "free"}},
	} {
		w, err := newWatch(t, test.selection)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(w.Roster.Names, test.want) {
			t.Errorf("%+v watches %v, want %v", test.selection, w.Roster.Names, test.want)
		}
	}
	if _, err := newWatch(t, engine.Selection{Tags: []string{"paid"}}); !fault.Is(err, report.Usage) {
		t.Errorf("a tag of only paid targets gives %v", err)
	}
}

func TestAForeignHostHeaderGetsNoResults(t *testing.T) {
	w, err := newWatch(t, engine.Selection{All: true})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := Listen("0")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Serve(listener, func(*report.Next) {})()
	// Every request goes to the listener. Only its header differs.
	client := &http.Client{Transport: &http.Transport{}}
	for host, want := range map[string]int{
		"localhost:9100": 200, "127.0.0.1": 200, "[::1]:9100": 200,
		"other.test": 403, "localhost.other.test": 403, "127.0.0.1.other.test:9100": 403, "192.0.2.1": 403,
	} {
		for _, path := range []string{"/", "/metrics"} {
			request, _ := http.NewRequest(http.MethodGet, "http://"+listener.Addr().String()+path, nil)
			request.Host = host
			reply, err := client.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(reply.Body)
			reply.Body.Close()
			if reply.StatusCode != want || (want == 403 && strings.Contains(string(body), "free")) {
				t.Errorf("%s%s gives HTTP %d, want %d: %.80q", host, path, reply.StatusCode, want, body)
			}
		}
	}
}
