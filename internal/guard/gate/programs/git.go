package programs

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

const (
	gitLooks = `status ls-files ls-tree rev-parse rev-list describe check-ignore check-attr merge-base name-rev
		shortlog show-ref for-each-ref count-objects symbolic-ref cherry fsck version help var show-branch
		verify-commit verify-tag check-ref-format check-mailmap patch-id stripspace show-index verify-pack`
	gitReads   = "log show diff blame annotate grep cat-file whatchanged range-diff diff-tree diff-files diff-index"
	gitChanges = `add stage commit merge rebase cherry-pick revert reset stash tag branch switch notes reflog gc
		repack bisect format-patch archive bundle apply am hash-object update-index update-ref write-tree
		commit-tree read-tree sparse-checkout rerere lfs remote submodule fetch pull push clone ls-remote`
	gitWrites      = "checkout restore mv rm clean init worktree"
	gitSubcommands = gitLooks + " " + gitReads + " " + gitChanges + " " + gitWrites + " config"
	// Settings that name no program, file or host. Any other may.
	gitPlainSettings = `user.name user.email color.ui core.autocrlf core.quotepath core.filemode core.ignorecase
		commit.gpgsign tag.gpgsign init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote
		merge.conflictstyle diff.renames diff.algorithm advice.detachedhead gc.auto log.date`
)

var gitUsage = usage{
	text: `-m --message --format --pretty --grep --author --committer --since --until --after --before --date -S -G
		-L -e --sort --exclude --glob --trailer --prefix --src-prefix --dst-prefix --word-diff-regex`,
	read: "-F --file --contents", write: "--output --output-directory --directory --separate-git-dir",
	runs: "--exec --upload-pack --receive-pack --extcmd --open-files-in-pager --template " +
		"--unsafe-paths --pathspec-from-file --config",
}

func (c call) git() word {
	global := usage{
		text:    "-c --namespace",
		chdir:   "-C --work-tree",
		runs:    "--exec-path --config-env --git-dir",
		ordered: true,
	}
	l := global.parse(c.args)
	c = global.apply(c, l)
	for _, setting := range l.values("-c") {
		key, value, _ := strings.Cut(strings.ToLower(setting.Text), "=")
		idle := listed("core.pager core.editor sequence.editor", key) && listed(harmlessCommands, value)
		if !idle && !listed(gitPlainSettings, key) {
			c.Opaque(setting)
		}
	}
	if len(l.operands) == 0 {
		return shellscan.Unknown()
	}
	c.touch(Look, shellscan.Literal("."))
	c.name, c.args = l.operands[0].Text, l.operands[1:]
	if c.Everyday && c.isRoutineGit() {
		c.startsRoutine("git", gitWithoutText(l.operands))
		return c.gitSubcommand(nil)
	}
	if c.Everyday && c.onlyReadsGit() {
		c.args = asRevisions(c.args)
	}
	// Where the gate can ask what would be lost, or nothing can be, the command's name does not decide.
	var spared []*rules.Rule
	isScratch := c.inScratchRepository(l)
	if isScratch && c.name != "push" {
		spared = []*rules.Rule{rules.DiscardWork, rules.LoseWork, rules.RewriteHistory}
	} else if !l.has("--work-tree") && c.gitLosses() {
		spared = []*rules.Rule{rules.DiscardWork, rules.LoseWork}
	}
	if !isScratch {
		c.gitAborts()
	}
	matched := c.starts("git", gitWithoutText(l.operands), spared...)
	if !matched && !listed(gitSubcommands, c.name) {
		c.Programs[len(c.Programs)-1].Unknown = true // an alias may be any command
		return builder.follow(c)
	}
	return c.gitSubcommand(spared)
}

func (c call) inScratchRepository(global line) bool {
	isPlain := c.Everyday && c.cmd.Dir.Bounded() && !c.cmd.Dir.Glob && !global.has("--work-tree") && !c.linked
	return isPlain && c.IsScratch(c.cmd.Dir.Text) && !c.hasRunGit("worktree add")
}

// onlyReadsGit is true for a command that reads history, with values that an earlier git or gh may have printed.
func (c call) onlyReadsGit() bool {
	l := usage{}.parse(c.args)
	reads := listed(gitLooks, c.name) || listed(gitReads, c.name) || gitOnlyLists(c.name, firstText(l.operands), l)
	if !reads || c.name == "symbolic-ref" || l.has("--no-index --contents --untracked") {
		return false
	}
	c.spend(len(c.Programs))
	return slices.ContainsFunc(c.Programs, func(p Program) bool { return listed("git gh", p.Name) })
}

