package approval

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() (ssh.Signer, Approver) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer := must(ssh.NewSignerFromKey(private))
	return signer, Approver{key: signer.PublicKey()}
}

var action = Action{
	Target: "box", Definition: "d1", Manifest: capability.Manifest{Backend: "local", Network: capability.NetworkAllowlist},
	Command: "make test", Workspace: "/w", Hosts: []string{"a.test"}, Timeout: "1m", Reasons: []Reason{{"network_write", "a.test is not listed"}},
}

// approved returns a store that holds one good approval of action.
func approved(t *testing.T) (Store, Request) {
	signer, approver := newKey()
	store := Store{Home: state.Home{Dir: t.TempDir()}, Approvers: []Approver{approver}, Lifetime: 15 * time.Minute, Now: time.Now}
	id := must(store.Leave(action))
	if again := must(store.Leave(action)); again != id {
		t.Fatal("asking twice left two requests")
	}
	wantFlaw(t, store, action, "")
	must(store.Sign(must(store.Read(id)), signer))
	if grant, flaws, err := store.Find(action); grant == nil {
		t.Fatal(flaws, err)
	}
	return store, must(store.Read(id))
}

func wantFlaw(t *testing.T, store Store, action Action, flaw string) {
	t.Helper()
	if grant, flaws, err := store.Find(action); grant != nil || err != nil || !strings.Contains(strings.Join(flaws, "\n"), flaw) {
		t.Errorf("got %v, %q, %v; want no grant, and %q", grant, flaws, err, flaw)
	}
}

func rewrite(t *testing.T, store Store, request Request) {
	must(store.Home.StateDir("approvals"))
	if err := state.WriteRecord(store.path(request.ID, ".json"), request); err != nil {
		t.Fatal(err)
	}
}

func TestApprovalIsBoundToEveryField(t *testing.T) {
	store, request := approved(t)
	for i := range reflect.TypeFor[Action]().NumField() {
		other := action
		switch field := reflect.ValueOf(&other).Elem().Field(i); field.Kind() {
		case reflect.String:
			field.SetString(field.String() + "x")
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Slice:
			field.Set(reflect.Append(field, reflect.Zero(field.Type().Elem())))
		default:
			field.SetZero()
		}
		request.Action = other
		rewrite(t, store, request)
		wantFlaw(t, store, other, "does not fit")
	}
}

func TestAnApprovalThatLapsesAfterItWasFoundIsNotSpent(t *testing.T) {
	store, request := approved(t)
	grant, _, _ := store.Find(action)
	store.Now = func() time.Time { return request.Expires }
	if must(store.Use(grant)) {
		t.Error("it was spent at its expiry")
	}
}

func TestApprovalWorksOnce(t *testing.T) {
	store, request := approved(t)
	grant, _, _ := store.Find(action)
	var wins atomic.Int64
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			if must(store.Use(grant)) {
				wins.Add(1)
			}
		})
	}
	racers.Wait()
	if wins.Load() != 1 {
		t.Fatalf("used %d times", wins.Load())
	}
	if must(store.Leave(action)) == request.ID {
		t.Error("the used id was given out again")
	}
	rewrite(t, store, request)
	wantFlaw(t, store, action, "used already")
	request.ID = strings.Repeat("a", idDigits)
	rewrite(t, store, request)
	wantFlaw(t, store, action, "does not fit")
}

func TestApprovalExpires(t *testing.T) {
	store, request := approved(t)
	store.Now = func() time.Time { return time.Now().Add(-time.Hour) }
	wantFlaw(t, store, action, "longer than the policy allows")
	store.Now = func() time.Time { return time.Now().Add(16 * time.Minute) }
	wantFlaw(t, store, action, "expired")
	request.Expires = request.Expires.Add(10 * time.Minute)
	rewrite(t, store, request)
	wantFlaw(t, store, action, "does not fit")
	store.Now = func() time.Time { return time.Now().Add(MaxAge + time.Minute) }
	if _, err := store.Read(request.ID); !fault.Is(err, report.Usage) {
		t.Errorf("an old request can be signed: %v", err)
	}
}

