package judge

import (
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

func judgeShell(x exam) report.Check {
	if x.Noise.Lines == 0 {
		if !x.done("shell") {
			return x.skip("the probe did not get this far")
		}
		return x.pass("start-up files print nothing")
	}
	switch noise := x.Noise.Text; {
	case strings.Contains(noise, "Could not chdir to home directory"), strings.Contains(noise, "Failed chdir"):
		if strings.Contains(noise, "Permission denied") {
			next := fault.OnTarget("sudo chown %[1]s ~%[1]s && sudo chmod u+rwx ~%[1]s", x.user())
			return x.warn(next, "%s may not enter its own home folder", x.user())
		}
		return x.warn(fault.OnTarget("sudo mkhomedir_helper %s", x.user()),
			"the home folder of %s is missing", x.user())
	case strings.Contains(noise, "cannot change locale"), strings.Contains(noise, "Setting locale failed"):
		return x.warn(fault.OnTarget(
			"locale -a; grep -s -e LANG -e LC_ /etc/default/locale /etc/locale.conf /etc/environment"),
			"the login asks for a locale that is not installed, and its warning can break scp and rsync")
	}
	// The file that each shell reads even when it only runs a command.
	file := "~/.bashrc"
	switch path.Base(x.text("login-shell")) {
	case "zsh":
		file = "~/.zshenv"
	case "fish":
		file = "~/.config/fish/config.fish"
	case "csh", "tcsh":
		file = "~/.cshrc"
	}
	first, _, _ := strings.Cut(x.Noise.Text, "\n")
	return x.warn(fault.OnTarget("${EDITOR:-vi} %s", file),
		"the login prints %s, which can break scp and rsync: %q", excerpt.Count(x.Noise.Lines, "line"), brief(first))
}
