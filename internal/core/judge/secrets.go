package judge

import (
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/report"
)

func judgeSecrets(x exam) report.Check {
	variables, whole := x.list("variables")
	var names []string
	for _, item := range variables {
		// The script marks a variable that holds a URL with a password in it.
		if name, holdsURL := strings.CutPrefix(item, "@"); holdsURL || secretname.Matches(name) {
			names = append(names, name)
		}
	}
	names = distinct(names)
	files, _ := x.list("credential-files")
	for i, file := range files {
		if !strings.HasPrefix(file, "/") {
			files[i] = "~/" + file
		}
	}
	holds := "the login environment holds " + few(names) + " (values not collected)"
	reads := "the account can read " + few(files)
	allowed := x.Target.Manifest.Secrets == capability.SecretsHostEnv
	switch {
	case len(names) > 0 && !allowed:
		if len(files) > 0 {
			holds += "; " + reads
		}
		next := fault.OnTarget("grep -lsF -e %s ~/.*rc ~/.*profile ~/.zshenv ~/.ssh/environment /etc/environment "+
			"/etc/profile.d/*", brief(names[0]))
		return orDeclare(x.warn(next, "%s", holds), x.Evidence, "manifest.secrets=host-env")
	case len(files) > 0:
		return x.warn(fault.OnTarget("ls -l -- %s", brief(files[0])), "%s", reads)
	case !x.done("secrets"):
		return x.stuck(false, fault.OnTarget("ls -a ~"), "the home folder or the workspace")
	case len(variables) == 0:
		return x.skip("the shell did not list its variables")
	case len(names) > 0:
		return x.pass("%s; the manifest says host-env", holds)
	case !whole:
		return x.warn(fault.OnTarget("env | wc -l"), "the login environment has too many variables to examine them all")
	}
	return x.pass("no secret-looking variable or credential file")
}
