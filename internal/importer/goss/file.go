package goss

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/declared"
)

func convertFile(e *entry, name string) declared.Draft {
	if path.IsAbs(name) {
		name = path.Clean(name)
	}
	draft, exists := e.start("file", name, "exists")
	if !exists {
		return draft
	}
	kind, linkTo := e.fileType(), e.text("linked-to")
	if linkTo != "" && kind == "" {
		kind = "link"
	}
	draft = withText(draft, "type", kind)
	base := draft
	draft = withText(draft, "link_to", linkTo)
	if path.IsAbs(linkTo) {
		e.differs(resolvesLink)
	}
	mode, size := e.mode(), e.minSize(kind)
	names, numbers := e.owner("owner", "group"), e.owner("uid", "gid")
	if names != "" && numbers != "" {
		e.also(base.WithText("owner", numbers))
	}
	draft = withText(withText(draft, "mode", mode), "min_size", size)
	draft = withText(draft, "owner", cmp.Or(names, numbers))

	described := draft.String()
	draft = e.copyText(draft, "sha256", "sha256")
	lines := e.linePatterns("contents", "contains")
	draft = withList(draft, "contains", lines.contains)
	draft = withList(draft, "lacks", lines.lacks)
	draft = withList(draft, "matches", lines.matches)
	draft = withList(draft, "never_matches", lines.neverMatches)
	// goss follows a link to read a file, and for nothing else.
	onlyReads := draft.String() != described && mode+size+names+numbers == ""
	if kind == "" && !onlyReads {
		e.differs(followsLink)
	}
	return draft
}

func (e *entry) fileType() string {
	switch kind := e.text("filetype"); kind {
	case "symlink":
		return "link"
	case "", "file", "directory", "socket":
		return kind
	default:
		e.note("our check has no filetype %.40s", kind)
		return ""
	}
}

func (e *entry) mode() string {
	isNumber := e.isNumber("mode")
	mode := e.text("mode")
	fitsAsNumber := isNumber && !strings.HasPrefix(mode, "0")
	fitsAsText := !isNumber && len(mode) == 4
	if mode != "" && !fitsAsNumber && !fitsAsText && mode != "0000" {
		e.differs(neverPasses(`wants a mode as four digits in quotes, such as "0644"`))
	}
	return mode
}

// owner gives "USER", "USER:GROUP" or ":GROUP".
func (e *entry) owner(user, group string) string {
	parts := []string{e.text(user), e.text(group)}
	for _, part := range parts {
		if _, err := strconv.Atoi(part); err == nil && user == "owner" {
			e.differs(neverPasses("takes a number only as uid or gid"))
		}
	}
	return strings.TrimSuffix(strings.Join(parts, ":"), ":")
}

// minSize leaves any other size unused, and so it is named.
func (e *entry) minSize(kind string) string {
	if kind != "" && kind != "file" {
		return ""
	}
	if size, ok := e.bound("size", "gt"); ok {
		return fmt.Sprintf("%dB", int64(size)+1)
	}
	if size, ok := e.bound("size", "ge"); ok && size > 0 {
		return fmt.Sprintf("%dB", size)
	}
	return ""
}

type linePatterns struct{ contains, lacks, matches, neverMatches []string }

// linePatterns sorts goss's forms: TEXT, !TEXT, /PATTERN/FLAGS and !/PATTERN/FLAGS.
func (e *entry) linePatterns(names ...string) (sorted linePatterns) {
	for _, name := range names {
		for i, item := range e.items(name, "have-patterns") {
			if item.ShortTag() != "!!str" {
				e.differs(neverPasses("takes only texts as patterns, so a number needs quotes"))
			}
			if why := sorted.add(item.Value); why != "" {
				e.note("pattern %d of its %s %s", i+1, name, why)
			}
		}
	}
	return sorted
}

// add returns why it could not.
func (l *linePatterns) add(item string) (why string) {
	text, negated := strings.CutPrefix(item, "!")
	texts, patterns := &l.contains, &l.matches
	if negated {
		texts, patterns = &l.lacks, &l.neverMatches
	}
	if end := strings.LastIndex(text, "/"); end > 0 && text[0] == '/' && strings.Trim(text[end+1:], "ims") == "" {
		posix, ok := toPOSIX(fmt.Sprintf("(?%s)%s", text[end+1:], text[1:end]))
		if !ok {
			return "can't be written as a POSIX pattern for one line"
		}
		*patterns = append(*patterns, posix)
		return ""
	}
	// goss drops all of these, so that /bin/sh also fits sbin/sh.
	switch text = strings.TrimLeft(text, `\/!`); {
	case strings.Contains(text, "\n"):
		return "has a line break, so goss finds it in no line"
	case text != "":
		*texts = append(*texts, text)
	case item != "":
		*patterns = append(*patterns, "^")
	}
	return ""
}
