package tomlfile

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Unread is the type of a field for a list of tables. Decode accepts anything there,
// and the caller then reads it with File.Tables.
type Unread any

// A Table is one [[name]] of a file.
type Table struct {
	Line  int
	Pairs []Pair
}

// A Pair is a key and its value. Each item is text, so that a reader can take 443 and "443" alike.
type Pair struct {
	Key    string
	Line   int
	Items  []string // exactly one, unless IsList
	IsList bool
	// Written is the value as the file has it.
	Written string
}

// Tables returns the tables of a list, whether they have headers or are inline.
func (f *File) Tables(name string) ([]Table, error) {
	if !f.HasTable(name) {
		return nil, nil
	}
	r := tableReader{file: f, name: name, line: 1}
	var parser unstable.Parser
	parser.Reset(f.text)
	section := ""
	for parser.NextExpression() && r.err == nil {
		node := parser.Expression()
		key, start, _ := dottedKey("", node)
		top, _, _ := strings.Cut(key, ".")
		switch {
		case node.Kind == unstable.ArrayTable && key == name:
			section = key
			r.tables = append(r.tables, Table{Line: r.lineAt(start)})
		case node.Kind != unstable.KeyValue:
			section = key
			r.refuseIf(top == name, start)
		case section == name:
			r.addPair(node)
		case section == "" && top == name:
			r.refuseIf(key != name || node.Value().Kind != unstable.Array, start)
			r.addInline(node.Value(), start)
		}
	}
	return r.tables, r.err
}

// ErrorAt is an error about a line.
func (f *File) ErrorAt(line int, format string, args ...any) error {
	return f.errorAt(line, fmt.Sprintf(format, args...))
}

type tableReader struct {
	file         *File
	name         string
	tables       []Table
	line, offset int // the last place that was asked for, so that lines are counted once
	err          error
}

func (r *tableReader) lineAt(offset int) int {
	if offset > r.offset {
		r.line += bytes.Count(r.file.text[r.offset:offset], []byte("\n"))
		r.offset = offset
	}
	return r.line
}

func (r *tableReader) refuseIf(wrong bool, offset int) {
	if wrong && r.err == nil {
		r.err = r.file.ErrorAt(r.lineAt(offset),
			"each %s starts with [[%[1]s]], in double brackets, and holds only plain keys", r.name)
	}
}

func (r *tableReader) addInline(list *unstable.Node, start int) {
	for items := list.Children(); r.err == nil && items.Next(); {
		item := items.Node()
		r.refuseIf(item.Kind != unstable.InlineTable, start)
		r.tables = append(r.tables, Table{Line: r.lineAt(int(item.Raw.Offset))})
		for pairs := item.Children(); r.err == nil && pairs.Next(); {
			r.addPair(pairs.Node())
		}
	}
}

func (r *tableReader) addPair(node *unstable.Node) {
	key, start, keyEnd := dottedKey("", node)
	value := node.Value()
	written := bytes.TrimLeft(r.file.text[keyEnd:node.Raw.Offset+node.Raw.Length], " \t=")
	pair := Pair{Key: key, Line: r.lineAt(start), IsList: value.Kind == unstable.Array, Written: string(written)}
	add := func(item *unstable.Node) {
		r.refuseIf(item.Kind == unstable.Array || item.Kind == unstable.InlineTable, start)
		pair.Items = append(pair.Items, string(item.Data))
	}
	if pair.IsList {
		for items := value.Children(); items.Next(); {
			add(items.Node())
		}
	} else {
		add(value)
	}
	last := &r.tables[len(r.tables)-1]
	last.Pairs = append(last.Pairs, pair)
}
