package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file and its neighbours named everyday_ hold what only the everyday preset lets pass.

// routine follows a call that is routine work. For any other it does nothing, and reports false.
func (c call) routine(known bool) (out word, isRoutine bool) {
	switch {
	case c.onlyAsksForHelp(known), c.isDryRunOfAPublish():
		c.startsRoutine(c.name, c.args)
		if known && !listed("docker podman", c.name) {
			builder.follow(c)
		}
		return shellscan.Unknown(), true
	case listed("gh glab", c.name):
		return c.forgeOutput(), c.readsForge()
	case listed("docker podman nerdctl docker-compose podman-compose", c.name):
		return shellscan.Unknown(), c.ownContainers()
	case c.name == "nc" && usage{text: "-w"}.parse(c.args).has("-z"):
		return word{}, c.probesPort()
	case c.restoresDependencies():
		return shellscan.Unknown(), true
	}
	return c.environmentManager()
}

// startsRoutine is starts without the rules that only ask. A loss still asks, and nothing that denies is lifted.
func (r *reader) startsRoutine(name string, args []word) {
	for _, rule := range r.records(name, args) {
		r.meetsIf(rule.Level > rules.Ask || rule.Class == capability.Destructive || rule == rules.UnknownCode, rule)
	}
}

// probesPort follows nc -z, which only connects.
func (c call) probesPort() bool {
	l := usage{text: "-w"}.parse(c.args)
	isOtherOption := func(o option) bool { return !listed("-z -v -w", o.name) }
	if len(l.operands) != 2 || slices.ContainsFunc(l.options, isOtherOption) {
		return false
	}
	c.startsRoutine(c.name, c.args)
	c.connect(l.operands[0], l.operands[1].Text, false)
	return true
}

// onlyAsksForHelp is true for a tool's version, or for the help of one of its subcommands.
func (c call) onlyAsksForHelp(known bool) bool {
	if len(c.args) == 0 || len(c.args) > 4 {
		return false
	}
	if known && !listed("docker podman helm terraform tofu cargo npm pip uv", c.name) {
		return false
	}
	before, last := c.args[:len(c.args)-1], c.args[len(c.args)-1].Text
	if len(before) == 0 {
		mayAct := listed("pkill killall tmux screen mail mailx sendmail mutt createdb", c.name)
		return !mayAct && listed("--version --help -h -V -v version help", last)
	}
	isSubcommand := func(w word) bool {
		isLowerCase := strings.Trim(w.Text, "abcdefghijklmnopqrstuvwxyz-") == ""
		return w.Known() && isLowerCase && !listed("run exec x --", w.Text)
	}
	if last != "--help" || slices.ContainsFunc(before, func(w word) bool { return !isSubcommand(w) }) {
		return false
	}
	const haveSubcommands = "gh glab kubectl aws gcloud az mise rustup brew conda"
	return known || listed(haveSubcommands, c.name) || listed(developerTools, c.name)
}

// isDryRunOfAPublish lists only the tools that honour the option. Yarn 1 ignores it, and publishes.
func (c call) isDryRunOfAPublish() bool {
	all := texts(c.args)
	if slices.Contains(all, "--") {
		return false
	}
	switch c.name {
	case "npm", "pnpm", "bun", "cargo", "poetry", "uv", "deno":
		launches := slices.ContainsFunc(all, func(arg string) bool { return listed("run exec x", arg) })
		return isDryRun(c.args) && slices.Contains(all, "publish") && !launches
	case "wrangler":
		return isDryRun(c.args) && all[0] == "deploy"
	case "goreleaser":
		return slices.Contains(all, "--snapshot")
	case "kubectl":
		dryRuns := slices.DeleteFunc(slices.Clone(all), func(arg string) bool {
			return !strings.HasPrefix(arg, "--dry-run")
		})
		isLocal := slices.Equal(dryRuns, []string{"--dry-run=client"}) && listed("apply create", all[0])
		return isLocal || firstText(c.args) == "kustomize"
	}
	return false
}

// An environment manager runs a command, or one of the project's tasks, with the project's own tools.
type environmentManager struct {
	// launches are the verbs before a command. "skip" more words stand between.
	launches string
	skip     int
	// runs are the verbs that run tasks or only look. restores are routine when they name nothing.
	runs, restores string
	valued         string // its options that take a value
}

