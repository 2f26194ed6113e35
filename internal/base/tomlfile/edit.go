package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

// Set gives a dotted key of the struct type T a value as typed on a command line. An empty
// value removes the key. A key that ends in + adds to a list, and one that ends in - takes
// from it. Comments and the order of the other keys are kept.
func Set[T any](data []byte, key, value string) ([]byte, error) {
	text, err := textfile.Clean(data)
	if err != nil {
		return nil, err
	}
	entries, err := scan(text)
	if err != nil {
		return nil, err
	}
	file := File{text: text, entries: entries}
	text, err = file.set(keysOf(reflect.TypeFor[T]()), key, value)
	if bytes.Contains(data, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text, err
}

func (f *File) set(known keys, key, value string) ([]byte, error) {
	var operator byte
	if strings.HasSuffix(key, "+") || strings.HasSuffix(key, "-") {
		key, operator = key[:len(key)-1], key[len(key)-1]
	}
	kind, isKnown := known.lookup(key)
	existing := f.find(key)
	var literal string
	var err error
	switch {
	case operator == 0 && value == "" && existing != nil && !existing.table:
		return f.without(*existing), nil
	case !isKnown:
		return nil, errors.New(known.explainUnknown(key))
	case operator != 0:
		literal, err = f.changedList(kind, existing, operator, value)
	case value != "" || kind.Kind() == reflect.Struct:
		literal, err = literalOf(kind, value)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s %w", key, err)
	case literal == "":
		return f.text, nil
	case existing != nil:
		return splice(f.text, existing.value, existing.end, literal), nil
	}
	return f.with(key, literal), nil
}

func literalOf(kind reflect.Type, value string) (string, error) {
	switch {
	case !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return "", fmt.Errorf("must be plain text on one line, not %q", value)
	case isText(kind):
		return Quote(value), nil
	case kind.Kind() == reflect.Slice:
		items, err := itemsOf(kind, value)
		return bracketed(items), err
	case kind.Kind() == reflect.Float64:
		number, err := strconv.ParseFloat(value, 64)
		if err != nil || number-number != 0 {
			return "", fmt.Errorf("must be a number, not %q", value)
		}
		return strconv.FormatFloat(number, 'f', -1, 64), nil
	case kind.Kind() == reflect.Int:
		number, err := strconv.Atoi(value)
		if err != nil {
			return "", fmt.Errorf("must be a whole number, not %q", value)
		}
		return strconv.Itoa(number), nil
	}
	return "", fmt.Errorf("is a table; name one of its keys after a dot")
}

// with adds a key after the last one of its table, in that table's own style.
func (f *File) with(key, literal string) []byte {
	table, name, nested := strings.Cut(key, ".")
	if !nested {
		table, name = "", key
	}
	for _, last := range slices.Backward(f.entries) {
		switch {
		case nested && last.key == table && !last.table && f.text[last.value] == '{':
			return splice(f.text, last.value+1, last.value+1, " "+name+" = "+literal+" ")
		case last.section == table && last.inline:
			return splice(f.text, last.end, last.end, ", "+name+" = "+literal)
		case last.section == table:
			return f.afterLine(last.end, name+" = "+literal)
		case nested && last.section == "" && strings.HasPrefix(last.key, table+"."):
			return f.afterLine(last.end, key+" = "+literal)
		}
	}
	if !nested {
		return splice(f.text, 0, 0, name+" = "+literal+"\n")
	}
	return fmt.Appendf(bytes.TrimRight(f.text, "\n"), "\n\n[%s]\n%s = %s\n", table, name, literal)
}

func (f *File) afterLine(offset int, line string) []byte {
	if newline := bytes.IndexByte(f.text[offset:], '\n'); newline >= 0 {
		return splice(f.text, offset+newline, offset+newline, "\n"+line)
	}
	return fmt.Appendf(f.text, "\n%s\n", line)
}

// without removes a key, and keeps a comment that shares its line.
func (f *File) without(gone entry) []byte {
	rest := bytes.TrimLeft(f.text[gone.end:], " \t")
	if gone.inline {
		if after, ok := bytes.CutPrefix(rest, []byte(",")); ok {
			return slices.Concat(f.text[:gone.start], bytes.TrimLeft(after, " "))
		}
		return slices.Concat(bytes.TrimRight(f.text[:gone.start], " \t,"), []byte(" "), rest)
	}
	return slices.Concat(bytes.TrimRight(f.text[:gone.start], " \t"), bytes.TrimPrefix(rest, []byte("\n")))
}

func splice(text []byte, from, to int, insert string) []byte {
	return slices.Concat(text[:from], []byte(insert), text[to:])
}
