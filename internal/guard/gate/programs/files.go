package programs

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// patch may write any file of the folder that it works in.
func (c call) patch() word {
	u := usage{operands: Write, text: "-p", read: "-i --input", write: "-o --output -r", chdir: "-d --directory"}
	inside := u.apply(c, u.parse(c.args))
	inside.touch(Write, shellscan.Literal("."))
	inside.takesBackDiff()
	return u.follow(c)
}

func (c call) remove() word {
	l := usage{}.parse(c.args)
	c.noteRemoved(l.operands...)
	if l.has("-r -R --recursive") || listed("rimraf del-cli", c.name) {
		c.touch(Remove, l.operands...)
		return word{}
	}
	c.touch(Write, l.operands...)
	c.loses(Unlinked, l.operands...)
	return word{}
}

func (c call) truncate() word {
	u := usage{operands: Write, text: "-s --size", read: "-r --reference"}
	c.loses(Overwritten, u.parse(c.args).operands...)
	return u.follow(c)
}

// compress follows gzip and its kin, which replace an existing file only by force.
func (c call) compress() word {
	u := usage{operands: Write, write: "-o"}
	l := u.parse(c.args)
	format := strings.Replace(c.name, "un", "", 1)
	ending := map[string]string{"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}[format]
	if l.has("-f --force") && !l.has("-c --stdout -t --test -l --list -o") {
		for _, file := range l.operands {
			result := file.Text + ending
			if format != c.name || l.has("-d --decompress") {
				result = strings.TrimSuffix(file.Text, ending)
			}
			c.loses(Unlinked, file.With(result))
		}
	}
	return u.follow(c)
}

// noteRemoved keeps a later cd from being taken as sure.
func (c call) noteRemoved(files ...word) {
	if c.removed == nil {
		c.removed = map[string]bool{}
	}
	for _, file := range files {
		c.spend(len(c.cmd.Dir.Text))
		if !c.overBudget() {
			c.removed[path.Clean(file.In(c.cmd.Dir).Text)] = true
		}
	}
}

func (c call) copy() word {
	u := usage{
		text:  "-m --mode -o --owner -g --group -S --suffix",
		write: "-t --target-directory",
		runs:  "--strip-program",
	}
	l := u.parse(c.args)
	u.apply(c, l)
	for _, mode := range l.values("-m --mode") {
		c.mode(mode)
	}
	sources, targets := l.operands, l.values(u.write)
	switch n := len(sources); {
	case len(targets) > 0:
	case c.name == "install" && l.has("-d"):
		sources, targets = nil, sources
	case n == 1 && c.name == "ln":
		targets = []word{shellscan.Literal(".")}
	case n > 0:
		sources, targets = sources[:max(1, n-1)], sources[n-1:]
	}
	links := c.name == "ln" || (c.name == "cp" && l.has("-s -l --symbolic-link --link"))
	symbolic, keepsFolders := l.has("-s --symbolic") && !l.has("-r"), l.has("--parents")
	keepsTarget := l.has("-n --no-clobber -b --backup") || (c.name == "ln" && !l.has("-f --force"))
	if c.name == "cp" && l.has("-r -R -a --recursive --archive") {
		c.sweeps(Sweep{FollowsLinks: l.has("-L --dereference")}, sources...)
	}
	for _, target := range targets {
		into := c.isFolder(target) && !l.has("-T --no-target-directory")
		c.lands(Loss{Path: target, Into: into, KeepsTarget: keepsTarget}, sources)
		c.touch(Write, target)
		for _, source := range sources {
			c.spend(len(c.Programs) / 16)
			if c.overBudget() {
				return word{}
			}
			if keepsFolders {
				c.touch(Write, target.With(target.Text+"/"+source.Text))
			}
			c.copyOne(source, target, links, symbolic)
		}
	}
	c.linked = c.linked || links
	return word{}
}

func (c call) isFolder(target word) bool {
	return strings.HasSuffix(target.Text, "/") || c.IsDir(target.In(c.cmd.Dir))
}

func (c call) copyOne(source, target word, link, symbolic bool) {
	landing, folder := target, target.With(path.Dir(target.Text))
	inside := target.With(target.Text + "/" + path.Base(source.Text))
	if c.isFolder(target) {
		landing, folder = inside, target
	}
	// In a folder, even one that this script makes, the source's own name decides what is written.
	isMkdir := func(p Program) bool { return p.Name == "mkdir" }
	mayBeFolder := landing == inside || !target.Known() || slices.ContainsFunc(c.Programs, isMkdir)
	if mayBeFolder && path.Base(source.Text) != ".." {
		c.touch(Write, inside)
	}
	switch {
	case link && symbolic: // whatever a link leads to can be read and written through it
		c.access(Mention, source, folder.In(c.cmd.Dir))
		c.links = append(c.links, move{source.In(folder.In(c.cmd.Dir)), landing.In(c.cmd.Dir)})
	case link:
		c.touch(Mention, source)
		c.links = append(c.links, move{source.In(c.cmd.Dir), landing.In(c.cmd.Dir)})
	case c.name == "mv":
		c.touch(Read, source)
		c.touch(Write, source)
		c.noteRemoved(source)
		c.meetsIf(strings.HasPrefix(target.Text, "/dev/"), rules.DiscardWork)
	default:
		c.touch(Read, source)
	}
	if content, ok := c.content(source); ok {
		c.put(landing.In(c.cmd.Dir), content)
	}
}

func (c call) chmod() word {
	modeSeen := false
	for _, arg := range c.args {
		switch reference, copies := strings.CutPrefix(arg.Text, "--ref"); {
		case copies:
			_, reference, _ = strings.Cut(reference, "=")
			c.touch(Look, arg.With(reference))
			modeSeen = true
		case strings.HasPrefix(arg.Text, "--"),
			strings.HasPrefix(arg.Text, "-") && strings.Trim(arg.Text, "-Rcfvh") == "":
		case !modeSeen:
			c.mode(arg)
			modeSeen = true
		default:
			c.touch(Write, arg)
		}
	}
	return word{}
}

var setsID = pattern(`^[+=]?0*[2-7][0-7]{3}$|[+=][rwxXt]*s`)

func (c call) mode(mode word) {
	if !mode.Known() {
		c.meets(rules.UnknownPath)
	} else if setsID().MatchString(mode.Text) {
		c.meets(rules.GrantPrivilege)
	}
}

func (c call) tee() word {
	l := usage{}.parse(c.args)
	content := c.cmd.Stdin
	if l.has("-a --append") {
		content = shellscan.Obscure(content)
	} else {
		c.loses(Overwritten, l.operands...)
	}
	for _, file := range l.operands {
		c.put(file.In(c.cmd.Dir), content)
	}
	return c.cmd.Stdin
}

func (c call) dd() word {
	for _, arg := range c.args {
		switch key, value, _ := strings.Cut(arg.Text, "="); {
		case key == "if":
			c.touch(Read, arg.With(value))
		case key == "of":
			c.loses(Overwritten, arg.With(value))
			c.put(arg.With(value).In(c.cmd.Dir), c.output())
		case strings.Contains(key, shellscan.Hole):
			c.meets(rules.UnknownPath)
		}
	}
	return c.output()
}

func (c call) tar() word {
	u := usage{
		text:  "-f --file -b --exclude --strip-components --owner --group --mtime --sort",
		read:  "-X --exclude-from",
		chdir: "-C --directory",
		runs: "-I --use-compress-program --to-command --checkpoint-action --rsh-command -F --info-script " +
			"--new-volume-script -T --files-from --transform --xform",
	}
	args := c.args
	if len(args) > 0 && !strings.HasPrefix(args[0].Text, "-") {
		args = oldTarOptions(u, args[0], args[1:])
	}
	l := u.parse(args)
	inside := u.apply(c, l)
	packs := l.has("-c -r -u -A --create --append --update --delete")
	for _, archive := range l.values("-f --file") {
		if host, _, remote := remoteFile(archive.Text); remote {
			c.connect(archive.With(host), "22", packs)
		} else if packs {
			c.touch(Write, archive)
			if l.has("-c --create") {
				c.loses(Overwritten, archive)
			}
		} else {
			c.touch(Read, archive)
		}
	}
	switch {
	case packs:
		c.touch(Read, l.operands...) // those before -C are not in that folder
		inside.touch(Read, l.operands...)
		inside.sweeps(Sweep{
			Filters:      without(l.values("--exclude")),
			FollowsLinks: l.has("-h --dereference"),
			Exclusion:    "--exclude=%s",
		}, l.operands...)
		if l.has("--remove-files") {
			inside.touch(Remove, l.operands...)
		}
	case !l.has("-t --list"):
		if l.has("-P --absolute-names") {
			c.meets(rules.UnknownPath)
		}
		inside.touch(Write, append(l.operands, shellscan.Literal("."))...)
		if !l.has("-k --keep-old-files --skip-old-files -O --to-stdout -d --diff --compare --help --version") {
			strip, _ := strconv.Atoi(firstText(l.values("--strip-components")))
			archive := append(l.values("-f --file"), shellscan.Literal("-"))[0]
			c.unpacks(archive, Loss{Path: inside.cmd.Dir, Strip: max(0, strip)})
		}
	}
	return c.output()
}

// oldTarOptions rewrites "czf a.tgz" as "-c -z -f a.tgz".
func oldTarOptions(u usage, letters word, rest []word) []word {
	if len(letters.Text) > maxCluster {
		letters = shellscan.Unknown()
	}
	var args []word
	for _, letter := range letters.Text {
		name := "-" + string(letter)
		args = append(args, shellscan.Literal(name))
		if u.takesValue(name) && len(rest) > 0 {
			args, rest = append(args, rest[0]), rest[1:]
		}
	}
	return append(args, rest...)
}

func (c call) zip() word {
	u := usage{text: "-P", write: "-d -O --out", runs: "-TT --unzip-command -@ -:"}
	l := u.parse(c.args)
	sweep := Sweep{Exclusion: "-x '*%s'"}
	if exclusions := slices.IndexFunc(c.args, func(w word) bool { return w.Text == "-x" }); exclusions >= 0 {
		// What follows -x is patterns, up to the next option.
		rest := c.args[exclusions+1:]
		for len(rest) > 0 && !strings.HasPrefix(rest[0].Text, "-") {
			sweep.Filters = append(sweep.Filters, Filter{Pattern: "./" + rest[0].Text, Files: true})
			rest = rest[1:]
		}
		l = u.parse(slices.Concat(c.args[:exclusions], rest))
	}
	u.apply(c, l)
	archive, members := Write, Read
	if c.name == "unzip" {
		archive, members = Read, Write
		if !l.has("-l -t -p -v") {
			c.touch(Write, shellscan.Literal("."))
		}
		if l.has("-o") && len(l.operands) > 0 { // without it, unzip asks
			folder := append(l.values("-d"), shellscan.Literal("."))[0]
			c.unpacks(l.operands[0], Loss{Path: folder, Flattens: l.has("-j")})
		}
	} else if l.has("-m --move") {
		members = Remove
	}
	if c.name == "zip" && l.has("-r -R --recurse-paths") {
		c.sweeps(sweep, l.operands[min(1, len(l.operands)):]...)
	}
	c.touch(archive, l.operands[:min(1, len(l.operands))]...)
	c.touch(members, l.operands[min(1, len(l.operands)):]...)
	return c.output()
}
