//go:build unix

// Package e2btest is a stand-in for E2B's API and for envd, on loopback. It really runs what it
// is asked to, under bubblewrap, as a plain account with sudo. Its defaults are open, as E2B's are.
//
// It is written from E2B's source, and E2B's own SDK is run against it. It is not the service.
package e2btest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/jail"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A Server plays the API at one address, and envd at another.
type Server struct {
	URL, SandboxURL, Key string

	t   testing.TB
	dir string

	mu        sync.Mutex // guards the rest
	habits    Habits
	faults    map[string]testenv.HTTPFault
	sandboxes []*Sandbox
}

// Habits are ways in which the service may differ, or break its word.
type Habits struct {
	Alters        func(*Info) // changes each new sandbox
	IgnoresFilter bool        // a list holds everyone's sandboxes
	IgnoresKey    bool        // a repeated create makes a second sandbox
	IgnoresKill   bool        // a kill says yes, and does nothing
}

// Info is a sandbox as the API describes it.
type Info struct {
	SandboxID           string            `json:"sandboxID"`
	TemplateID          string            `json:"templateID"`
	State               string            `json:"state"`
	EnvdVersion         string            `json:"envdVersion"`
	EnvdAccessToken     string            `json:"envdAccessToken,omitempty"`
	Metadata            map[string]string `json:"metadata,omitempty"`
	StartedAt           time.Time         `json:"startedAt"`
	EndAt               time.Time         `json:"endAt"`
	CPUCount            int               `json:"cpuCount"`
	MemoryMB            int               `json:"memoryMB"`
	AllowInternetAccess *bool             `json:"allowInternetAccess"`
	Network             Network           `json:"network"`
}

// Network is a sandbox's rules for traffic.
type Network struct {
	AllowPublicTraffic *bool    `json:"allowPublicTraffic,omitempty"`
	AllowOut           []string `json:"allowOut,omitempty"`
}

// A Sandbox is one that was created.
type Sandbox struct {
	Info
	idempotencyKey string
	jail           *jail.Jail
	inputs         sync.Map // pid → io.WriteCloser
	started        atomic.Int32
}

// Processes says how many were started in it.
func (b *Sandbox) Processes() int { return int(b.started.Load()) }

func (b *Sandbox) isRunning() bool {
	select {
	case <-b.jail.Ended:
		return false
	default:
		return true
	}
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	jail.NeedPlainAccount(t)
	key := "e2b_" + fmt.Sprintf("%.20x", rand.Text())
	s := &Server{Key: key, t: t, dir: t.TempDir(), faults: map[string]testenv.HTTPFault{}}
	api := s.listen(s.checkKey, map[string]http.HandlerFunc{
		"POST /v2/sandboxes": s.create, "POST /sandboxes": s.create, "GET /v2/sandboxes": s.list,
		"GET /sandboxes/{id}": s.describe, "DELETE /sandboxes/{id}": s.kill,
	})
	envd := s.listen(s.checkToken, map[string]http.HandlerFunc{
		"POST /process.Process/Start":      s.start,
		"POST /process.Process/SendInput":  s.input,
		"POST /process.Process/CloseStdin": s.input,
	})
	s.URL, s.SandboxURL = api.URL, envd.URL
	t.Cleanup(func() {
		for _, sandbox := range s.Sandboxes() {
			sandbox.jail.Kill()
			sandbox.jail.Wait()
		}
		api.Close()
		envd.Close()
	})
	return s
}

func (s *Server) listen(
	admit func(http.ResponseWriter, *http.Request) bool, routes map[string]http.HandlerFunc,
) *httptest.Server {
	mux := http.NewServeMux()
	for route, serve := range routes {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			fault := s.faults[route]
			s.mu.Unlock()
			switch {
			case !admit(w, r):
			case fault != nil:
				fault(w, r, serve)
			default:
				serve(w, r)
			}
		})
	}
	return httptest.NewServer(mux)
}

// Environ points a client here, with a good key.
func (s *Server) Environ() []string {
	return []string{
		"E2B_API_URL=" + s.URL, "E2B_SANDBOX_URL=" + s.SandboxURL, "E2B_DOMAIN=e2b.invalid", "E2B_API_KEY=" + s.Key,
	}
}

// Inject makes a route, such as "POST /v2/sandboxes", fail. A nil fault mends it.
func (s *Server) Inject(route string, fault testenv.HTTPFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[route] = fault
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
	return slices.DeleteFunc(s.Sandboxes(), func(b *Sandbox) bool { return !b.isRunning() })
}

func (s *Server) find(id string) *Sandbox {
	for _, sandbox := range s.Running() {
		if sandbox.SandboxID == id {
			return sandbox
		}
	}
	return nil
}

func answer[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	answer(w, status, json.RawMessage(fmt.Sprintf(`{"code": %d, "message": %q}`, status, message)))
}

