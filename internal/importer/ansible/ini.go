package ansible

import (
	"errors"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

func (inv *Inventory) readINI(path, text string) error {
	place := textfile.Place{Path: path}
	current, kind := inv.groups["ungrouped"], "hosts"
	for line := range strings.Lines(text) {
		place.Line++
		if line = strings.TrimSpace(line); isBlank(line) {
			continue
		}
		bare := withoutComment(line)
		var err error
		switch {
		case strings.HasPrefix(bare, "[") && closingBracket(bare) == len(bare)-1:
			current, kind, err = inv.section(bare[1:len(bare)-1], place)
		case kind == "hosts":
			err = inv.hostLine(line, current, place)
		case kind == "children":
			if !isGroupName(bare) {
				return place.Errorf("a :children section lists one group's name a line")
			}
			child := inv.group(bare, place)
			child.parents = append(child.parents, current)
		default:
			name, text, ok := strings.Cut(line, "=")
			if !ok {
				return place.Errorf("a :vars section holds one name=value a line")
			}
			err = current.inline.set(strings.TrimSpace(name), value{
				text:  literal(strings.TrimSpace(text)),
				place: place,
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isBlank(line string) bool { return line == "" || line[0] == '#' || line[0] == ';' }

func withoutComment(line string) string {
	bare, _, _ := strings.Cut(line, "#")
	return strings.TrimSpace(bare)
}

func isGroupName(name string) bool {
	return name != "" && !strings.ContainsAny(name, ":]=") && !strings.ContainsFunc(name, unicode.IsSpace)
}

func (inv *Inventory) section(title string, place textfile.Place) (*group, string, error) {
	name, kind, typed := strings.Cut(title, ":")
	if !typed {
		kind = "hosts"
	}
	if !isGroupName(name) || (kind != "hosts" && kind != "vars" && kind != "children") {
		return nil, "", place.Errorf(
			"a section is [group], [group:vars] or [group:children], with no spaces, and in lower case after the colon")
	}
	g := inv.group(name, place)
	g.declared = g.declared || kind != "vars"
	return g, kind, nil
}

func (inv *Inventory) hostLine(line string, to *group, place textfile.Place) error {
	words, err := SplitWords(line)
	if err != nil {
		return place.Errorf("%v", err)
	}
	vars := variables{}
	for i, word := range words[1:] {
		name, text, ok := strings.Cut(word, "=")
		if !ok || name == "" {
			return place.Errorf("word %d is not name=value; a value with a space needs quotes, "+
				"and a comment after a host starts with #", i+2)
		}
		if err := vars.set(name, value{text: literal(text), place: place}); err != nil {
			return err
		}
	}
	return inv.addHosts(words[0], to, vars, place)
}

// literal reads a value as Ansible does: as a Python string or number, which a
// comment may follow, or else as it stands.
func literal(text string) string {
	if bare := withoutComment(text); bare != "" && strings.Trim(bare, "0123456789") == "" {
		return bare
	}
	if text == "" || (text[0] != '"' && text[0] != '\'') {
		return text
	}
	var inner []byte
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			if withoutComment(text[i+1:]) == "" {
				return string(inner)
			}
			break
		}
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(`\'"`, text[i+1]) >= 0 {
			i++
		}
		inner = append(inner, text[i])
	}
	return text
}

// SplitWords splits as Python's shlex does, which Ansible uses for a host's line
// and for ssh's arguments. Nothing is expanded, and a bare # starts a comment.
func SplitWords(line string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(line) && (quote != 0 || line[i] != '#'); i++ {
		switch c := line[i]; {
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if inWord {
				words, word, inWord = append(words, string(word)), word[:0], false
			}
			continue
		case c == '\\' && quote != '\'':
			if i++; i == len(line) {
				return nil, errors.New("a backslash ends the line, but lines can't be continued")
			}
			if quote != 0 && line[i] != '"' && line[i] != '\\' {
				word = append(word, c)
			}
			word = append(word, line[i])
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			word = append(word, c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, errors.New("a quote is never closed")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
