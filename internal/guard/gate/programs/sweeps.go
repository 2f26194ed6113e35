package programs

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// A Sweep reads or copies the files below a folder.
type Sweep struct {
	Root word // absolute
	// Of the filters that fit a name, the last decides. With none, the name is taken.
	Filters []Filter

	SkipsHidden, SkipsIgnored, OnlyCommitted, FollowsLinks bool
	// Exclusion is the program's option that leaves a file out, with %s for its name. It may be empty.
	Exclusion string
}

// A Filter takes or leaves out the files or folders that fit a pattern. With a slash, that is of the whole path.
type Filter struct {
	Pattern               string
	Takes, Files, Folders bool
}

// noFiles comes before the filters of a program that takes only what they name.
var noFiles = Filter{Pattern: "*", Files: true}

// Takes reports whether the sweep reads a file, or enters a folder. The name is relative to the root.
func (s Sweep) Takes(name string, isFolder bool) bool {
	for _, f := range slices.Backward(s.Filters) {
		applies := (isFolder && f.Folders) || (!isFolder && f.Files)
		if applies && f.fits(name) {
			return f.Takes
		}
	}
	return !s.SkipsHidden || path.Base(name)[0] != '.'
}

func (f Filter) fits(name string) bool {
	pattern := strings.TrimSuffix(strings.TrimPrefix(f.Pattern, "**/"), "/")
	if strings.Contains(pattern, "/") {
		// What a filter takes is judged widely, and what it leaves out narrowly.
		return f.Takes || wildcard.Match(pattern, name) || wildcard.Match(pattern, "./"+name)
	}
	fits, err := path.Match(pattern, path.Base(name))
	isUnsure := err != nil || strings.ContainsAny(pattern, shellscan.Hole+shellscan.Token)
	return fits || (f.Takes && (isUnsure || fitsAChoice(pattern, path.Base(name))))
}

// fitsAChoice reads one group of the form {a,b}, and is true for more.
func fitsAChoice(pattern, name string) bool {
	before, rest, _ := strings.Cut(pattern, "{")
	choices, after, hasGroup := strings.Cut(rest, "}")
	return hasGroup && slices.ContainsFunc(strings.Split(choices, ","), func(choice string) bool {
		return strings.Contains(choice+after, "{") || wildcard.Match(before+choice+after, name)
	})
}

// Only takes no file but those that fit the patterns.
func Only(patterns ...string) []Filter {
	filters := []Filter{noFiles}
	for _, pattern := range patterns {
		filters = append(filters, Filter{Pattern: pattern, Takes: true, Files: true})
	}
	return filters
}

func without(patterns []word) (filters []Filter) {
	for _, pattern := range patterns {
		filters = append(filters, Filter{Pattern: pattern.Text, Files: true, Folders: true})
	}
	return filters
}

// GlobOfType covers the files of one of ripgrep's types. Most are named for their files' ending.
func GlobOfType(name string) string {
	if listed("all sh config tf yaml", name) {
		return "*"
	}
	return "*." + name
}

func (c call) sweeps(s Sweep, roots ...word) {
	for _, root := range roots {
		// A list of files is a sweep by itself.
		if !strings.Contains(root.Text, anyDepth) && !c.overBudget() {
			s.Root = root.In(c.cmd.Dir)
			c.Sweeps = append(c.Sweeps, s)
		}
	}
}

const (
	anyDepth = "/**/"
	// unignored follows anyDepth in a list of files that leaves out what git ignores.
	unignored = "**/"
	// These read a file and show none of its contents.
	showNothing = "wc file cksum sum md5sum md5 shasum sha1sum sha256sum sha512sum b2sum cloc tokei scc mv add stage"
)

// sweepsList takes a file that is read. If that is each of a list such as find prints, it is a sweep.
func (c call) sweepsList(files word) {
	if !files.Glob || c.showsNothing || listed(showNothing, c.name) {
		return
	}
	for _, one := range eachLine(files) {
		if root, name, isList := strings.Cut(one.Text, anyDepth); isList {
			name, skipsIgnored := strings.CutPrefix(name, unignored)
			c.sweeps(Sweep{Filters: Only(name), SkipsIgnored: skipsIgnored}, one.With(root))
		}
	}
}

