package demo

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spark-remote/spark-remote/internal/core/declared"
)

// A shop is a web service on loopback. It is healthy only while it can write to its folder of orders.
type shop struct {
	listener net.Listener
	orders   string
}

// startShop returns a shop whose folder is missing.
func startShop() (*shop, error) {
	// The probe may run as another account, which can't reach this user's own temp folder.
	dir, err := os.MkdirTemp("/tmp", "shop-")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		os.Remove(dir)
		return nil, err
	}
	s := &shop{listener, filepath.Join(dir, "orders")}
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		order, err := os.CreateTemp(s.orders, "")
		if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		order.Close()
	}))
	return s, nil
}

// repair makes the missing folder.
func (s *shop) repair() error {
	return errors.Join(os.Mkdir(s.orders, 0o700), giveToProbe(s.orders), os.Chmod(filepath.Dir(s.orders), 0o711))
}

func (s *shop) close() {
	s.listener.Close()
	os.RemoveAll(filepath.Dir(s.orders))
}

// check is the declared check of the shop's health.
func (s *shop) check() string {
	health := "http://" + s.listener.Addr().String() + "/healthz"
	return declared.Draft{}.WithText("name", "shop").WithText("http", health).String()
}
