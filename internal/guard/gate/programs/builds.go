package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file has the build tools that need more than the usage that they all share.

func (c call) make() word {
	l := usage{text: "-f --file --makefile"}.parse(c.args)
	for _, makefile := range l.values("-f --file --makefile") {
		if makefile.Text == "-" || strings.HasPrefix(makefile.Text, "/dev/") {
			c.Opaque(c.output(makefile))
		}
	}
	var others []word
	for _, arg := range c.args {
		if name, value, assigns := strings.Cut(arg.Text, "="); assigns && listed(toolVariables, name) {
			c.buildTool(arg.With(value), c.cmd.Dir)
		} else {
			others = append(others, arg)
		}
	}
	c.readsMakefile()
	c.args = others
	return builder.follow(c)
}

// coverage follows a tool whose operands are a command to measure, or else a subcommand of its own.
func (c call) coverage() word {
	operands := usage{text: "-r --reporter -x --exclude -n --include", ordered: true}.parse(c.args).operands
	if len(operands) > 0 && !listed("report check-coverage merge instrument", operands[0].Text) {
		c.cmd.Run(operands)
	}
	return builder.follow(c)
}

func (c call) goTool() word {
	operands := usage{text: "-C", single: true}.parse(c.args).operands
	switch firstText(operands) {
	case "env":
		if c.Everyday && len(operands) == 2 {
			if folder, known := c.goFolder(operands[1].Text); known {
				return shellscan.Literal(folder + "\n")
			}
		}
		return shellscan.Unknown()
	case "version", "doc", "help":
		return shellscan.Unknown()
	case "install":
		if strings.Contains(shellscan.Join(operands, " ").Text, "@") {
			return c.installer()
		}
	case "list":
		builder.withText("-f").follow(c)
		if !slices.ContainsFunc(c.args, func(w word) bool { return strings.HasPrefix(w.Text, "-") }) {
			return word{Text: "./" + shellscan.Token + "*\n", Glob: true} // packages, which are no files
		}
		return shellscan.Unknown()
	}
	return builder.follow(c)
}

// goFolder is where go env usually leads. Only the kind of place matters to the gate.
func (c call) goFolder(variable string) (folder string, known bool) {
	folder, known = map[string]string{
		"GOPATH":     c.Home + "/go",
		"GOBIN":      c.Home + "/go/bin",
		"GOMODCACHE": c.Home + "/go/pkg/mod",
		"GOCACHE":    c.Home + "/.cache/go-build",
		"GOROOT":     "/usr/local/go",
		"GOOS":       shellscan.Token,
		"GOARCH":     shellscan.Token,
	}[variable]
	return folder, known
}