func TestApprovalNeedsAnApproverAndThisHome(t *testing.T) {
	store, request := approved(t)
	elsewhere := store
	elsewhere.Home.Dir = t.TempDir()
	rewrite(t, elsewhere, request)
	wantFlaw(t, elsewhere, action, "does not fit")

	stranger, _ := newKey()
	if _, err := store.Sign(request, stranger); !fault.Is(err, report.KeyInvalid) {
		t.Errorf("a stranger signed: %v", err)
	}
	request.Signature = must(sign(stranger, must(store.statement(request.ID, action, request.Expires))))
	rewrite(t, store, request)
	wantFlaw(t, store, action, "not among the approvers")
	request.Signature = "yes"
	rewrite(t, store, request)
	wantFlaw(t, store, action, "does not fit")
}

func TestOddIDsAndNewerRequests(t *testing.T) {
	store, request := approved(t)
	for _, id := range []string{"", "../owner", "a/../../ownera", request.ID + "0"} {
		if _, err := store.Read(id); !fault.Is(err, report.Usage) {
			t.Errorf("%q: %v", id, err)
		}
	}
	request.Version, request.Expires = 2, time.Time{}
	rewrite(t, store, request)
	must(store.Leave(action))
	if _, err := store.Read(request.ID); !fault.Is(err, report.ConfigInvalid) {
		t.Errorf("a newer request was read or removed: %v", err)
	}
}

func TestSignaturesAgreeWithOpenSSH(t *testing.T) {
	program, message := testenv.Need(t, "ssh-keygen", "openssh-client"), []byte("a statement")
	keygen := func(args ...string) string {
		command := exec.Command(program, args...)
		command.Stdin = bytes.NewReader(message)
		return string(must(command.Output()))
	}
	for _, kind := range [][]string{{"ed25519"}, {"ecdsa"}, {"rsa", "-b", "2048"}} {
		key := filepath.Join(t.TempDir(), "key")
		keygen(append([]string{"-q", "-N", "", "-f", key, "-t"}, kind...)...)
		approvers := make([]Approver, 1)
		if err := approvers[0].UnmarshalText(must(os.ReadFile(key + ".pub"))); err != nil {
			t.Fatal(err)
		}
		if _, err := verify(approvers, message, keygen("-Y", "sign", "-n", namespace, "-f", key)); err != nil {
			t.Errorf("%s: theirs: %v", kind, err)
		}
		if _, err := verify(approvers, message, keygen("-Y", "sign", "-n", "git", "-f", key)); err == nil {
			t.Errorf("%s: a signature for git counts as an approval", kind)
		}
		private := must(os.ReadFile(key))
		os.WriteFile(key+".sig", []byte(must(sign(must(ssh.ParsePrivateKey(private)), message))), 0o600)
		keygen("-Y", "check-novalidate", "-n", namespace, "-s", key+".sig")
		if err := approvers[0].UnmarshalText(private); err == nil || strings.Contains(err.Error(), "BEGIN") {
			t.Errorf("a private key as an approver: %v", err)
		}
	}
}

func TestWhatIsShownHidesNothing(t *testing.T) {
	seen := map[string]bool{}
	for _, argv := range [][]string{{"a b"}, {"a", "b"}, {"a\nb"}, {`a\nb`}, {`$"a\nb"`}, {"\xff"}, {"\xfe"}, {"\ufffd"}, {"a\u202eb"}, {"", "a"}, {"a"}} {
		shown := Words(argv...)
		if seen[shown] || !printable(shown) {
			t.Errorf("%q is shown as %q", argv, shown)
		}
		seen[shown] = true
	}
	forged := action
	forged.Command = "x\x1b[2J\nneeds nothing"
	if lines := forged.Lines(); len(lines) != len(action.Lines()) || !printable(strings.Join(lines, "")) {
		t.Errorf("%q", lines)
	}
}
