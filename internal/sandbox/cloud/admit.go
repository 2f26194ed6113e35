package cloud

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
	"github.com/spark-remote/spark-remote/report"
)

// Refuse is the error for a command that a provider can't run as it was asked.
func Refuse(format string, args ...any) error {
	return fault.New(report.PolicyDenied, fault.Ours("run --help"), format, args...)
}

// LongerLifetime is the command that gives a target's sandboxes the time that they need.
func LongerLifetime(target string, needed time.Duration) report.Next {
	lifetime := units.Duration(min(WholeSeconds(needed), 24*time.Hour))
	return fault.Ours("set %s %s", target, "lifetime="+lifetime.String())
}

// admit refuses what the lane can't enforce or carry, before anything is billed.
func (d *Driver) admit(command lane.Command) error {
	if err := d.checkArguments(command.Argv); err != nil {
		return err
	}
	for _, variable := range slices.Concat(command.Env, command.Secrets) {
		if err := d.checkVariable(variable); err != nil {
			return err
		}
	}
	if err := d.service.Admit(processOf(command), command.AllowHosts); err != nil {
		return err
	}
	if command.Timeout <= 0 {
		return Refuse("the timeout must be above zero")
	}
	if command.Timeout > d.lifetime() {
		return fault.New(report.PolicyDenied, LongerLifetime(d.target.Name, command.Timeout+time.Minute),
			"a timeout of %v is longer than the sandbox's lifetime, %v",
			units.Duration(command.Timeout), units.Duration(d.lifetime()))
	}
	return transfer.CheckWorkspace(command.Workspace, d.provider.Name)
}

func (d *Driver) checkArguments(argv []string) error {
	name, credential := d.provider.Name, d.provider.Credential
	switch {
	case len(argv) == 0 || strings.HasPrefix(argv[0], "-"):
		return Refuse("the command must start with a program's name, and that not with a dash")
	case slices.ContainsFunc(argv, notText):
		return Refuse("%s takes only UTF-8 arguments", name)
	case strings.Contains(strings.Join(argv, " "), credential.Secret):
		return Refuse("the command holds %s's own %s, which never enters a sandbox", name, credential.Noun)
	}
	return nil
}

func (d *Driver) checkVariable(variable lane.Secret) error {
	name, credential := d.provider.Name, d.provider.Credential
	switch {
	case slices.Contains(credential.Variables, variable.Name), strings.Contains(variable.Value, credential.Secret):
		return Refuse("the secret %s is %s's own %s, which never enters a sandbox",
			variable.Name, name, credential.Noun)
	case notText(variable.Value):
		return Refuse("the secret %s is not UTF-8 text, and %s takes no other", variable.Name, name)
	}
	return nil
}

func notText(value string) bool { return !utf8.ValidString(value) || strings.ContainsRune(value, 0) }
