package deploy

import (
	"cmp"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// explainProblem is for a script that ended before its switch. The host's word only picks among errors.
func (a App) explainProblem(problem, target string) error {
	word, detail, _ := strings.Cut(problem, " ")
	releases := fault.Ours("releases %s %s", a.Name, target)
	envFile := a.Path + "/" + cmp.Or(a.EnvFile, "shared/")
	refuse := func(next report.Next, format string, args ...any) error {
		return fault.New(report.PolicyDenied, next, format, args...)
	}
	switch word {
	case "locked":
		return fault.New(report.DeployLocked, releases, "another deploy of %s is still at work here", a.Name)
	case "changed":
		return refuse(releases,
			"the releases of %s have changed since the plan was made; give the command again", a.Name)
	case "foreign", "home":
		return refuse(fault.OnTarget("ls -lA %s", a.Path),
			"%s is not a folder that we made for %s; a first deploy needs a path that is new, or holds only shared/",
			a.Path, a.Name)
	case "system":
		return refuse(fault.OnTarget("uname -a; ls /proc"), "a deploy needs Linux, with /proc")
	case "tool":
		return refuse(fault.OnTarget("echo $PATH"), "a deploy of %s needs %s, which the host lacks", a.Name, detail)
	case "unit":
		return refuse(fault.OnTarget("systemctl --user cat %s", "spark-remote-"+a.Name),
			"a unit of this name serves another path; stop it and remove its file first")
	case "linger":
		return refuse(fault.OnTarget(`loginctl enable-linger "$USER"`),
			"linger is off for this account, so systemd would stop the app at logout")
	case "env-missing":
		return refuse(fault.OnTarget("umask 077; ${EDITOR:-vi} %s", envFile),
			"the env_file is missing or can't be read; its owner puts it there, with mode 0600")
	case "env-line":
		return refuse(fault.OnTarget("${EDITOR:-vi} %s", envFile),
			"line %s of the env_file is not NAME=VALUE on one line; leave out export, "+
				"close each quote, and set no name that the shell keeps, such as UID", detail)
	case "port":
		return refuse(fault.OnTarget("ss -ltnp"), "%s", describeFailure("port"))
	case "state":
		return refuse(fault.OnTarget("cat %s", a.Path+"/.spark-remote-"+a.Name+"/state"),
			"the record of releases is missing, damaged or from a newer spark-remote; "+
				"restore it, or move the whole folder aside")
	case "write", "unpack":
		return fault.New(report.DeployNotStarted, fault.OnTarget("df -h; ls -ld %s", a.Path),
			"the release could not be written whole in %s: the disk is full, "+
				"the upload was cut, or the account may not write there", a.Path)
	}
	return fault.New(report.DeployNotStarted, releases, "the host stopped before the switch (%s)", problem)
}

// explainScript says what a locked key lacks.
func (a App) explainScript(err error, target string) error {
	if fault.Is(err, report.ProbeHashMismatch) || fault.Is(err, report.ChecksNotAuthorized) {
		return fault.New(report.PolicyDenied, fault.Ours("authorize %s --deploy %s", target, a.Name),
			"the key is locked, and its line does not allow deploys of %s to %s", a.Name, a.Path)
	}
	return err
}

// describeFailure puts a script's reason for an unhealthy release into words.
func describeFailure(why string) string {
	word, detail, _ := strings.Cut(why, " ")
	switch word {
	case "exited":
		return "the app is not running"
	case "status":
		return "the health check got status " + detail
	case "late":
		return "the health check got no answer"
	case "failed":
		if detail == "refused" {
			return "the health check's connection was refused"
		}
		return "the health check got no usable answer"
	case "port":
		return "another process holds the health check's port, and would answer in the app's place"
	case "public":
		return "the app opened port " + detail + " beyond loopback, which public_ports does not declare"
	case "escaped":
		return "a process of the failed release could not be found, " +
			"and still holds a port; the app must stay in the foreground"
	case "start":
		return "the runner could not start the app"
	case "link", "commit":
		return "the switch could not be written to the disk"
	}
	return "the health check failed (" + why + ")"
}
