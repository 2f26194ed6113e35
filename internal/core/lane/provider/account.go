package provider

import (
	"context"
	"net/netip"
	"net/url"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/secret"
	"github.com/spark-remote/spark-remote/report"
)

// A Credential is a provider's key, and where it came from.
type Credential struct {
	Name, Value string
	Place       string      // in words
	Repair      report.Next // how to replace it there
}

// FindCredential takes the first of the names that the environment has, or else the keyring.
func FindCredential(
	ctx context.Context, env lane.Env, getenv func(string) string, provider string, names ...string,
) (Credential, error) {
	for _, name := range names {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return checked(Credential{name, value, name + " in the environment", fault.OnClient(
				"read -rs %[1]s && export %[1]s", name)})
		}
	}
	missing := fault.New(report.CredentialsMissing, fault.Ours("secret set %s", names[0]),
		"no %s credential: neither the environment nor the keyring has %s", provider, strings.Join(names, " or "))
	for _, name := range names {
		value, found, err := env.Secret(ctx, name)
		if err != nil && !secret.Absent(err) {
			missing.Details = []string{"the keyring could not be read: " + err.Error()}
		}
		if err != nil {
			break
		}
		if found {
			repair := fault.Ours("secret set %s", name)
			return checked(Credential{name, strings.TrimSpace(value), name + " in the keyring", repair})
		}
	}
	return Credential{}, missing
}

func checked(found Credential) (Credential, error) {
	if strings.ContainsFunc(found.Value, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
		return Credential{}, fault.New(report.ConfigInvalid, found.Repair,
			"%s holds a space, a quote or a character that is not plain ASCII; copy it again", found.Place)
	}
	return found, nil
}

// URLFrom reads a provider's address from a variable. It returns "" if that is unset.
// An error never repeats the address, which could hold a password.
func URLFrom(getenv func(string) string, variable string) (string, error) {
	text := strings.TrimRight(strings.TrimSpace(getenv(variable)), "/")
	if text == "" {
		return "", nil
	}
	refuse := func(problem string) (string, error) {
		return "", fault.New(report.ConfigInvalid, fault.OnClient("unset %s", variable), "%s %s", variable, problem)
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.ContainsAny(text, "?# ") {
		return refuse("must be an https:// address, with no user, query or space")
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	isLocal := address.IsLoopback() || parsed.Hostname() == "localhost"
	if parsed.Scheme != "https" && (parsed.Scheme != "http" || !isLocal) {
		return refuse("must be HTTPS, since it is sent a credential; plain http is allowed for loopback only")
	}
	return text, nil
}

// Contradiction is a failed check of a manifest that claims what the provider does not give.
func Contradiction(target, axis, truth, declared, value string) report.Check {
	check := fault.Warned(axis, fault.Ours("set %s %s", target, "manifest."+axis+"="+value),
		"%s; the manifest says %s", truth, declared)
	check.Status = report.Fail
	return check
}
