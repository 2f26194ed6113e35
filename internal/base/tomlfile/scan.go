package tomlfile

import (
	"bytes"
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"
)

// An entry is a table header or a key with its value, by byte offsets.
type entry struct {
	key               string // dotted, from the root
	section           string // the header or inline table that it stands in
	table, inline     bool
	start, value, end int
}

func (e entry) number(text []byte) int {
	n, _ := strconv.Atoi(string(text[e.value:e.end]))
	return n
}

func (e entry) isQuoted(text []byte) bool {
	return !e.table && (text[e.value] == '"' || text[e.value] == '\'')
}

func scan(text []byte) ([]entry, error) {
	var parser unstable.Parser
	parser.Reset(text)
	var entries []entry
	section := ""
	for parser.NextExpression() {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table, unstable.ArrayTable:
			key, start, end := dottedKey("", node)
			section = key
			entries = append(entries, entry{key: key, section: key, table: true, start: start, value: end, end: end})
		case unstable.KeyValue:
			entries = appendPair(entries, text, section, false, node)
		}
	}
	return entries, parser.Error()
}

func appendPair(entries []entry, text []byte, section string, inline bool, node *unstable.Node) []entry {
	key, start, keyEnd := dottedKey(section, node)
	value := len(text) - len(bytes.TrimLeft(text[keyEnd:], " \t="))
	end := int(node.Raw.Offset + node.Raw.Length)
	entries = append(entries, entry{key: key, section: section, inline: inline, start: start, value: value, end: end})
	return appendInner(entries, text, key, node.Value())
}

func appendInner(entries []entry, text []byte, key string, value *unstable.Node) []entry {
	for children := value.Children(); children.Next(); {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			entries = appendPair(entries, text, key, true, child)
		} else {
			entries = appendInner(entries, text, key, child)
		}
	}
	return entries
}

func dottedKey(prefix string, node *unstable.Node) (key string, start, end int) {
	key, start = prefix, -1
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		if key != "" {
			key += "."
		}
		// A quoted "a.b" is one name, which the library would not match to b in [a].
		if bytes.ContainsRune(part.Data, '.') || len(part.Data) == 0 {
			key += "'" + string(bytes.ReplaceAll(part.Data, []byte("."), []byte("·"))) + "'"
		} else {
			key += string(part.Data)
		}
		if start < 0 {
			start = int(part.Raw.Offset)
		}
		end = int(part.Raw.Offset + part.Raw.Length)
	}
	return key, start, end
}