// asRevisions takes what is not known of the arguments for the names of commits.
func asRevisions(args []word) []word {
	args = slices.Clone(args)
	for i, arg := range args {
		if !arg.Fetched {
			args[i].Text = strings.ReplaceAll(arg.Text, shellscan.Hole, shellscan.Token)
		}
	}
	return args
}

// gitWithoutText drops messages, which no rule should take for options, and a dry run's force.
func gitWithoutText(args []word) []word {
	if args[0].Text == "clean" {
		if l := (usage{text: "-e --exclude"}).parse(args[1:]); l.has("-n --dry-run") && !l.has("--no-dry-run") {
			return args[:1]
		}
	}
	kept := args[:1:1]
	for i := 1; i < len(args); i++ {
		isMessage := args[i].Text == "-m" && listed("commit tag stash merge notes", args[0].Text)
		if isMessage || listed("--message --grep", args[i].Text) {
			i++
			continue
		}
		kept = append(kept, args[i])
	}
	return kept
}

func (c call) gitSubcommand(spared []*rules.Rule) word {
	u := gitUsage
	switch c.name {
	case "grep":
		u.pattern = "-e -f"
		u.read = "-f"
		u.runs += " -O"
		u.text = "-e -A -B -C -m"
	case "rebase":
		u.runs, u.text = u.runs+" -x -s", ""
	case "clone":
		u.runs, u.text = u.runs+" -u -c", "-b --branch --depth -o --filter"
	case "format-patch", "archive":
		u.write += " -o"
	case "mv", "rm", "checkout", "restore", "add", "branch", "diff", "ls-files", "blame": // here these take no value
		u.text = "--format --sort --exclude --date -L --word-diff-regex"
	}
	if c.runsGitsCommand() {
		return shellscan.Unknown()
	}
	if c.name == "apply" {
		c.takesBackDiff()
	}
	l := u.parse(c.args)
	u.apply(c, l)
	files := u.files(c, l)
	verb := firstText(files)
	c.meetsIf(slices.ContainsFunc(files, startsUnknown), rules.UnknownPath)
	c.gitSweeps(l, files)
	files = slices.DeleteFunc(slices.Clone(files), func(w word) bool { return strings.HasPrefix(w.Text, ":!") })
	switch {
	case c.name == "config":
		c.gitConfig(l)
	case listed(gitLooks, c.name), gitOnlyLists(c.name, verb, l):
		c.touch(Look, files...)
	case listed(gitReads, c.name):
		for _, lines := range l.values("-L") {
			if at := strings.LastIndex(lines.Text, ":"); at > 0 && c.name == "log" {
				c.touch(Read, lines.With(lines.Text[at+1:]))
			}
		}
		for _, file := range files {
			_, inCommit, _ := strings.Cut(file.Text, ":")
			c.touch(Read, file, file.With(inCommit))
		}
	case listed("fetch pull push clone ls-remote", c.name):
		c.gitTransfer(files)
	case listed("remote branch tag switch reset", c.name), l.has("--cached --staged") && !l.has("-W --worktree"):
		c.touch(Write, shellscan.Literal("."))
	case listed(gitWrites, c.name), c.name == "bundle":
		everything := slices.ContainsFunc(files, isEverything)
		if len(spared) == 0 {
			c.meetsIf(everything && !listed("init clean mv", c.name), rules.DiscardWork)
			c.meetsIf(c.overwritesChanges(l, files), rules.LoseWork)
		}
		if last := len(files) - 1; c.name == "mv" && last > 0 {
			loss := Loss{Path: files[last], Into: c.isFolder(files[last]), KeepsTarget: !l.has("-f --force")}
			c.lands(loss, files[:last])
		}
		c.touch(Write, append(files, shellscan.Literal("."))...)
	default:
		c.touch(Write, shellscan.Literal("."))
		c.touch(Read, files...)
	}
	return c.gitOutput(l, files)
}

// runsGitsCommand follows the command of git bisect run and git submodule foreach, and reports whether it is one.
func (c call) runsGitsCommand() bool {
	words := usage{ordered: true}.parse(c.args).operands
	phrase := c.name + " " + firstText(words)
	if phrase != "bisect run" && phrase != "submodule foreach" {
		return false
	}
	l := usage{ordered: true}.parse(words[1:])
	places := []call{c}
	if submodules := c.submodules(shellscan.Literal(c.Workspace), 0); c.name == "submodule" && len(submodules) > 0 {
		places = submodules
	}
	for _, place := range places {
		place.inlineShell(shellscan.Join(l.operands, " "), nil)
	}
	c.touch(Write, shellscan.Literal("."))
	return true
}

var submodulePath = pattern(`(?m)^\s*path\s*=\s*"?([^"\r\n]+)`)

