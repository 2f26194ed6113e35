package deploy

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// errOneFolder is the cause of the refusal of two targets that have one folder.
var errOneFolder = errors.New("another of these targets has the very same folder")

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
		return fault.New(report.DeployLocked, releases, "another deploy of %s is still at work in its folder", a.Name)
	case "changed":
		return refuse(releases,
			"the releases of %s have changed since the plan was made; give the command again", a.Name)
	case "foreign", "home":
		return refuse(fault.OnTarget("ls -lA %s", a.Path),
			"%s is not a folder that we made for %s; a first deploy needs a path that is new, or holds only shared/",
			a.Path, a.Name)
	case "twice":
		return refuse(fault.OnTarget("df %s", a.Path),
			"%w, %s, so each would undo the other; deploy to one of them, or give each its own", errOneFolder, a.Path)
	case "not-folder":
		return refuse(fault.OnTarget("ls -ld %s", a.Path+"/"+detail),
			"someone has altered %s: %s is a file or a link, where we keep a folder", a.Path, detail)
	case "not-link":
		return refuse(fault.OnTarget("ls -ld %s", a.Path+"/current"),
			"someone has altered %s: current is not our link, but a file or a folder; move it away", a.Path)
	case "moved-link":
		return refuse(fault.OnTarget("rm -i %s", a.Path+"/current"),
			"someone has altered %s: current leads to %s, and not to the release that we left live; "+
				"remove the link, and the next deploy or rollback makes it again", a.Path, detail)
	case "read-only":
		return fault.New(report.DeployNotStarted, fault.OnTarget("ls -ld %s", detail),
			"this account may not write in %s", detail)
	case "shared-both":
		return refuse(fault.OnTarget("diff -rq %s %s", a.Path+"/current/"+detail, a.Path+"/shared/"+detail),
			"the live release has data at %[1]s, and shared/%[1]s is there already. Neither is overwritten: "+
				"merge them in shared/, and move the first away", detail)
	case "shared-fixed":
		return refuse(fault.OnTarget("ls -ld %s", a.Path+"/current/"+detail),
			"%[1]s in the live release is a mount or a link, or holds a mount, so it can't be moved; "+
				"put that at shared/%[1]s in its place", detail)
	case "mv":
		return refuse(fault.OnTarget("mv --version"), "the host's mv can't replace a link, which a switch needs")
	case "unrepaired":
		return fault.New(report.DeployNotStarted, fault.OnTarget("ls -la %s", a.Path),
			"an interrupted deploy could not be undone, so no other can begin")
	case "login-kills":
		return refuse(fault.OnTarget("loginctl show-user | grep ^Kill"),
			`logind ends this account's processes at logout (KillUserProcesses), so the app would die `+
				`with our login; use runner = "systemd"`)
	case "system":
		return refuse(fault.OnTarget("uname -a; ls /proc"), "a deploy needs Linux, with /proc")
	case "tool":
		return refuse(fault.OnTarget("echo $PATH"), "a deploy of %s needs %s, which the host lacks", a.Name, detail)
	case "unit":
		return refuse(fault.OnTarget("systemctl --user cat %s", "spark-remote-"+a.Name),
			"a unit of this name serves another path; stop it and remove its file first")
	case "linger":
		return refuse(fault.OnTarget("sudo loginctl enable-linger %s", detail),
			"linger is off for this account, so systemd would stop the app at logout; an administrator turns it on")
	case "env-missing":
		return refuse(fault.OnTarget("mkdir -p %s && (umask 077; ${EDITOR:-vi} %s)", path.Dir(envFile), envFile),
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
	case "stopped":
		return fault.New(report.DeployNotStarted, releases, "the host got no order to switch, so it gave the release up")
	case "write", "unpack":
		return fault.New(report.DeployNotStarted, fault.OnTarget("df -h; ls -ld %s", a.Path),
			"the release could not be written whole in %s: the disk is full, or the upload was cut", a.Path)
	}
	return fault.New(report.DeployNotStarted, releases, "the host stopped before the switch (%s)", problem)
}

// explainScript says what a locked key lacks.
func (a App) explainScript(err error, target string) error {
	next := fault.Ours("authorize %s --deploy %s", target, a.Name)
	switch {
	case fault.Is(err, report.ProbeHashMismatch):
		return fault.New(report.PolicyDenied, next, "the key is locked, and its line does not allow this version's "+
			"deploy scripts. An earlier version's are never run, since they can delete an app's data; replace the line")
	case fault.Is(err, report.ChecksNotAuthorized):
		return fault.New(report.PolicyDenied, next,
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
	case "loop":
		return "the app is in a crash loop, and systemd has restarted it " + detail + " times"
	case "lingers":
		return "a process of the release before it could not be stopped"
	case "shared":
		return detail + " could not be moved into shared/ and linked"
	case "lost":
		return "it has lost the file " + strings.ReplaceAll(detail, "\x01", "\n")
	case "":
		return "its files could not be checked"
	case "moved":
		return "someone has moved the link current"
	case "ended":
		return "the host told the deploy to end before the app was healthy"
	case "link":
		return "the link current could not be replaced"
	case "commit":
		return "the switch could not be written to the disk"
	}
	return "the health check failed (" + why + ")"
}
