package programs

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/codescan"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

var manager = usage{
	text:    "--filter -F -w --workspace --python",
	chdir:   "--prefix -C --dir --cwd --directory --project",
	runs:    "-c --call --script-shell --node-options",
	ordered: true,
}

// launcherOptions take a value, which must not be taken for the command of uv run or one of its kin.
const launcherOptions = `--with --extra --group --no-extra --no-group --only-group --package --env-file -p
	--python-platform --color`

func (c call) packageManager() word {
	l := manager.parse(c.args)
	c = manager.apply(c, l)
	if len(l.operands) == 0 {
		c.meetsIf(listed("yarn bundle", c.name) && !l.has("-v -h"), rules.PackageInstall)
		if listed("bun deno", c.name) && !l.has("-v -h") {
			c.Opaque(c.output())
		}
		return shellscan.Unknown()
	}
	verb, rest := l.operands[0], l.operands[1:]
	runsTools := listed("uv poetry pdm pipenv hatch rye", c.name)
	switch _, isTool := catalogue()[verb.Text]; {
	case !verb.Known(),
		listed("bun deno", c.name) && l.has("-e -p --eval --print"),
		listed("shell repl explore", verb.Text):
		c.Opaque(verb)
	case c.name == "deno" && verb.Text == "eval":
		c.inline()
		return c.scanned(codescan.JavaScript)(shellscan.Join(usage{}.parse(rest).operands, "\n"), nil)
	case listed("exec x", verb.Text) && listed("npm bun", c.name):
		c.args = rest
		return c.npx()
	case verb.Text == "exec", verb.Text == "run" && runsTools:
		inner := manager.withText(launcherOptions).parse(rest)
		c.meetsIf(inner.has("--with"), rules.InstallAndRun)
		c = manager.withText("--env-file").apply(c, inner) // the program loads it, and shows nothing
		if len(inner.operands) > 0 && strings.HasSuffix(inner.operands[0].Text, ".py") {
			return c.script(inner.operands, c.scanned(codescan.Python))
		}
		return c.launch(inner.operands)
	case listed("yarn pnpm", c.name) && isTool && listed("node sh bash npx python sudo curl wget", verb.Text):
		return c.cmd.Run(l.operands)
	case c.name == "npm" && verb.Text == "init": // with a name, it is npx create-NAME
		c.meetsIf(len(manager.parse(rest).operands) > 0, rules.InstallAndRun)
	}
	c.args = l.operands
	return c.installer()
}

// installer notes the names of the packages that a command installs.
func (c call) installer() word {
	operands := usage{text: "-r --requirement -e"}.parse(c.args).operands
	at := slices.IndexFunc(operands, func(w word) bool { return listed("install i add", w.Text) })
	if at >= 0 && at < 2 {
		for _, operand := range operands[at+1:] {
			c.Installs = append(c.Installs, packageName(operand.Text))
		}
	}
	onlyLists := listed("list ls show freeze why tree check", firstText(operands))
	if onlyLists && c.name != "cargo" && c.name != "yarn" {
		return shellscan.Unknown()
	}
	return builder.follow(c)
}

// packageName drops a scope, a module's path, extras and a version.
func packageName(spec string) string {
	spec = strings.TrimPrefix(spec, "@")
	return strings.ToLower(path.Base(spec[:strings.IndexAny(spec+"@", "@=<>~![")]))
}

func (c call) npx() word {
	u := usage{text: "-p --package", runs: "-c --call --shell", ordered: true}
	l := u.parse(c.args)
	u.apply(c, l)
	if len(l.operands) == 0 {
		c.Opaque(c.output())
		return word{}
	}
	// A tool that is known is taken to be the project's own copy. Any other would be downloaded.
	tool := l.operands[0].Text
	_, known := catalogue()[tool]
	isOwn := c.Everyday && (listed(developerTools, tool) || c.hasOwnCopy(tool))
	mayDownload := !known && !isOwn && !l.has("--no-install --no")
	if mayDownload || l.has("-y --yes -p --package") {
		c.meets(rules.InstallAndRun)
	}
	c.Builds = true
	if !known {
		c.name, c.args = packageName(tool), l.operands[1:]
		return c.follow(true)
	}
	return c.cmd.Run(l.operands)
}

// launch follows a command that is taken from the project's own environment.
func (c call) launch(command []word) word {
	c.Builds = true
	if len(command) == 0 {
		return word{}
	}
	_, known := catalogue()[BareName(command[0].Text)]
	// Some launchers also take the name of a task here.
	c.meetsIf(!known && !isDryRun(command) && namesRelease(path.Base(command[0].Text)), rules.ReleaseScript)
	c.nextIsOwnTool = c.Everyday && !listed(remoteTools, BareName(command[0].Text))
	return c.cmd.Run(command)
}
