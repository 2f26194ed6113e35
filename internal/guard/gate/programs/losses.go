package programs

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// A LossKind says how a file's contents would go.
type LossKind int

// The kinds of loss.
const (
	Overwritten LossKind = iota + 1 // through a link too
	Unlinked                        // unless it is a folder
	Removed                         // with all that is below it
	CopiedOnto
	MovedOnto
	Unpacked // the archive From, into the folder Path
	// Git does these, to the tracked files and to the others.
	Reverted
	Cleaned
	CleanedWithIgnored
	// Git gives up a merge or the like. It reverts the files that are staged or in conflict, or else all of them.
	Aborted
	AbortedHard
)

// A Loss is a place whose present contents a command would throw away. The gate asks git whether that matters.
type Loss struct {
	Kind LossKind
	Path word // absolute; for git, the folder that it works in
	// From is what is copied or moved. With Into, it lands in Path under its own name.
	// KeepsTarget says that what is there already is not lost.
	From              word
	Into, KeepsTarget bool
	// Unpacking drops the first Strip folders of each member's name or, with Flattens, all of them.
	Strip    int
	Flattens bool
	// Bytes is the size of what overwrites the file, or zero if that is not known.
	Bytes int64
	// Pathspec selects git's files.
	Pathspec string
	// Rule is met in place of the usual one. It may be nil.
	Rule *rules.Rule
}

// A move, or a link, is one that the script itself has made.
type move struct{ from, to word }

func (c call) loses(kind LossKind, files ...word) {
	for _, file := range files {
		c.lose(kind, file, c.cmd.Dir)
	}
}

func (r *reader) lose(kind LossKind, file, dir word) {
	if file.Text == "" || isStream(file) || r.overBudget() {
		return
	}
	for _, one := range eachLine(file) {
		full := one.In(dir)
		if !r.hasMovedAway(full) {
			r.Losses = append(r.Losses, Loss{Kind: kind, Path: full})
		}
		r.loseMoved(full)
		r.loseLinked(kind, full, r.links)
	}
}

// loseLinked follows a path through the links that the script has made, the latest first.
func (r *reader) loseLinked(kind LossKind, file word, links []move) {
	r.spend(len(links) * workPerPath)
	name := path.Clean(file.Text)
	if kind == Overwritten || hasAnySuffix(file.Text, "/", "/.") {
		name += "/"
	}
	for i, link := range slices.Backward(links) {
		if rest, leadsThrough := strings.CutPrefix(name, path.Clean(link.to.Text)+"/"); leadsThrough && !r.overBudget() {
			behind := file.With(link.from.Text + "/" + rest)
			if kind == Overwritten {
				behind.Text = path.Clean(behind.Text)
			}
			r.Losses = append(r.Losses, Loss{Kind: kind, Path: behind})
			r.loseLinked(kind, behind, links[:i])
		}
	}
}

// unpacks notes that an archive's members land in the folder of a loss.
func (c call) unpacks(archive word, loss Loss) {
	loss.Kind, loss.Path, loss.From = Unpacked, loss.Path.In(c.cmd.Dir), archive.In(c.cmd.Dir)
	if isStream(archive) || c.hasUsed(Write, loss.From) || c.hasUsed(Download, loss.From) {
		loss.From = shellscan.Unknown()
	}
	c.Losses = append(c.Losses, loss)
}

// emptiesOutput notes the folder that a tool is told to empty before it fills it.
func (c call) emptiesOutput(l line, outputs []word) {
	makesEnvironment := c.name == "virtualenv" || slices.Contains(c.cmd.Args, shellscan.Literal("venv"))
	if makesEnvironment && len(l.values("--clear")) > 0 {
		c.loses(Removed, l.operands...)
	}
	if len(l.values("--clean --clear --emptyOutDir --delete-dir-on-start")) > 0 {
		c.loses(Removed, outputs...)
	}
}

// takesBackDiff notes a patch that is applied in reverse and kept in no file, as in git diff | git apply -R.
func (c call) takesBackDiff() {
	l := usage{text: "-p -i --input"}.parse(c.args)
	isPiped := len(l.operands) == 0 || isStream(l.operands[0])
	changesFiles := !l.has("--check --cached --dry-run --stat -i --input")
	if l.has("-R --reverse") && isPiped && changesFiles && c.hasRunGit("diff") {
		c.Losses = append(c.Losses, Loss{Kind: Reverted, Path: c.cmd.Dir, Pathspec: ":/", Rule: rules.DiscardWork})
	}
}

// loseMoved follows what the script has moved to a path, or below it. The disk does not show that yet.
func (r *reader) loseMoved(file word) {
	r.spend(len(r.moves) * workPerPath)
	name := path.Clean(file.Text) + "/"
	for _, m := range r.moves {
		to := path.Clean(m.to.Text) + "/"
		overlaps := strings.HasPrefix(to, name) || strings.HasPrefix(name, to) || !file.Known()
		if overlaps && !r.overBudget() {
			r.Losses = append(r.Losses, Loss{Kind: Removed, Path: m.from})
		}
	}
}

func (r *reader) hasMovedAway(file word) bool {
	return slices.ContainsFunc(r.moves, func(m move) bool { return path.Clean(m.from.Text) == path.Clean(file.Text) })
}

// hasUsed reports whether the script has already done this to a file.
func (r *reader) hasUsed(how Access, file word) bool {
	r.spend(len(r.Files))
	return !r.overBudget() && slices.Contains(r.Files, File{file, how})
}