func (s *Server) checkKey(w http.ResponseWriter, r *http.Request) bool {
	isGood := r.Header.Get("X-API-Key") == s.Key
	if !isGood {
		refuse(w, http.StatusUnauthorized, "Invalid API key "+r.Header.Get("X-API-Key"))
	}
	return isGood
}

func (s *Server) checkToken(w http.ResponseWriter, r *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if strings.Contains(fmt.Sprint(r.Header)+string(body), s.Key) {
		s.t.Error("the API key was sent to a sandbox's address")
	}
	switch sandbox := s.find(r.Header.Get("E2b-Sandbox-Id")); {
	case sandbox == nil || r.Header.Get("E2b-Sandbox-Port") != "49983":
		refuse(w, http.StatusBadGateway, "The sandbox was not found")
	case sandbox.EnvdAccessToken != r.Header.Get("X-Access-Token"):
		refuse(w, http.StatusUnauthorized, "unauthorized access")
	default:
		return true
	}
	return false
}

func (s *Server) create(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		TemplateID    string
		Timeout       int
		Secure        bool
		Metadata      map[string]string
		AllowInternet *bool `json:"allow_internet_access"`
		Network       Network
	}
	if json.NewDecoder(r.Body).Decode(&asked) != nil || asked.Timeout <= 0 || asked.Timeout > 3600 {
		refuse(w, http.StatusBadRequest, "Timeout must be above 0, and at most 1 hour")
		return
	}
	if asked.TemplateID != "base" {
		refuse(w, http.StatusNotFound, "template not found")
		return
	}
	key := r.Header.Get("Idempotency-Key")
	for _, earlier := range s.Sandboxes() {
		if key != "" && !s.habit().IgnoresKey && earlier.idempotencyKey == key {
			answer(w, http.StatusCreated, earlier.Info)
			return
		}
	}
	now, lifetime := time.Now().UTC(), time.Duration(asked.Timeout)*time.Second
	b := &Sandbox{idempotencyKey: key, Info: Info{
		SandboxID: strings.ToLower(rand.Text()[:20]), TemplateID: asked.TemplateID,
		State: "running", EnvdVersion: "0.6.13",
		Metadata: asked.Metadata, StartedAt: now, EndAt: now.Add(lifetime), CPUCount: 2, MemoryMB: 512,
		AllowInternetAccess: cmp.Or(asked.AllowInternet, new(true)), Network: asked.Network,
	}}
	if asked.Secure || strings.HasPrefix(r.URL.Path, "/v2/") {
		b.EnvdAccessToken = rand.Text()
	}
	if alter := s.habit().Alters; alter != nil {
		alter(&b.Info)
	}
	var err error
	b.jail, err = jail.Start(jail.Options{
		Root: filepath.Join(s.dir, rand.Text()), HostTools: true, HasRoute: true, PlainAccount: true,
		First: []string{"sleep", strconv.Itoa(asked.Timeout)},
		Environ: []string{
			"PATH=" + jail.ProgramsFolder + ":/usr/bin:/bin",
			"HOME=/home/user", "USER=user", "LOGNAME=user", "E2B_SANDBOX=true",
		},
	})
	if err != nil {
		s.t.Errorf("the stand-in could not start a sandbox: %v", err)
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	s.mu.Lock()
	s.sandboxes = append(s.sandboxes, b)
	s.mu.Unlock()
	answer(w, http.StatusCreated, b.Info)
}

// list gives short pages, so that tests meet paging.
func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	wanted, _ := url.ParseQuery(r.FormValue("metadata"))
	matching := []Info{}
	for _, sandbox := range s.Running() {
		fits := true
		for name := range wanted {
			fits = fits && sandbox.Metadata[name] == wanted.Get(name)
		}
		if fits || s.habit().IgnoresFilter {
			matching = append(matching, sandbox.Info)
		}
	}
	skipped, _ := strconv.Atoi(r.FormValue("nextToken"))
	matching = matching[min(skipped, len(matching)):]
	if len(matching) > 2 {
		matching = matching[:2]
		w.Header().Set("X-Next-Token", strconv.Itoa(skipped+2))
	}
	answer(w, http.StatusOK, matching)
}

func (s *Server) describe(w http.ResponseWriter, r *http.Request) {
	if sandbox := s.find(r.PathValue("id")); sandbox != nil {
		answer(w, http.StatusOK, sandbox.Info)
	} else {
		refuse(w, http.StatusNotFound, "sandbox not found")
	}
}

func (s *Server) kill(w http.ResponseWriter, r *http.Request) {
	sandbox := s.find(r.PathValue("id"))
	if sandbox == nil {
		refuse(w, http.StatusNotFound, "sandbox not found")
		return
	}
	if !s.habit().IgnoresKill {
		sandbox.jail.Kill()
		sandbox.jail.Wait()
	}
	w.WriteHeader(http.StatusNoContent)
}
