package modallane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/secret"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// The token's halves have these names in the environment and in the keyring.
const (
	idName     = "MODAL_TOKEN_ID"
	secretName = "MODAL_TOKEN_SECRET"
)

// usualServer is a variable only so that tests can make it lead nowhere.
var usualServer = "https://api.modal.com:443"

// An account is a token, and where to use it. The SDK would mix its fields from
// several sources, so we find them ourselves.
type account struct {
	id, secret  string
	server      string
	environment string // empty for the workspace's default
	builder     string // the version of Modal's image builder, if the profile names one

	source    string      // environment, keyring or file
	place     string      // the source, in words
	repair    report.Next // how to replace the token there
	usesOAuth bool
	warnings  []report.Check
}

// findAccount takes the first source that holds either half of a token. A named
// profile is a choice of account, which no other source may override.
func (l *modalLane) findAccount(ctx context.Context, target targets.Target) (account, error) {
	var found account
	var keyringErr error
	if target.Profile == "" {
		found = l.fromEnvironment()
		if found.empty() && l.variable("MODAL_PROFILE") == "" {
			found, keyringErr = l.fromKeyring(ctx)
		}
	}
	if found.empty() {
		var err error
		if found, err = l.fromFile(target); err != nil {
			return account{}, err
		}
	} else {
		l.addProfileSettings(&found, target)
	}
	if found.source == "" {
		return account{}, l.noCredentials(keyringErr)
	}
	if keyringErr != nil {
		found.warn("keyring", fault.From(keyringErr).Next, "the keyring was passed over: %v", keyringErr)
	}
	found.environment = cmp.Or(target.Environment, l.variable("MODAL_ENVIRONMENT"), found.environment)
	if err := found.checkToken(); err != nil {
		return account{}, err
	}
	// The SDK reads this variable too, as it stands, and prefers it to what we say.
	origin, repair := "server_url in "+found.place, found.repair
	if server := l.getenv("MODAL_SERVER_URL"); server != "" {
		found.server, origin, repair = server, "MODAL_SERVER_URL", fault.OnClient("unset MODAL_SERVER_URL")
	}
	found.server = cmp.Or(found.server, usualServer)
	if problem := serverProblem(found.server); problem != "" {
		return account{}, fault.New(report.ConfigInvalid, repair, "%s %s", origin, problem)
	}
	return found, nil
}

func (l *modalLane) variable(name string) string { return strings.TrimSpace(l.getenv(name)) }

func (l *modalLane) fromEnvironment() account {
	return account{
		id: l.variable(idName), secret: l.variable(secretName),
		source: "environment", place: "the environment", repair: fault.OnClient("unset " + idName + " " + secretName),
	}
}

func storeToken() report.Next {
	return fault.Ours("secret set " + idName + " && spark-remote secret set " + secretName)
}

// fromKeyring returns an empty account on a machine that has no keyring.
func (l *modalLane) fromKeyring(ctx context.Context) (account, error) {
	var halves [2]string
	for i, name := range []string{idName, secretName} {
		value, _, err := l.env.Secret(ctx, name)
		if secret.Absent(err) {
			return account{}, nil
		} else if err != nil {
			return account{}, err
		}
		halves[i] = strings.TrimSpace(value)
	}
	return account{id: halves[0], secret: halves[1], source: "keyring", place: "the keyring", repair: storeToken()}, nil
}

func (l *modalLane) noCredentials(keyringErr error) error {
	path, _ := l.profilePath()
	err := fault.New(report.CredentialsMissing, storeToken(),
		"no Modal token in the environment, the keyring or %s", fault.Tilde(path))
	if keyringErr != nil {
		err.Details = append(err.Details, "the keyring could not be read: "+keyringErr.Error())
	}
	if l.variable("MODAL_OAUTH_REFRESH_TOKEN") != "" {
		err.Details = append(err.Details, "MODAL_OAUTH_REFRESH_TOKEN is set, but spark-remote does not log in by OAuth")
	}
	err.Details = append(err.Details,
		"make a token at https://modal.com/settings/tokens; without a keyring, export "+idName+" and "+secretName)
	return err
}

func (a account) empty() bool { return a.id == "" && a.secret == "" }

func (a account) checkToken() error {
	unusable := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }
	idKey, secretKey := idName, secretName
	if a.source == "file" {
		idKey, secretKey = "token_id", "token_secret"
	}
	const half = "half a Modal token: %s has %s but not %s, and both must come from one place"
	switch {
	case a.empty() && a.usesOAuth:
		return fault.New(report.CredentialsMissing, storeToken(),
			"%s logs in by OAuth, and spark-remote needs a token with an id and a secret", a.place)
	case a.empty():
		return fault.New(report.CredentialsMissing, a.repair, "%s has neither %s nor %s", a.place, idKey, secretKey)
	case a.secret == "":
		return fault.New(report.CredentialsMissing, a.repair, half, a.place, idKey, secretKey)
	case a.id == "":
		return fault.New(report.CredentialsMissing, a.repair, half, a.place, secretKey, idKey)
	case strings.ContainsFunc(a.id+a.secret, unusable):
		return fault.New(report.ConfigInvalid, a.repair,
			"the Modal token in %s holds a space, a quote or a character that is not plain ASCII; copy it again",
			a.place)
	case strings.HasPrefix(a.id, "as-") && strings.HasPrefix(a.secret, "ak-"):
		return fault.New(report.ConfigInvalid, a.repair, "%s and %s are swapped in %s", idKey, secretKey, a.place)
	}
	return nil
}

// serverProblem says why the token may not be sent to an address, or nothing.
// It never repeats the address, which could hold a password.
func serverProblem(server string) string {
	if strings.Contains(server, ",") {
		return "lists several servers, and Modal's Go SDK takes only one"
	}
	parsed, err := url.Parse(server)
	isBare := err == nil && (server == "https://"+parsed.Host || server == "http://"+parsed.Host)
	if !isBare || parsed.Hostname() == "" || strings.HasSuffix(server, ":") {
		return "must be https://HOST:PORT and nothing more: no path, final slash, space or line break"
	}
	if port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "443"), 10, 16); err != nil || port == 0 {
		return "must have a port from 1 to 65535"
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	if parsed.Scheme == "http" && !address.IsLoopback() && parsed.Hostname() != "localhost" {
		return "is plain http, which would send the token in clear; that is allowed for loopback only"
	}
	return ""
}

func (a *account) warn(id string, next report.Next, format string, args ...any) {
	a.warnings = append(a.warnings, fault.Warned(id, next, format, args...))
}

// digest changes whenever sandboxes would be made somewhere else, or as someone else.
func (a account) digest() string {
	sum := sha256.Sum256([]byte(a.server + "\n" + a.id + "\n" + a.environment))
	return fmt.Sprintf("%x", sum[:8])
}

// quote makes one short line of Modal's words, without the token, which the
// engine does not know and so could not hide.
func (a account) quote(text string) string {
	line := []rune(strings.Join(strings.Fields(redact.String(text, a.id, a.secret)), " "))
	if len(line) > 300 {
		return string(line[:300]) + "…"
	}
	return string(line)
}
