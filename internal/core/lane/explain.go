package lane

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// ErrLinkLost is the cause of a lane's error if the host has stopped answering altogether.
var ErrLinkLost = errors.New("the link was lost")

// An ending is what is known of a probe whose frame did not come back whole.
type ending struct {
	exit        Exit
	err         error // the lane's
	noise       evidence.Noise
	stopped     bool // we ended its input
	timedOut    bool // and did so because time was up
	readyInTime bool // the loader had started by then
}

func (e ending) explain(target targets.Target, probe probes.Probe, out *transcript) error {
	var err *report.Error
	again := fault.Ours("doctor %s", target.Name)
	switch {
	case e.stopped && !e.timedOut:
		return fault.New(report.Interrupted, again, "interrupted during the %s probe", probe.ID())
	case e.err != nil && !e.stopped, errors.Is(e.err, ErrLinkLost):
		return e.err
	case !e.readyInTime && fault.Is(e.err, report.BackendUnavailable):
		return e.err // the time went on getting a sandbox, and the lane knows at which step
	case out.overflow:
		err = fault.New(report.ProbeIncomplete, again,
			"the %s probe's answer was cut: it passed the limit of %d KiB, or %d KiB a line",
			probe.ID(), out.maxFacts>>10, maxFactLine>>10)
		err.Retriable = false
	case out.reason == "" && lacksProcesses(e.noise, out.facts):
		err = fault.New(report.ShellUnusable,
			fault.OnTarget("ulimit -u; ps -L -u %s | wc -l", cmp.Or(target.User, "root")),
			"the %s probe could not start a process: "+
				"the account is at its process limit, or the machine is out of memory", probe.ID())
	case out.reason == "deadline", e.stopped && (e.readyInTime || !backend.IsHost(target.Backend)):
		next := fault.Ours("doctor %s --timeout 2m", target.Name)
		err = fault.New(report.ProbeTimeout, next, "the %s probe did not finish in time", probe.ID())
	case closed(out.begun):
		err = fault.New(report.ProbeIncomplete, again,
			"the %s probe ended before its last line (%s)", probe.ID(), e.status())
	case closed(out.ready):
		err = e.explainLoader(target, probe)
	case !backend.IsHost(target.Backend):
		next := fault.Ours("show %s", target.Name)
		err = fault.New(report.ShellUnusable, next, "the sandbox did not start /bin/sh (%s)", e.status())
	default:
		err = e.explainLogin(target)
	}
	for line := range strings.Lines(e.noise.Text) {
		if len(err.Details) == 5 {
			err.Details = append(err.Details, fmt.Sprintf("(cut; %d lines in all)", e.noise.Lines))
			break
		}
		err.Details = append(err.Details, "the target printed: "+strings.TrimSpace(line))
	}
	return err
}

// lacksProcesses knows how dash, bash, BusyBox, zsh and tcsh say that a fork failed. Once a
// probe has begun it prints no errors, so then only a low limit among its facts can tell.
func lacksProcesses(noise evidence.Noise, facts evidence.Facts) bool {
	forkFailed := mentions(noise, "cannot fork", "can't fork", "fork: ", "fork failed", "no more processes")
	return forkFailed || facts.HasLowProcessLimit()
}

