package demo

import (
	"net"
	"net/http"
	"sync/atomic"

	"github.com/spark-remote/spark-remote/internal/core/declared"
)

// A shop is a web service on loopback whose health the story controls.
type shop struct {
	listener net.Listener
	healthy  atomic.Bool
}

func startShop() (*shop, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &shop{listener: listener}
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !s.healthy.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	return s, nil
}

// check is the declared check of the shop's health.
func (s *shop) check() string {
	health := "http://" + s.listener.Addr().String() + "/healthz"
	return declared.Draft{}.WithText("name", "shop").WithText("http", health).String()
}
