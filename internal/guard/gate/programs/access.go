package programs

import (
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file records the files that a script uses, and what it has written to them.

// IsDir says whether cd is sure to succeed.
func (r *reader) IsDir(dir word) bool {
	if !dir.Known() {
		return false
	}
	r.spend(pathWork(dir.Text))
	if r.overBudget() || !r.Place.IsDir(dir.Text) {
		return false
	}
	for name := path.Clean(dir.Text); name != path.Dir(name); name = path.Dir(name) {
		if r.removed[name] {
			return false
		}
	}
	return true
}

// Redirect notes a file, or one of bash's sockets, that the shell opens.
func (r *reader) Redirect(to shellscan.Redirect) {
	parts := strings.Split(path.Clean(to.Path.Text), "/")
	isSocket := len(parts) > 3 && parts[1] == "dev" && (parts[2] == "tcp" || parts[2] == "udp")
	if isSocket {
		r.meets(rules.ReverseShell)
	} else if to.Write {
		if !to.Append {
			first := len(r.Losses)
			r.lose(Overwritten, to.Path, to.Dir)
			if to.Content.Known() && first < len(r.Losses) {
				r.Losses[first].Bytes = int64(len(to.Content.Text))
			}
		}
		r.put(to.Path.In(to.Dir), to.Content)
	} else {
		r.access(Read, to.Path, to.Dir)
	}
}

func (r *reader) access(how Access, file, dir word) {
	if file.Text == "" || file.Text == "-" || r.overBudget() {
		return
	}
	if how == Remove {
		r.lose(Removed, file, dir)
	}
	for _, one := range eachLine(file) {
		full := one.In(dir)
		r.spend(pathWork(full.Text))
		if r.overBudget() {
			return
		}
		if r.linked && strings.Contains(full.Text+"/", "/../") {
			r.meets(rules.UnknownPath)
		}
		r.Files = append(r.Files, File{full, how})
	}
}

// eachLine splits a list of patterns, such as find prints. Any other word is one path.
func eachLine(files word) (all []word) {
	if !files.Glob {
		return []word{files}
	}
	for name := range strings.FieldsFuncSeq(files.Text, func(r rune) bool { return r == '\n' }) {
		all = append(all, files.With(name))
	}
	return all
}

// put notes a write, and keeps its content in case the script goes on to run it.
func (r *reader) put(file, content word) {
	how := Write
	if content.Fetched {
		how = Download
	}
	r.access(how, file, word{})
	if r.overBudget() {
		return
	}
	if content.Known() {
		r.Written += int64(len(content.Text))
	}
	if r.wrote == nil {
		r.wrote = map[string]word{}
	}
	key := path.Clean(file.Text)
	if old, again := r.wrote[key]; again && old != content {
		content = shellscan.Obscure(old, content)
	}
	r.wrote[key] = content
}

func (c call) touch(how Access, files ...word) {
	for _, file := range files {
		c.access(how, file, c.cmd.Dir)
		if how == Read {
			c.sweepsList(file)
		}
	}
}

// buildsHere notes that the project's own code runs in the call's folder.
func (c call) buildsHere() {
	c.Builds = true
	c.BuildsIn = append(c.BuildsIn, c.cmd.Dir)
	c.touch(Look, shellscan.Literal("."))
}

// content is what reading a file gives, if this very script decides that.
func (c call) content(file word) (word, bool) {
	c.spend(len(c.cmd.Dir.Text))
	if c.overBudget() {
		return shellscan.Unknown(), true
	}
	switch name := path.Clean(file.In(c.cmd.Dir).Text); {
	case file.Text == "-", name == "/dev/stdin", name == "/dev/fd/0":
		return c.cmd.Stdin, true
	case strings.HasPrefix(name, "/dev/fd/"):
		return shellscan.Obscure(file, c.cmd.Stdin), true
	default:
		content, ok := c.wrote[name]
		return content, ok
	}
}

// execute notes that a file is run. If the script has just written it, interpret reads it.
func (c call) execute(file word, args []word, interpret func(code word, args []word) word) {
	c.Builds = true
	c.touch(Execute, file)
	c.judgeScriptName(file, args)
	if code, ok := c.content(file); ok {
		interpret(code, args)
	}
}