func mentions(noise evidence.Noise, phrases ...string) bool {
	text := strings.ToLower(noise.Text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func (e ending) status() string {
	if e.exit.Cause != "" {
		return fmt.Sprintf("exit %d, at its %s limit", e.exit.Code, e.exit.Cause)
	}
	return fmt.Sprintf("exit %d", e.exit.Code)
}

// startupFiles shows the ends of the files that a shell reads before our command.
func startupFiles(target targets.Target) report.Next {
	const files = ".bashrc .zshenv .cshrc .tcshrc .config/fish/config.fish .ssh/rc"
	return fault.OnTarget(`sudo -u %s -H sh -c 'cd && tail -n 20 `+files+` 2>/dev/null'`, target.User)
}

func notAuthorized(target targets.Target) *report.Error {
	return fault.New(report.ChecksNotAuthorized, fault.Ours("authorize %s", target.Name),
		"the key is locked to other questions than these, so the host answered none. "+
			"After an upgrade or a change to checks or logs, run authorize again and replace its line in authorized_keys")
}

// explainLoader is for a loader that started, and did not run the probe.
func (e ending) explainLoader(target targets.Target, probe probes.Probe) *report.Error {
	switch {
	case e.stopped && e.exit.Code == exitCutShort:
		return fault.New(report.ShellUnusable, startupFiles(target),
			"a start-up file of %s reads standard input to its end, so no probe can arrive", target.User)
	case e.stopped:
		return fault.New(report.ShellUnusable, startupFiles(target),
			"the start-up files of %s used up all the time", target.User)
	case e.exit.Code == exitCutShort:
		return fault.New(report.ShellUnusable, startupFiles(target),
			"standard input ended before the probe arrived; a start-up file or wrapper redirects it")
	case e.exit.Code == exitNotGranted:
		return notAuthorized(target)
	case e.exit.Code == exitNoHashTool:
		return fault.New(report.ShellUnusable, fault.OnTarget("command -v sed sha256sum shasum openssl busybox"),
			"the probe can't be verified, so nothing ran: "+
				"the target needs sed, and one of sha256sum, shasum, openssl and busybox")
	case e.exit.Code == exitWrongHash && backend.IsHost(target.Backend):
		return fault.New(report.ProbeHashMismatch, fault.Ours("authorize %s", target.Name),
			"the host refused the %s probe's hash, and ran nothing. If the key is locked to our probes, "+
				"its line is from a release that lacks this one: "+
				"run authorize again and replace its line in authorized_keys. "+
				"Otherwise the probe was altered on its way", probe.ID())
	case e.exit.Code == exitWrongHash:
		return fault.New(report.ProbeHashMismatch, fault.Ours("probe show %s", probe.ID()),
			"the %s probe was altered on its way, and nothing ran", probe.ID())
	}
	return fault.New(report.ProbeIncomplete, fault.Ours("doctor %s", target.Name),
		"the %s probe did not start (%s)", probe.ID(), e.status())
}

// explainLogin is for a login that never started the loader. What the host printed
// only picks the error, and can never turn it into a pass.
func (e ending) explainLogin(target targets.Target) *report.Error {
	said := func(phrases ...string) bool { return mentions(e.noise, phrases...) }
	user := target.User
	setShell := fault.OnTarget("sudo usermod -s /bin/sh %s", user)
	const authorizedKeys = `"$(getent passwd %s | cut -d: -f6)/.ssh/authorized_keys"`
	findForced := fault.OnTarget(`sudo grep -rniE 'ForceCommand|command=' /etc/ssh/sshd_config* `+authorizedKeys, user)
	findEither := report.Next{On: report.Target, Command: startupFiles(target).Command + "; " + findForced.Command}
	switch {
	case said("account is currently not available", "account is not available"):
		return fault.New(report.AccountUnavailable, setShell, "the login shell of %s is nologin", user)
	case said("password change required", "password has expired", "required to change your password"):
		return fault.New(report.AccountUnavailable, fault.OnTarget(`sudo chage -d "$(date +%%F)" %s`, user),
			"the password of %s has expired, which stops commands even with a key", user)
	case said("sftp connections only"):
		return fault.New(report.ForcedCommand, findForced, "%s may only use sftp", user)
	case said("exec: restricted", "restricted: cannot", "unrecognized command"):
		return fault.New(report.ShellUnusable, setShell,
			"the login shell of %s is restricted, and won't start /bin/sh", user)
	case said("open terminal failed", "must be connected to a terminal"):
		return fault.New(report.ShellUnusable, findEither,
			"a start-up file of %s runs tmux or screen at each login, which needs a terminal; "+
				"start it only in an interactive shell. A forced command may do the same", user)
	case said("is not recognized as"):
		return fault.New(report.ShellUnusable, fault.Ours("remove %s", target.Name),
			"the host runs Windows, and has no POSIX shell for the probes")
	case said("/bin/sh: no such file", "/bin/sh: not found", "unknown command", "invalid input", "syntax error"):
		return fault.New(report.ShellUnusable, fault.OnTarget("getent passwd %s; ls -l /bin/sh", user),
			"the login of %s can't start a POSIX /bin/sh (%s)", user, e.status())
	case e.stopped && e.err == nil:
		return fault.New(report.ShellUnusable, startupFiles(target),
			"the login of %s read its input and never ran our command: "+
				"a start-up file execs another shell, or a forced command does", user)
	case e.stopped:
		return fault.New(report.ShellUnusable, startupFiles(target),
			"logged in, but the shell of %s did not start our command in time: "+
				"a start-up file or a forced command hangs", user)
	case e.noise.Lines == 0 && e.exit.Code != 0:
		return fault.New(report.AccountUnavailable, fault.OnTarget("getent passwd %s", user),
			"the login of %s ended at once without a word (%s): "+
				"its shell is /bin/false, or a start-up file or forced command exits", user, e.status())
	}
	return fault.New(report.ForcedCommand, findEither,
		"the server ran something other than our command (%s): %s has a forced command, or a start-up file that exits",
		e.status(), user)
}
