package approval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

const (
	version  = 1
	idDigits = 16
	// MaxAge is how long a request waits, and the most that an approval may last.
	MaxAge = 24 * time.Hour
	// usedMarkAge is how long we remember that a request was used. No approval of it lasts longer.
	usedMarkAge = 3 * MaxAge
	maxWaiting  = 200
)

// A Request is an Action that waits for an approver, or has one's signature.
type Request struct {
	Version   int       `json:"version"`
	ID        string    `json:"id"`
	Created   time.Time `json:"created"`
	Action    Action    `json:"action"`
	Expires   time.Time `json:"expires,omitzero"`
	Signature string    `json:"signature,omitempty"`
}

// A Store holds one home's requests.
type Store struct {
	Home      state.Home
	Approvers []Approver
	Lifetime  time.Duration // of an approval
	Now       func() time.Time
}

func (s Store) path(id, ending string) string { return s.Home.Path("state", "approvals", id+ending) }

// statement is the message that an approver signs.
func (s Store) statement(id string, action Action, expires time.Time) ([]byte, error) {
	owner, err := s.Home.Owner()
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Version int    `json:"version"`
		Home    string `json:"home"`
		Request string `json:"request"`
		Expires int64  `json:"expires"`
		Action  Action `json:"action"`
	}{version, owner, id, expires.Unix(), action})
}

// Read returns a request that can still be signed.
func (s Store) Read(id string) (Request, error) {
	request, err := s.read(id)
	finished := err == nil && (s.used(id) || s.Now().Sub(request.Created) > MaxAge)
	if finished || errors.Is(err, fs.ErrNotExist) {
		return Request{}, fault.New(report.Usage, fault.Ours("audit"),
			"no request with that id is waiting: it is mistyped, was used, or is over a day old; "+
				"the refused command leaves a new one when it is run again")
	}
	return request, err
}

func (s Store) read(id string) (Request, error) {
	if len(id) != idDigits || strings.Trim(id, "0123456789abcdef") != "" {
		return Request{}, fs.ErrNotExist
	}
	var request Request
	err := state.ReadRecord(s.path(id, ".json"), version, &request)
	request.ID = id
	return request, err
}

func (s Store) used(id string) bool {
	_, err := os.Lstat(s.path(id, ".used"))
	return !errors.Is(err, fs.ErrNotExist)
}

// Sign approves the request as the caller read it, and returns when the approval expires.
func (s Store) Sign(request Request, signer ssh.Signer) (expires time.Time, err error) {
	request.Expires = s.Now().Add(s.Lifetime).UTC().Truncate(time.Second)
	message, err := s.statement(request.ID, request.Action, request.Expires)
	if err != nil {
		return time.Time{}, err
	}
	request.Signature, err = sign(signer, message)
	if err != nil {
		return time.Time{}, err
	}
	if _, err := verify(s.Approvers, message, request.Signature); err != nil {
		return time.Time{}, fault.New(report.KeyInvalid, fault.Edit(s.Home.Path("policy.toml")),
			"the approval would not count: %v", err)
	}
	return request.Expires, state.WriteRecord(s.path(request.ID, ".json"), request)
}

// A Grant is a valid approval that has not been used.
type Grant struct {
	Request  string
	Approver Approver
	expires  time.Time
}

// Find returns a valid approval of the action, and does not use it up. If there is
// none, it says what is wrong with each approval that it found.
func (s Store) Find(action Action) (grant *Grant, flaws []string, err error) {
	for _, request := range s.requestsFor(action) {
		if request.Signature == "" {
			continue
		}
		message, err := s.statement(request.ID, action, request.Expires)
		if err != nil {
			return nil, nil, err
		}
		approver, err := verify(s.Approvers, message, request.Signature)
		expires := time.Unix(request.Expires.Unix(), 0) // Only whole seconds are signed.
		left := expires.Sub(s.Now())
		switch {
		case err != nil:
		case s.used(request.ID):
			err = errors.New("it was used already")
		case left <= 0:
			err = errors.New("it has expired")
		case left > s.Lifetime:
			err = errors.New("it would last longer than the policy allows")
		default:
			return &Grant{request.ID, approver, expires}, nil, nil
		}
		flaws = append(flaws, fmt.Sprintf("the approval %s does not count: %v", request.ID, err))
	}
	return nil, flaws, nil
}

// Use marks a grant as used. If several processes try, it returns true for only one.
// It checks the expiry again, because copying a large workspace takes time.
func (s Store) Use(grant *Grant) (bool, error) {
	if !s.Now().Before(grant.expires) {
		return false, nil
	}
	path := s.path(grant.Request, ".used")
	mark, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err == nil {
		err = errors.Join(mark.Close(), state.SyncDir(filepath.Dir(path)))
	}
	return err == nil, state.Unavailable(path, err)
}

// Leave stores a request for the action, and returns its id. If one is waiting already, it returns that.
func (s Store) Leave(action Action) (string, error) {
	unlock, err := s.Home.Lock("approvals/requests")
	if err != nil {
		return "", err
	}
	defer unlock()
	waiting := s.prune()
	for _, request := range s.requestsFor(action) {
		if request.Signature == "" && !s.used(request.ID) {
			return request.ID, nil
		}
	}
	if waiting >= maxWaiting {
		dir := fault.Tilde(s.Home.Path("state", "approvals"))
		return "", fault.New(report.ApprovalRequired, fault.OnClient("rm %s/*.json", dir),
			"this needs approval, but %d requests are waiting already", waiting)
	}
	request := Request{Version: version, ID: state.NewID()[:idDigits], Created: s.Now().UTC(), Action: action}
	return request.ID, state.WriteRecord(s.path(request.ID, ".json"), request)
}

func (s Store) ids(ending string) []string {
	var ids []string
	entries, _ := os.ReadDir(s.Home.Path("state", "approvals"))
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ending); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// requestsFor returns the readable requests for an action.
func (s Store) requestsFor(action Action) []Request {
	var requests []Request
	want, _ := json.Marshal(action)
	for _, id := range s.ids(".json") {
		request, err := s.read(id)
		got, _ := json.Marshal(request.Action)
		if err == nil && bytes.Equal(got, want) {
			requests = append(requests, request)
		}
	}
	return requests
}

// prune removes used and expired requests, and old marks. It returns how many requests remain.
func (s Store) prune() (waiting int) {
	for _, id := range s.ids(".json") {
		request, err := s.read(id)
		end := request.Created.Add(MaxAge)
		if request.Signature != "" {
			end = request.Expires
		}
		if err == nil && (s.used(id) || s.Now().After(end)) {
			os.Remove(s.path(id, ".json"))
		} else {
			waiting++
		}
	}
	for _, id := range s.ids(".used") {
		if info, err := os.Lstat(s.path(id, ".used")); err == nil && s.Now().Sub(info.ModTime()) > usedMarkAge {
			os.Remove(s.path(id, ".used"))
		}
	}
	return waiting
}
