package shellscan

import "strings"

// Two bytes stand in a Word's text for what cannot be read from the script.
const (
	// Hole is any text at all.
	Hole = "\x00"
	// Token is a plain name or number, with no slash, space or leading dash: a date, a count, a commit.
	Token = "\x01"
)

// LastJob is the text of $!, the number of a process that the script itself has started.
const LastJob = Token + Token

// A Word is an argument, a variable's value or a program's output, as far as it can be known.
type Word struct {
	Text string
	// Glob means that the word is any file matching Text. A "**" element is any depth of folders.
	Glob bool
	// Fetched means that some of it came from the network.
	Fetched bool
}

// Literal is a word whose text is known.
func Literal(text string) Word { return Word{Text: text} }

// Unknown is a word that could be anything.
func Unknown() Word { return Word{Text: Hole} }

// Known says whether Text is exactly the word's value.
func (w Word) Known() bool {
	return !w.Glob && w.Bounded() && !strings.Contains(w.Text, Token)
}

// Bounded says whether enough is known of the word to tell where it would lead as a path.
func (w Word) Bounded() bool { return !strings.Contains(w.Text, Hole) }

// With is a word of the same origin with other text.
func (w Word) With(text string) Word {
	w.Text = text
	w.Glob = w.Glob && strings.ContainsAny(text, "*?[")
	return w
}

// Join puts words end to end with sep between them.
func Join(words []Word, sep string) Word {
	if len(words) == 1 {
		return words[0]
	}
	var all Word
	var text strings.Builder
	for i, w := range words {
		if i > 0 {
			text.WriteString(sep)
		}
		text.WriteString(w.Text)
		all.Glob = all.Glob || w.Glob
		all.Fetched = all.Fetched || w.Fetched
	}
	all.Text = text.String()
	return all
}

// Obscure is an unknown word made from the given ones.
func Obscure(from ...Word) Word {
	w := Unknown()
	for _, f := range from {
		w.Fetched = w.Fetched || f.Fetched
	}
	return w
}

// In is the path that w names for a program working in dir. It is not cleaned: ".." after a symlink is not lexical.
func (w Word) In(dir Word) Word {
	if strings.HasPrefix(w.Text, "/") || hasDrive(w.Text) {
		return w
	}
	return Word{Text: dir.Text + "/" + w.Text, Glob: w.Glob || dir.Glob, Fetched: w.Fetched}
}

func hasDrive(path string) bool {
	return len(path) > 2 && path[1] == ':' && (path[2] == '/' || path[2] == '\\')
}

// sequence is the output of one command followed by another's.
func sequence(a, b Word) Word {
	switch {
	case a.Text == "":
		return b
	case b.Text == "":
		return a
	case a.Known() && b.Known() && len(a.Text) < 1<<14:
		return Join([]Word{a, b}, "")
	}
	return Obscure(a, b)
}

// perhaps is the output of commands that may or may not run.
func perhaps(a, b Word) Word {
	if a.Text == "" && b.Text == "" {
		return Word{}
	}
	return Obscure(a, b)
}
