package run

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/report"
)

func runUsage(format string, args ...any) error {
	return fault.New(report.Usage, fault.Ours("run --help"), format, args...)
}

// readOptions validates the options, and puts them in a canonical form.
func (r *guardedRun) readOptions() (err error) {
	switch {
	case len(r.Argv) == 0 || strings.TrimSpace(r.Argv[0]) == "":
		return runUsage("there is no command to run; put it after --")
	case r.Apply && r.Workspace == "":
		return runUsage("--apply needs --workspace, the folder in which the changes land")
	case r.Workspace == "" && (r.Cache || len(r.Include)+len(r.Artifacts) > 0):
		return runUsage("--cache, --include and --artifact need --workspace")
	case r.Out == "" && (r.Overwrite || len(r.Artifacts) > 0):
		return runUsage("--artifact and --overwrite need --out, the folder in which artifacts land")
	case r.Timeout < 0:
		return runUsage("--timeout must be above zero")
	}
	if r.Timeout == 0 {
		r.Timeout = DefaultTimeout
		if lifetime := time.Duration(r.job.Target().Lifetime); lifetime > 0 {
			r.Timeout = min(r.Timeout, lifetime)
		}
	}
	for _, text := range r.AllowHosts {
		host, err := allowlist.ParseHost(text)
		if err != nil {
			return runUsage("--allow-host: %v", err)
		}
		r.hosts = append(r.hosts, host)
		name, isWildcard := strings.CutPrefix(host.String(), "*.")
		if isWildcard && backend.Of(r.job.Target().Backend).WildcardOpensParent {
			parent, err := allowlist.ParseHost(name)
			if err != nil {
				return runUsage("--allow-host: here a wildcard opens its parent too, and %v", err)
			}
			r.hosts = append(r.hosts, parent)
		}
	}
	slices.SortFunc(r.hosts, func(a, b allowlist.Host) int { return strings.Compare(a.String(), b.String()) })
	r.hosts = slices.Compact(r.hosts)
	r.AllowHosts = r.hosts.Strings()
	if err := cmp.Or(r.readSecretNames(), r.readVariables()); err != nil {
		return err
	}
	if err := cmp.Or(checkPatterns("--include", r.Include), checkPatterns("--artifact", r.Artifacts)); err != nil {
		return err
	}
	if r.Workspace, err = realFolder("--workspace", r.Workspace, true); err != nil {
		return err
	}
	r.Out, err = realFolder("--out", r.Out, false)
	return err
}

// realFolder resolves every link on the way, so that rules see where a path leads.
func realFolder(flag, given string, mustExist bool) (string, error) {
	if given == "" {
		return "", nil
	}
	path, err := textfile.ExpandHome(given)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", runUsage("%s: %v", flag, err)
	}
	existing, rest := path, ""
	if !mustExist {
		existing, rest = splitAtMissing(path)
	}
	resolved, err := filepath.EvalSymlinks(existing)
	if err == nil {
		var root *os.Root
		root, err = os.OpenRoot(resolved)
		if err == nil {
			return filepath.Join(resolved, rest), root.Close()
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return "", fault.New(report.Usage, fault.OnClient("ls -ld %s", fault.Tilde(existing)),
		"%s needs a folder, but %s: %v", flag, fault.Tilde(existing), err)
}

// splitAtMissing divides an absolute path into the part that exists and the rest.
func splitAtMissing(path string) (existing, rest string) {
	for existing = path; existing != filepath.Dir(existing); existing = filepath.Dir(existing) {
		if _, err := os.Lstat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		rest = filepath.Join(filepath.Base(existing), rest)
	}
	return existing, rest
}

// argv is what the lane starts. Only with --shell is anything read as a script.
func (o Options) argv() []string {
	if o.Shell {
		return []string{"/bin/sh", "-c", o.script()}
	}
	return o.Argv
}

func (o Options) script() string { return strings.Join(o.Argv, " ") }

// words are the arguments of run that follow the target's name.
func (o Options) words() []string {
	var words []string
	option := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	toggle := func(flag string, on bool) {
		if on {
			words = append(words, flag)
		}
	}
	toggle("--doctor", o.Doctor)
	option("--workspace", fault.Tilde(o.Workspace))
	toggle("--apply", o.Apply)
	toggle("--cache", o.Cache)
	option("--include", o.Include...)
	option("--out", fault.Tilde(o.Out))
	option("--artifact", o.Artifacts...)
	toggle("--overwrite", o.Overwrite)
	option("--allow-host", o.AllowHosts...)
	option("--secret", o.Secrets...)
	option("--secret-env", o.SecretEnv...)
	option("--env", o.Env...)
	toggle("--stdin", o.Stdin != nil)
	if o.Timeout != DefaultTimeout {
		option("--timeout", units.Duration(o.Timeout).String())
	}
	toggle("--dry-run", o.DryRun)
	toggle("--shell", o.Shell)
	return slices.Concat(words, []string{"--"}, o.Argv)
}

// again returns this run as a next command. If change is not nil, it edits the options first.
func (r *guardedRun) again(change func(*Options)) report.Next {
	options := r.Options
	if change != nil {
		change(&options)
	}
	words := append([]string{r.job.Name()}, options.words()...)
	next := fault.Ours("run"+strings.Repeat(" %s", len(words)), words...)
	if r.clean(next.Command) != next.Command {
		return fault.Ours("run --help")
	}
	return next
}

// summary is for the audit log, which cuts it at the end.
func (o Options) summary() string { return approval.Words(o.words()...) }
