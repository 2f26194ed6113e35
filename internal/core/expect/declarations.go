package expect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
)

// Declarations make room in a document for the tables that package declared reads.
type Declarations struct {
	Check tomlfile.Unread `toml:"check"`
	Waive tomlfile.Unread `toml:"waive"`
}

// ReadDeclarations reads a file's checks and waivers. The profile is empty for a target's own file.
func ReadDeclarations(file *tomlfile.File, profile string) ([]declared.Check, []declared.Waiver, error) {
	checks, err := declared.ReadChecks(file, profile)
	if err != nil {
		return nil, nil, err
	}
	waivers, err := declared.ReadWaivers(file, profile, Ignorable)
	return checks, waivers, err
}

// ValidateUse checks the names of profiles.
func ValidateUse(c *tomlfile.Checker, profiles []string) {
	for _, name := range profiles {
		c.Require(!strings.HasSuffix(name, ".toml"), "use", "holds %q; write a profile's name without .toml", name)
		isName := names.Valid(strings.TrimPrefix(name, "builtin/"))
		c.Require(isName, "use", "holds %q; a profile's name is %s", name, names.Rule)
	}
}

// Unanswerable finds a check that the backend can't answer, and says why. The reason is empty if there is none.
func Unanswerable(backendName string, checks []declared.Check) (check declared.Check, why string) {
	if at := slices.IndexFunc(checks, declared.Check.IsObject); at >= 0 && !backend.Of(backendName).NamedObjects {
		// After "secret:", a name would be redacted as a password.
		return checks[at], fmt.Sprintf("the check %q does not apply to the %s backend; only a modal target answers it",
			strings.TrimPrefix(checks[at].ID, "secret:"), backendName)
	}
	at := slices.IndexFunc(checks, declared.Check.NeedsHost)
	if at < 0 || backend.IsHost(backendName) {
		return check, ""
	}
	return checks[at], fmt.Sprintf("the check %q does not apply to the %s backend; a sandbox answers file, files, "+
		"package, user, group, mount, sysctl, and tls of a path", checks[at].ID, backendName)
}

// ValidateLogs checks the units and files of logs.
func ValidateLogs(c *tomlfile.Checker, sources []string) {
	c.Require(len(sources) <= declared.MaxLogs, "logs", "has %d items; the limit is %d", len(sources), declared.MaxLogs)
	for _, source := range sources {
		problem := declared.CheckLog(source)
		c.Require(problem == "", "logs", "holds %q, which %s", source, problem)
	}
}
