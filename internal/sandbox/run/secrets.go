package run

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/plainenv"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/secret"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

func (o Options) secretNames() []string { return slices.Concat(o.Secrets, o.SecretEnv) }

// seesSecrets is what makes a run secret_access.
func (o Options) seesSecrets() bool { return len(o.secretNames())+len(o.Include) > 0 }

// readSecretNames never repeats a bad name, which may be a value that was typed in its place.
// It also keeps passphrase.NAME, which opens an SSH key, out of every sandbox.
func (r *guardedRun) readSecretNames() error {
	r.Secrets = slices.Compact(slices.Sorted(slices.Values(r.Secrets)))
	r.SecretEnv = slices.Compact(slices.Sorted(slices.Values(r.SecretEnv)))
	for _, name := range r.secretNames() {
		if !plainenv.IsName(name) {
			return runUsage("--secret and --secret-env take a name that can be a variable, " +
				"such as HF_TOKEN, and never its value")
		}
	}
	for _, name := range r.SecretEnv {
		if slices.Contains(r.Secrets, name) {
			return runUsage("%s is given with both --secret and --secret-env",
				name)
		}
	}
	return nil
}

func (r *guardedRun) readVariables() error {
	for _, text := range r.Env {
		name, value, hasValue := strings.Cut(text, "=")
		switch {
		case !hasValue || !plainenv.IsName(name):
			return runUsage("--env takes NAME=VALUE, such as CI=true")
		case plainenv.LooksSecret(name, value):
			asSecret := r.again(func(o *Options) {
				o.Env = slices.DeleteFunc(slices.Clone(o.Env), func(other string) bool { return other == text })
				o.SecretEnv = append(slices.Clone(o.SecretEnv), name)
			})
			return fault.New(report.Usage, asSecret,
				"--env %s looks like a secret, and an argument is seen and logged; "+
					"export it, and pass it with --secret-env",
				name)
		case slices.Contains(r.secretNames(), name):
			return runUsage("%s is given both as a secret and with --env", name)
		}
		r.variables = append(r.variables, lane.Variable{Name: name, Value: value})
	}
	r.addTargetsVariables()
	return nil
}

// addTargetsVariables adds those that no flag has set.
func (r *guardedRun) addTargetsVariables() {
	kept := r.job.Target().Env
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		isGiven := slices.ContainsFunc(r.variables, func(given lane.Variable) bool { return given.Name == name })
		if !isGiven && !slices.Contains(r.secretNames(), name) {
			r.variables = append(r.variables, lane.Variable{Name: name, Value: kept[name]})
		}
	}
}

// checkSecrets keeps our own credentials out of every lane.
func (r *guardedRun) checkSecrets() error {
	for _, name := range r.secretNames() {
		without := r.again(func(o *Options) { o.Secrets, o.SecretEnv = nil, nil })
		if owner, found := backend.OwnerOfSecret(name); found {
			return fault.New(report.PolicyDenied, without,
				"the secret %s is the %s backend's own token, which never enters a sandbox", name, owner)
		}
		if strings.HasPrefix(strings.ToUpper(name), "SPARK_REMOTE_") {
			return fault.New(report.PolicyDenied, without, "%s is spark-remote's own, and never enters a sandbox", name)
		}
	}
	return nil
}

func (r *guardedRun) fetchSecrets(ctx context.Context) error {
	for _, name := range r.Secrets {
		value, found, err := secret.Get(ctx, name)
		if err != nil {
			return err
		}
		next := fault.Ours("secret set %s", name)
		if !found {
			return fault.New(report.CredentialsMissing, next, "the keyring holds no secret named %s", name)
		}
		if err := r.addSecret(name, value, next); err != nil {
			return err
		}
	}
	for _, name := range r.SecretEnv {
		value, next := os.Getenv(name), fault.OnClient("read -rs %[1]s && export %[1]s", name)
		if value == "" {
			return fault.New(report.CredentialsMissing, next, "the variable %s is unset or empty", name)
		}
		if err := r.addSecret(name, value, next); err != nil {
			return err
		}
	}
	return nil
}

func (r *guardedRun) addSecret(name, value string, next report.Next) error {
	if !strings.Contains(redact.String(value, value), redacted) {
		return fault.New(report.PolicyDenied, next,
			"the secret %s is too short to be masked in the output; it needs a line of 6 characters or more", name)
	}
	r.secrets = append(r.secrets, lane.Secret{Name: name, Value: value})
	return nil
}