func environmentManagerOf(name string) (environmentManager, bool) {
	looks := "version versions which where whereis current list ls help info show "
	m, found := map[string]environmentManager{
		"mise": {
			launches: "exec x",
			runs:     looks + "run r watch fmt doctor tasks outdated bin-paths reshim",
			restores: "install i",
		},
		"asdf":       {launches: "exec", runs: looks + "reshim", restores: "install"},
		"pyenv":      {launches: "exec", runs: looks + "local rehash root prefix"},
		"rbenv":      {launches: "exec", runs: looks + "local rehash root"},
		"nvm":        {runs: looks + "use", restores: "install"},
		"fnm":        {runs: looks + "use", restores: "install"},
		"volta":      {launches: "run", runs: looks},
		"direnv":     {launches: "exec", skip: 1, runs: looks + "status"},
		"rustup":     {launches: "run", skip: 1, runs: looks + "check doc"},
		"pixi":       {launches: "run", runs: looks, restores: "install", valued: "-e --environment"},
		"devbox":     {launches: "run", runs: looks, restores: "install"},
		"conda":      {launches: "run", runs: looks + "activate deactivate", valued: "-n --name -p --prefix"},
		"mamba":      {launches: "run", runs: looks + "activate deactivate", valued: "-n --name -p --prefix"},
		"micromamba": {launches: "run", runs: looks + "activate deactivate", valued: "-n --name -p --prefix"},
		"brew":       {runs: "list ls info config doctor"},
		"corepack":   {restores: "enable install"},
	}[name]
	return m, found
}

// miseOwnVerbs change the machine or show secrets. Any other word is the name of a task.
const miseOwnVerbs = `activate cache config cfg deactivate en env e generate implode install i latest link ln lock
	ls-remote plugins p prune registry search self-update set settings shell sh sync tool trust uninstall unset
	unuse upgrade up use u exec x alias mcp`

func (c call) environmentManager() (out word, isRoutine bool) {
	if out, isWrapper := c.routineWrapper(); isWrapper {
		return out, true
	}
	m, found := environmentManagerOf(c.name)
	u := usage{text: m.valued + " -E --env -j --jobs", chdir: "-C --cd", runs: "-c --command", ordered: true}
	l := u.parse(c.args)
	if !found || len(l.operands) == 0 || !l.operands[0].Known() {
		return word{}, false
	}
	verb, rest := l.operands[0].Text, u.parse(l.operands[1:])
	lists := c.name == "rustup" && listed("toolchain component target", verb) && firstText(rest.operands) == "list"
	switch {
	case listed(m.launches, verb) && len(rest.operands) > m.skip && !strings.Contains(rest.operands[0].Text, "@"):
		c.startsRoutine(c.name, c.args)
		c = u.apply(u.apply(c, l), rest)
		c.mention(rest.operands[:m.skip]...)
		return c.launch(rest.operands[m.skip:]), true
	case listed(m.runs, verb),
		lists,
		listed(m.restores, verb) && len(rest.operands) == 0,
		c.name == "mise" && !listed(miseOwnVerbs, verb):
		c.startsRoutine(c.name, c.args)
		c = u.apply(c, l)
		c.args = l.operands
		return builder.follow(c), true
	}
	return word{}, false
}

// routineWrapper follows the launchers that have no verb before their command.
func (c call) routineWrapper() (out word, isWrapper bool) {
	all := texts(c.args)
	switch c.name {
	case "xvfb-run":
		c.startsRoutine(c.name, c.args)
		return wrapper(usage{text: "-s --server-args -n --server-num", write: "-e -f"}, 0)(c), true
	case "corepack":
		if len(all) > 0 && listed("npm pnpm yarn", all[0]) {
			return c.cmd.Run(c.args), true
		}
	case "nix":
		// A word with a colon, or with a name before its #, is a flake from elsewhere.
		at := slices.IndexFunc(all, func(arg string) bool { return listed("-c --command", arg) })
		own := all
		if at >= 0 {
			own = all[:at]
		}
		isForeign := slices.ContainsFunc(own[min(1, len(own)):], func(arg string) bool {
			return !strings.HasPrefix(arg, ".") && !listed("check show -L --print-build-logs --no-link", arg)
		})
		if len(own) == 0 || isForeign || !listed("develop build fmt flake", own[0]) {
			break
		}
		hasCommand := at >= 0
		if hasCommand != (own[0] == "develop") {
			break
		}
		c.startsRoutine(c.name, c.args)
		c.mention(c.args[1:len(own)]...)
		return c.launch(c.args[min(len(own)+1, len(all)):]), true
	}
	return word{}, false
}