// lands notes that each source is copied or moved to the path of a loss.
func (c call) lands(loss Loss, sources []word) {
	loss.Kind, loss.Path = CopiedOnto, loss.Path.In(c.cmd.Dir)
	if c.name == "mv" {
		loss.Kind = MovedOnto
	}
	for _, source := range sources {
		for _, one := range eachLine(source) {
			loss.From = one.In(c.cmd.Dir)
			c.landsOne(loss)
		}
	}
}

func (c call) landsOne(loss Loss) {
	c.spend(pathWork(loss.Path.Text) + len(c.moves)*workPerPath)
	if c.overBudget() {
		return
	}
	to := loss.Path
	if loss.Into {
		to = to.With(path.Join(to.Text, path.Base(loss.From.Text)))
	}
	// "sed … a > b; mv b a" edits a.
	isEdit := c.hasUsed(Read, to) && c.hasUsed(Write, loss.From)
	loss.KeepsTarget = loss.KeepsTarget || isEdit || c.hasMovedAway(to)
	c.Losses = append(c.Losses, loss)
	if loss.Kind == MovedOnto {
		c.moves = append(c.moves, move{loss.From, to})
	}
}

// gitLosses notes which files a git command throws away. It reports false if it can't say, or if more is at stake.
func (c call) gitLosses() (noted bool) {
	l := usage{text: "-e --exclude -s --source"}.parse(c.args)
	kind, rule, specs := Reverted, rules.DiscardWork, l.operands
	hasSource := l.has("-s --source")
	switch {
	case c.Text == nil, c.hasRunGit("stash pop"), c.hasRunGit("stash apply"), l.has("-p --patch -i --interactive"):
		return false
	case l.has("--recurse-submodules"), c.name == "checkout" && l.has("-f --force"): // that may switch branches
		return false
	case c.name == "reset" && l.has("--hard") && (len(specs) == 0 || (len(specs) == 1 && specs[0].Text == "HEAD")):
		specs = []word{shellscan.Literal(":/")}
	case c.name == "clean" && l.has("-f --force") && !l.has("-n --dry-run"):
		kind = Cleaned
		if l.has("-x -X -e --exclude") { // an exclusion may start with "!"
			kind = CleanedWithIgnored
		}
	case c.name == "rm" && l.has("-f --force") && !l.has("--cached"):
		rule = rules.LoseWork
	case c.overwritesChanges(l, specs) && (!l.has("-S --staged") || l.has("-W --worktree")):
		if !slices.ContainsFunc(specs, isEverything) {
			rule = rules.LoseWork
		}
		hasSource = hasSource || c.namesRevision(specs)
	default:
		return false
	}
	if len(specs) == 0 {
		specs = []word{shellscan.Literal(".")}
	}
	if slices.ContainsFunc(specs, func(spec word) bool { return !spec.Bounded() }) {
		return false
	}
	for _, spec := range specs {
		for _, one := range eachLine(spec) {
			loss := Loss{Kind: kind, Path: c.cmd.Dir, Pathspec: asPathspec.Replace(one.Text), Rule: rule}
			c.Losses = append(c.Losses, loss)
			if hasSource { // another commit may have a file that is untracked here
				loss.Kind = Cleaned
				c.Losses = append(c.Losses, loss)
			}
		}
	}
	return true
}

// gitAborts notes a command that drops what was done by hand about a conflict. --quit keeps the files.
func (c call) gitAborts() {
	l := usage{text: "-m --message"}.parse(c.args)
	loss := Loss{Kind: Aborted, Path: c.cmd.Dir, Pathspec: ":/"}
	switch {
	case listed("merge rebase cherry-pick revert am", c.name) && l.has("--abort --skip"):
		if c.name == "rebase" {
			loss.Kind = AbortedHard
		}
		c.Losses = append(c.Losses, loss)
	case listed("checkout restore", c.name) && l.has("--ours --theirs"):
		for _, spec := range l.operands {
			for _, one := range eachLine(spec) {
				if one.Bounded() {
					loss.Pathspec = asPathspec.Replace(one.Text)
				}
				c.Losses = append(c.Losses, loss)
			}
		}
	}
}

// In a pathspec, * also matches a slash.
var asPathspec = strings.NewReplacer("**/", "*", shellscan.Token, "*")

// namesRevision reports whether the first operand of a checkout may be a commit other than the last.
func (c call) namesRevision(operands []word) bool {
	return c.name == "checkout" && len(operands) > 1 && c.args[0].Text != "--" && operands[0].Text != "HEAD"
}

// overwritesChanges is true for a git checkout or restore of files.
func (c call) overwritesChanges(l line, files []word) bool {
	switch {
	case l.has("--ours --theirs"):
		return false
	case c.name == "restore":
		return true
	case c.name != "checkout" || l.has("-b -B -t --track --orphan --detach"):
		return false
	case len(files) > 1:
		return true
	case len(files) == 1 && slices.Contains(c.args, shellscan.Literal("--")) && c.args[len(c.args)-1].Text != "--":
		return true
	}
	return len(files) == 1 && (files[0].Glob || c.exists(files[0].In(c.cmd.Dir)))
}

// hasRunGit reports whether the script has already run git with arguments that fit a pattern.
func (r *reader) hasRunGit(arguments string) bool {
	r.spend(len(r.Programs))
	return slices.ContainsFunc(r.Programs, func(p Program) bool {
		return p.Name == "git" && rules.Pattern("git "+arguments).Matches(p.Name, p.Args)
	})
}