// sweepOfSearch returns what grep or one of its kin would read below its operands.
func (c call) sweepOfSearch(l line) (s Sweep, isRecursive bool) {
	switch c.name {
	case "rg":
		return ripgrepSweep(l), true
	case "ag":
		all := l.has("-u --unrestricted")
		return Sweep{SkipsHidden: !all && !l.has("--hidden"), SkipsIgnored: !all && !l.has("-U -a")}, true
	case "ack":
		return Sweep{}, true
	}
	s = Sweep{FollowsLinks: l.has("-R --dereference-recursive"), Exclusion: "--exclude=%s"}
	for _, o := range l.options {
		f := Filter{Pattern: o.value.Text, Takes: o.name == "--include", Folders: o.name == "--exclude-dir"}
		f.Files = listed("--include --exclude", o.name)
		if f.Takes && !slices.ContainsFunc(s.Filters, func(earlier Filter) bool { return earlier.Files }) {
			s.Filters = append(s.Filters, noFiles)
		}
		if f.Folders || (f.Files && !strings.Contains(f.Pattern, "/")) { // grep matches a file by its own name
			s.Filters = append(s.Filters, f)
		}
	}
	recurses := slices.ContainsFunc(l.values("-d --directories"), func(w word) bool { return w.Text != "skip" })
	return s, s.FollowsLinks || recurses || l.has("-r --recursive")
}

func ripgrepSweep(l line) Sweep {
	unrestricted := len(l.values("-u --unrestricted"))
	s := Sweep{
		SkipsHidden:  unrestricted < 2 && !l.has("--hidden -."),
		SkipsIgnored: unrestricted < 1 && !l.has("--no-ignore --no-ignore-vcs --no-ignore-parent --no-ignore-global"),
		FollowsLinks: l.has("-L --follow"),
		Exclusion:    "-g '!%s'",
	}
	var ofTypes []string
	for _, kind := range l.values("-t --type") {
		ofTypes = append(ofTypes, GlobOfType(kind.Text))
	}
	if len(ofTypes) > 0 {
		s.Filters = Only(ofTypes...)
	}
	for _, glob := range l.values("-g --glob --iglob") {
		pattern, excludes := strings.CutPrefix(glob.Text, "!")
		if !excludes { // a glob also takes what is hidden or ignored
			s.SkipsIgnored = false
			s.Filters = slices.Insert(s.Filters, 0, noFiles)
		}
		s.Filters = append(s.Filters, Filter{Pattern: pattern, Takes: !excludes, Files: true, Folders: true})
	}
	return s
}

func (c call) diff() word {
	u := reads.withText("-x --exclude")
	l := u.parse(c.args)
	if !l.has("-q --brief") { // without -r, it still compares the files at the top
		c.sweeps(Sweep{Filters: without(l.values("-x --exclude")), Exclusion: "-x %s"}, l.operands...)
	}
	return u.follow(c)
}

// gitSweeps notes where git would read files that it does not usually show.
func (c call) gitSweeps(l line, files []word) {
	if len(files) == 0 {
		files = []word{shellscan.Literal(".")}
	}
	switch {
	case listed("add stage", c.name) && l.has("-f --force") && !l.has("-n --dry-run -u --update"):
		if l.has("-A --all") && len(l.operands) == 0 {
			files = []word{shellscan.Literal(c.Workspace)}
		}
		c.sweepsPathspecs(Sweep{}, files)
	case c.name == "stash" && l.has("-a --all"): // it commits what is ignored
		if listed("push save", files[0].Text) {
			files = files[1:]
		}
		if len(files) == 0 || len(l.operands) == 0 || firstText(l.operands) == "save" {
			files = append(files, shellscan.Literal(c.Workspace))
		}
		c.sweepsPathspecs(Sweep{}, files)
	case c.name == "diff" && l.has("--no-index"):
		c.sweeps(Sweep{}, files...)
	case c.name != "grep", l.has(onlyNames):
	case l.has("--no-index --no-exclude-standard"):
		c.sweepsPathspecs(Sweep{}, files)
	default:
		c.sweepsPathspecs(Sweep{SkipsIgnored: l.has("--untracked"), OnlyCommitted: !l.has("--untracked")}, files)
	}
}

func (c call) sweepsPathspecs(s Sweep, specs []word) {
	s.Exclusion = "':!*%s'"
	var exclusions []Filter
	for _, spec := range specs {
		if pattern, excludes := strings.CutPrefix(spec.Text, ":!"); excludes {
			exclusions = append(exclusions, Filter{Pattern: "./" + pattern, Files: true, Folders: true})
		}
	}
	for _, spec := range specs {
		s.Filters = exclusions
		switch {
		case strings.HasPrefix(spec.Text, ":!"):
			continue
		case strings.HasPrefix(spec.Text, ":"):
			spec = shellscan.Literal(c.Workspace)
		case !spec.Glob && strings.ContainsAny(spec.Text, "*?["): // git matches it at any depth
			s.Filters = append(Only(path.Base(spec.Text)), exclusions...)
			spec = shellscan.Literal(".")
		}
		c.sweeps(s, spec)
	}
}

// onlyNames are the options with which a search shows no line.
const onlyNames = "-l -c -q --files --files-with-matches --files-without-match --count --quiet --name-only"