// submodules gives the same call in each submodule that lies below a folder.
func (c call) submodules(top word, depth int) (places []call) {
	const maxDepth = 4
	text, found := c.textOf(shellscan.Literal(".gitmodules").In(top), maxManifest)
	if !found || depth == maxDepth || c.overBudget() {
		return nil
	}
	for _, match := range submodulePath().FindAllStringSubmatch(text.Text, -1) {
		folder := shellscan.Literal(strings.TrimSpace(match[1])).In(top)
		places = append(append(places, c.in(folder)), c.submodules(folder, depth+1)...)
	}
	return places
}

func isEverything(pathspec word) bool {
	return pathspec.Text != "" && listed(". : *", path.Clean(pathspec.Text))
}

func gitOnlyLists(subcommand, verb string, l line) bool {
	switch subcommand {
	case "branch", "tag":
		return verb == "" || l.has("-l --list --contains --merged --no-merged")
	case "remote", "reflog":
		return verb == "" || listed("show get-url", verb)
	}
	return listed("stash worktree submodule lfs notes", subcommand) && listed("list show status ls-files", verb)
}

func (c call) gitConfig(l line) {
	operands := l.operands
	sets := len(operands) > 1 && !l.has("--get --get-all --get-regexp")
	writes := sets || l.has("--unset --unset-all -e --edit --remove-section")
	if len(operands) > 0 && listed("get list set unset edit", operands[0].Text) {
		writes, operands = !listed("get list", operands[0].Text), operands[1:]
	}
	c.meetsIf(l.has("-f --file --blob"), rules.UnknownPath)
	c.meetsIf(writes && l.has("--global --system"), rules.ControlMachine)
	if writes && !listed(gitPlainSettings, strings.ToLower(firstText(operands))) {
		c.touch(Write, shellscan.Literal(".git/config"))
		if c.hasRunGit("worktree add") { // a worktree shares its settings
			c.touch(Write, shellscan.Literal(c.Workspace+"/.git/config"))
		}
	}
	if writes {
		c.touch(Write, shellscan.Literal("."))
	}
}

func (c call) gitTransfer(operands []word) {
	c.Changes = c.Changes || c.name != "ls-remote"
	if c.name == "pull" || (c.name == "clone" && len(operands) < 2) {
		c.touch(Write, shellscan.Literal("."))
	}
	for i, operand := range operands {
		switch host, _, remote := remoteFile(operand.Text); {
		case isURL(operand.Text):
			c.fetch(operand, c.name == "push")
		case strings.Contains(operand.Text, "::"):
			c.Opaque(operand)
		case remote && i == 0:
			c.connect(operand.With(host), "22", c.name == "push")
		case c.name == "clone" && i > 0, c.name == "push":
			c.touch(Write, operand)
		default:
			c.touch(Read, operand)
		}
	}
}

// isRevision leaves out what could be a path elsewhere or a hidden file, since rev-parse prints a path as it is.
func isRevision(w word) bool { return w.Known() && w.Text != "" && !strings.ContainsAny(w.Text, "/. ") }

func (c call) gitOutput(l line, files []word) word {
	switch {
	case c.name == "rev-parse" && l.has("--show-toplevel"):
		return shellscan.Literal(c.Workspace + "\n")
	case c.name == "rev-parse" && len(files) == 1 && isRevision(files[0]),
		listed("describe merge-base", c.name),
		l.has("--show-current --count"):
		return tokenLine
	case c.name == "ls-files" && !l.has("-s --stage --format"),
		c.name == "diff" && l.has("--name-only"),
		c.name == "grep" && l.has("-l"):
		names := []string{"*"}
		if c.name == "ls-files" && len(files) > 0 {
			names = nil
			for _, file := range files {
				names = append(names, file.Text)
			}
		}
		if l.has("-o --others -i --ignored") && (!l.has("--exclude-standard") || l.has("-i --ignored")) {
			return anyBelow(nil, names...)
		}
		return anyUnignored(nil, names...)
	}
	return shellscan.Unknown()
}

// isRoutineGit is true for a call that only reads from the project's own remotes. A URL is still judged as a host.
func (c call) isRoutineGit() bool {
	verb := firstText(usage{}.parse(c.args).operands)
	switch {
	case c.hasRunGit("remote add|set-url"):
		return false
	case c.name == "push":
		return isDryRun(c.args) && !slices.Contains(c.args, shellscan.Literal("--"))
	case c.name == "remote":
		return listed("update prune show", verb)
	case c.name == "submodule":
		return verb == "update" && !usage{}.parse(c.args).has("-f --force")
	case c.name == "lfs":
		return listed("fetch pull", verb)
	}
	return listed("fetch pull ls-remote clone", c.name)
}
