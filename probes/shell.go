package probes

import (
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

func judgeShell(x exam) report.Check {
	if x.Noise.Lines == 0 {
		if !x.done("shell") {
			return x.skip("the probe did not get this far")
		}
		return x.pass("start-up files print nothing")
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
		"the login prints %s, which can break scp and rsync: %q", counted(x.Noise.Lines, "line"), brief(first))
}
