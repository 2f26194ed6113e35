//go:build unix

// Package modaltest is a stand-in for Modal's service, for the real SDK to talk
// to over gRPC on loopback. It really runs what it is asked to, under bubblewrap,
// and can be told to fail at any call.
//
// It is written from the SDK's source and Modal's documentation. It shows what
// we send and how we take a reply, not how Modal behaves.
package modaltest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
)

// Workspace is the name of the stand-in's one workspace. Its environments are
// "main", which is the default, and "dev".
const Workspace = "stand-in"

// A Server plays both Modal's API and its workers.
type Server struct {
	URL                  string
	TokenID, TokenSecret string

	t       testing.TB
	address string
	dir     string
	session string // stands for the token in later calls

	mu        sync.Mutex // guards all that follows
	habits    Habits
	standing  Account
	holdings  Holdings
	faults    map[string]*Fault
	calls     []Call
	apps      map[string]bool
	images    map[string]*image
	sandboxes []*Sandbox
}

// Habits are ways in which the service may differ, or break its word.
type Habits struct {
	Unbuilt        bool   // an image's first use has to wait for its build
	LeaksNetwork   bool   // a sandbox has a route, although it was to be blocked
	LeaksVariable  string // NAME=value, in every process's environment
	IgnoresTags    bool   // a list holds everyone's sandboxes
	ListsNoTags    bool   // a list leaves the tags out
	ListsNothing   bool   // a list lags behind what runs
	ListsForEver   bool   // each page of a list is full, and none is the last
	IgnoresStop    bool   // Terminate says yes, and does nothing
	EmptyResults   bool   // Wait answers for a running sandbox with an empty result
	Floods         bool   // standard output never ends
	SkipsExecution bool   // every process exits 0 without having run
	Queues         bool   // a sandbox with a GPU never gets a worker
	Card           Card
	OmitsFigures   bool       // replies lack their optional fields, as those of Modal's own mock do
	IgnoresKeys    bool       // a look-up of a Secret does not check its keys
	MissingKeyCode codes.Code // for a Secret that lacks a key; NotFound if it is not set
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{
		URL:     "http://" + listener.Addr().String(),
		TokenID: "ak-" + rand.Text()[:22], TokenSecret: "as-" + rand.Text()[:22],
		t: t, address: listener.Addr().String(), dir: t.TempDir(), session: newJWT(),
		faults: map[string]*Fault{}, apps: map[string]bool{}, images: map[string]*image{},
	}
	server := grpc.NewServer(
		grpc.UnaryInterceptor(s.interceptCall), grpc.StreamInterceptor(s.interceptStream), grpc.WaitForHandlers(true),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{
			MinTime: 10 * time.Second, PermitWithoutStream: true,
		}),
	)
	pb.RegisterModalClientServer(server, &api{Server: s})
	pb.RegisterTaskCommandRouterServer(server, &worker{Server: s})
	go server.Serve(listener)
	t.Cleanup(func() {
		server.Stop()
		for _, sandbox := range s.Sandboxes() {
			sandbox.End(pb.GenericResult_GENERIC_STATUS_TERMINATED)
			sandbox.jail.Wait()
			sandbox.processes.Wait()
		}
	})
	return s
}

// Environ is what points the SDK here, with a good token.
func (s *Server) Environ() []string {
	return []string{"MODAL_SERVER_URL=" + s.URL, "MODAL_TOKEN_ID=" + s.TokenID, "MODAL_TOKEN_SECRET=" + s.TokenSecret}
}

// Adopt replaces the service's habits.
func (s *Server) Adopt(habits Habits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.habits = habits
}

func (s *Server) habit() Habits {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.habits
}

// Sandboxes returns all that were ever created, oldest first.
func (s *Server) Sandboxes() []*Sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sandboxes)
}

// Running returns the sandboxes that would still be billed.
func (s *Server) Running() []*Sandbox {
	return slices.DeleteFunc(s.Sandboxes(), func(sandbox *Sandbox) bool { return sandbox.result() != nil })
}

// newJWT is unsigned; the SDK reads only its expiry.
func newJWT() string {
	claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Hour).Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + "." + rand.Text()
}
