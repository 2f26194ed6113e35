package gate

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/pathname"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/redact"
)

// This file finds the secret files that a recursive reader would meet.

const (
	maxSecretsNamed = 8
	maxSettingsFile = 64 << 10
)

var fixtureNames = pathname.Split("testdata *fixtures* test tests __tests__ spec e2e example examples")

func (r *review) sweep(d *disk, sweep programs.Sweep) {
	if !sweep.Root.Bounded() {
		return
	}
	var secrets []string
	isSecret := r.secretsOfAWalk()
	roots, complete := d.matches(sweep.Root)
	for _, root := range roots {
		root, _ = r.scope.resolve(root)
		// The root's own name counts, since a pattern such as .docker/config.json may begin there.
		start := len(path.Dir(root))
		if _, inWorkspace := below(r.scope.workspace, root); inWorkspace {
			start = len(r.scope.workspace)
		}
		done := d.walk(root, func(name string, entry fs.DirEntry) bool {
			switch {
			case len(secrets) == maxSecretsNamed, !sweep.Takes(name[len(root)+1:], entry.IsDir()):
			case entry.IsDir():
				return isOwnFolder(name) && !belowAny(r.scope.ours, name)
			case entry.Type() == fs.ModeSymlink && sweep.FollowsLinks:
				r.file(name, programs.Read)
			case entry.Type().IsRegular() && isSecret(name[start:]) && r.wouldLeak(d, sweep, name):
				secrets = including(secrets, entry.Name())
			}
			return false
		})
		complete = complete && done
	}
	if len(secrets) > 0 {
		r.does(capability.SecretAccess)
		r.add(finding{rule: rules.ReachSecret, instead: formWithout(secrets, sweep)})
	} else if !complete {
		r.add(finding{rule: rules.ReachSecret, level: rules.Ask, detail: "there are too many files to tell"})
	}
}

// secretsOfAWalk returns IsSecret for many files of one folder in a row. A pattern either fits the folder's path, or
// ends at the file's own name, so most files need a look at that name alone.
func (r *review) secretsOfAWalk() func(name string) bool {
	var endings []pathname.Pattern
	for _, pattern := range slices.Concat(pathname.Secret, pathname.Compile(r.policy.Gate.Files.Secret)) {
		endings = append(endings, pattern[max(0, len(pattern)-1):])
	}
	fitsAnEnding := func(parts []string) bool { return pathname.Within(endings, parts) }
	lastFolder, inSecretFolder := "", false
	return func(name string) bool {
		folder, base := path.Split(name)
		if folder != lastFolder {
			lastFolder, inSecretFolder = folder, r.IsSecret(folder+"file")
		}
		return (inSecretFolder || pathname.OrItsOriginal(pathname.Elements(base), fitsAnEnding)) && r.IsSecret(name)
	}
}

// wouldLeak takes a file with a secret's name. A committed one may be a test's key, or only settings.
func (r *review) wouldLeak(d *disk, sweep programs.Sweep, name string) bool {
	if r.Below(path.Dir(name), r.home.Dir).IsPublicBundle(path.Base(name)) {
		return false
	}
	repository := d.checkoutOf(path.Dir(name))
	switch {
	case repository == nil:
		return !sweep.OnlyCommitted
	case sweep.SkipsIgnored && repository.Ignores(name), sweep.OnlyCommitted && !repository.Has(name):
		return false
	case r.IsListedSecret(name), !repository.Restores(name):
		return true
	case pathname.Within(fixtureNames, pathname.Elements(name[len(repository.Top):])):
		return false
	}
	text, err := textfile.Load(name, maxSettingsFile)
	return err != nil || redact.String(text) != text
}

// formWithout says how to leave the secret files out. It gives only plain names, since a repository chooses them.
func formWithout(secrets []string, sweep programs.Sweep) string {
	var options []string
	for _, name := range secrets {
		if sweep.Exclusion == "" || !isPlainName(strings.TrimPrefix(name, ".")) {
			return ""
		}
		options = append(options, fmt.Sprintf(sweep.Exclusion, name))
	}
	return "add " + strings.Join(options, " ") + ", or " + rules.ReachSecret.Instead
}
