//go:build unix

package modallane

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"google.golang.org/grpc/codes"
	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

const (
	goodProfile = "token_id = \"$ID\"\ntoken_secret = \"$SECRET\"\n"
	badProfile  = "token_id = \"ak-revoked\"\ntoken_secret = \"as-revoked\"\n"
)

// sources say what each place holds. $ID, $SECRET and $URL are the stand-in's.
type sources struct {
	vars, keyring map[string]string
	file          string
	setting       string // of the target
}

var (
	goodPair = map[string]string{idName: "$ID", secretName: "$SECRET"}
	badPair  = map[string]string{idName: "ak-revoked", secretName: "as-revoked"}
)

func (s sources) rig(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t, s.setting)
	delete(r.vars, idName)
	delete(r.vars, secretName)
	for name, value := range s.vars {
		r.vars[name] = r.fill(value)
	}
	for name, value := range s.keyring {
		r.keyring[name] = r.fill(value)
	}
	if s.file != "" {
		r.writeProfiles([]byte(r.fill(s.file)))
	}
	return r
}

func (r *rig) fill(text string) string {
	return strings.NewReplacer("$ID", r.service.TokenID, "$SECRET", r.service.TokenSecret, "$URL", r.service.URL).Replace(text)
}

func (r *rig) writeProfiles(data []byte) {
	if err := os.WriteFile(r.vars["MODAL_CONFIG_PATH"], data, 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) wantCheck(id string, status report.Status, words string) {
	r.t.Helper()
	checks := r.open().Checks()
	if !slices.ContainsFunc(checks, func(check report.Check) bool {
		return check.ID == id && check.Status == status && strings.Contains(check.Summary, words)
	}) {
		r.t.Errorf("want %s to %s with %q in %+v", id, status, words, checks)
	}
}

func TestDoctorNamesTheTokensSource(t *testing.T) {
	two := "[home]\n" + badProfile + "active = true\n[work]\n" + goodProfile
	for name, test := range map[string]struct {
		sources
		from string
	}{
		"environment first":    {sources{vars: goodPair, keyring: badPair, file: "[a]\n" + badProfile}, "the environment"},
		"keyring second":       {sources{keyring: goodPair, file: "[a]\n" + badProfile}, "the keyring"},
		"a lone profile":       {sources{file: "[default]\n" + goodProfile}, `profile "default"`},
		"the active profile":   {sources{file: "[a]\n" + badProfile + "[b]\nactive = true\n" + goodProfile}, `profile "b"`},
		"the target's profile": {sources{vars: badPair, keyring: badPair, file: two, setting: "profile = 'work'"}, `profile "work"`},
		"MODAL_PROFILE":        {sources{vars: map[string]string{"MODAL_PROFILE": "work"}, keyring: badPair, file: two}, `profile "work"`},
		"an unused bad file":   {sources{vars: goodPair, file: "[[["}, "the environment"},
		"trailing newlines":    {sources{vars: map[string]string{idName: "$ID\n", secretName: " $SECRET\r\n"}}, "the environment"},
		"newlines in keyring":  {sources{keyring: map[string]string{idName: "$ID\n", secretName: "$SECRET\n"}}, "the keyring"},
		"Modal's other keys":   {sources{file: "[a]\nloglevel = 'odd'\nsandbox_v2 = false\n" + goodProfile}, `profile "a"`},
		"the profile's server": {sources{vars: map[string]string{"MODAL_SERVER_URL": ""}, file: "[a]\nserver_url = '$URL/'\n" + goodProfile}, `profile "a"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := test.rig(t)
			r.wantCheck("token", report.Pass, "accepted the token from "+test.from)
			r.wantCheck("account", report.Pass, "workspace "+modaltest.Workspace)
		})
	}
}

func TestBadCredentialsNameTheirCauseAndSendNothing(t *testing.T) {
	good := "[a]\n" + goodProfile
	for name, test := range map[string]struct {
		sources
		code  report.Code
		words string
	}{
		"none":               {sources{}, report.CredentialsMissing, "no Modal token"},
		"only an id":         {sources{vars: map[string]string{idName: "$ID"}, keyring: goodPair, file: good}, report.CredentialsMissing, "has MODAL_TOKEN_ID but not MODAL_TOKEN_SECRET"},
		"only a secret":      {sources{keyring: map[string]string{secretName: "$SECRET"}, file: good}, report.CredentialsMissing, "half a Modal token: the keyring"},
		"half a profile":     {sources{file: "[a]\ntoken_id = '$ID'"}, report.CredentialsMissing, "has token_id but not token_secret"},
		"an empty profile":   {sources{file: "[a]\n"}, report.CredentialsMissing, "has neither"},
		"swapped":            {sources{vars: map[string]string{idName: "$SECRET", secretName: "$ID"}}, report.ConfigInvalid, "swapped"},
		"quoted":             {sources{vars: map[string]string{idName: `"$ID"`, secretName: "$SECRET"}}, report.ConfigInvalid, "a quote"},
		"a break inside":     {sources{vars: map[string]string{idName: "$ID", secretName: "$SECRET\nx"}}, report.ConfigInvalid, "copy it again"},
		"an unquoted value":  {sources{file: "[a]\ntoken_secret = $SECRET\n"}, report.ConfigInvalid, "line 2"},
		"a token for a key":  {sources{file: "[a]\n$SECRET = 1\n$SECRET = 2\n"}, report.ConfigInvalid, "not valid"},
		"no table":           {sources{file: goodProfile}, report.ConfigInvalid, "expected a [name] line"},
		"an unknown profile": {sources{vars: goodPair, file: good, setting: "profile = 'b'"}, report.ConfigInvalid, `no profile "b"; it has a`},
		"no file to look in": {sources{setting: "profile = 'b'"}, report.ConfigInvalid, "missing or empty"},
		"two active":         {sources{file: good + "active = true\n[b]\nactive = true\n" + goodProfile}, report.ConfigInvalid, "2 active profiles (a, b)"},
		"none active":        {sources{file: good + "[b]\n" + goodProfile}, report.ConfigInvalid, "none is active"},
		"a server with path": {sources{vars: map[string]string{"MODAL_SERVER_URL": "$URL/$SECRET"}, file: good}, report.ConfigInvalid, "MODAL_SERVER_URL must be"},
		"too little memory":  {sources{vars: goodPair, setting: "memory = '64MiB'"}, report.ConfigInvalid, "set cloud memory=128MiB"},
		"no server named":    {sources{vars: map[string]string{"MODAL_SERVER_URL": ""}, file: good}, report.ConfigInvalid, "must be https://"},
	} {
		t.Run(name, func(t *testing.T) {
			r := test.rig(t)
			_, err := r.tryOpen(r.budget())
			r.wantFault(err, test.code, test.words, "Modal is optional")
			if calls := r.service.Calls(); len(calls) > 0 {
				t.Errorf("sent %v", calls)
			}
		})
	}
}

func TestARejectedTokenNamesItsSource(t *testing.T) {
	r := sources{vars: badPair, file: "[a]\n" + goodProfile}.rig(t)
	_, err := r.tryOpen(r.budget())
	r.wantFault(err, report.AuthRejected, "from the environment", "unset MODAL_TOKEN_ID MODAL_TOKEN_SECRET")
}

func TestATokenThatModalRepeatsIsHidden(t *testing.T) {
	r := sources{vars: goodPair}.rig(t)
	r.service.Inject("AuthTokenGet", modaltest.Fault{Code: codes.Unauthenticated, Message: r.fill("x$ID/y$SECRET\n\x1b[2J")})
	_, err := r.tryOpen(r.budget())
	if r.wantFault(err, report.AuthRejected); strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Errorf("got %q", err)
	}
}

func TestAMissingEnvironmentNamesWhoAskedForIt(t *testing.T) {
	for origin, held := range map[string]sources{
		"the target":        {vars: goodPair, setting: "environment = 'gone'"},
		"MODAL_ENVIRONMENT": {vars: map[string]string{"MODAL_ENVIRONMENT": "gone"}, keyring: goodPair},
		`profile "a"`:       {file: "[a]\nenvironment = 'gone'\n" + goodProfile},
	} {
		t.Run(origin, func(t *testing.T) {
			r := held.rig(t)
			_, err := r.tryOpen(r.budget())
			r.wantFault(err, report.ConfigInvalid, `no environment "gone"`, "named by "+origin)
		})
	}
}

func TestAServiceThatHangsUpIsNotABadToken(t *testing.T) {
	r := sources{vars: goodPair}.rig(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for peer, err := listener.Accept(); err == nil; peer, err = listener.Accept() {
			peer.Close()
		}
	}()
	r.vars["MODAL_SERVER_URL"] = "http://" + listener.Addr().String()
	_, err = r.tryOpen(r.budget())
	r.wantFault(err, report.BackendUnavailable, "unreachable")
}

func TestDoctorHoldsTheManifestToTheTruth(t *testing.T) {
	r := sources{vars: goodPair, setting: "[manifest]\nprivilege = 'non-root'\ncost = 'free-local'"}.rig(t)
	r.wantCheck("privilege", report.Fail, "uid 0")
	r.wantCheck("cost", report.Fail, "bills")
}

func TestDoctorWarnsOfALockedKeyringAndAReadableFile(t *testing.T) {
	r := sources{file: "[a]\n" + goodProfile}.rig(t)
	r.env.Secret = func(context.Context, string) (string, bool, error) {
		return "", false, fault.New(report.KeyringUnavailable, fault.Ours("secret list"), "it is locked")
	}
	if err := os.Chmod(r.vars["MODAL_CONFIG_PATH"], 0o644); err != nil {
		t.Fatal(err)
	}
	r.wantCheck("keyring", report.Warn, "locked")
	r.wantCheck("token-file", report.Warn, "0644")
}

func TestIdentityFollowsTheAccount(t *testing.T) {
	base := account{server: "https://a.example", id: "ak-1", environment: "main"}
	seen := map[string]bool{base.digest(): true}
	for _, change := range []func(*account){
		func(a *account) { a.server += ":1" }, func(a *account) { a.id += "2" }, func(a *account) { a.environment = "dev" },
	} {
		other := base
		change(&other)
		seen[other.digest()] = true
	}
	if len(seen) != 4 {
		t.Errorf("got %v", seen)
	}
}

func TestProfilesAsPeopleSaveThem(t *testing.T) {
	r := sources{}.rig(t)
	text := r.fill("[a]\n" + goodProfile)
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, " ", "\t"), string(wide)} {
		r.writeProfiles([]byte(saved))
		r.wantCheck("token", report.Pass, `profile "a"`)
	}
}

func TestADamagedProfileNeverShowsItsToken(t *testing.T) {
	r := sources{}.rig(t)
	text := r.fill("[a]\n" + goodProfile + "active = true\n[b]\n" + badProfile)
	testenv.Property(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := rapid.IntRange(from, len(text)).Draw(t, "to")
		r.writeProfiles([]byte(text[:from] + rapid.StringMatching(`["'\[\]=\n#.]{0,2}`).Draw(t, "typed") + text[to:]))
		found, err := r.findAccount(context.Background(), r.target)
		if shown := fmt.Sprint(err, found.place); strings.Contains(shown, r.service.TokenSecret[3:]) {
			t.Fatal(shown)
		}
	})
}

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for _, server := range []string{"https://modal.example", "https://modal.example:8443", "http://127.0.0.1:80", "http://[::1]:80", "http://localhost:80"} {
		if problem := serverProblem(server); problem != "" {
			t.Errorf("%s %s", server, problem)
		}
	}
	for _, server := range []string{
		"http://modal.example:80", "http://192.0.2.1:80", "http://localhost.example:80", "http://127.0.0.1.example:80", "http://127.0.0.1@modal.example",
		"http://modal.example#@127.0.0.1", "http://0.0.0.0:80", "HTTP://127.0.0.1:80", "modal.example:443", "unix:///socket", "https://unix:/socket",
		"https://modal.example/", "https://modal.example:", "https://modal.example:0", "https://modal.example:65536", "https://modal.example\n", "https://", "",
	} {
		if serverProblem(server) == "" {
			t.Errorf("%q is allowed", server)
		}
	}
}
