package tomlfile

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/nearest"
)

// keys are the dotted keys that a struct's toml tags allow.
type keys struct {
	names []string
	types map[string]reflect.Type
}

var keysByType sync.Map

func keysOf(root reflect.Type) keys {
	if cached, ok := keysByType.Load(root); ok {
		return cached.(keys)
	}
	found := keys{types: map[string]reflect.Type{}}
	found.collect("", root)
	keysByType.Store(root, found)
	return found
}

func (k *keys) collect(prefix string, table reflect.Type) {
	for field := range table.Fields() {
		if field.Anonymous {
			k.collect(prefix, field.Type)
		}
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "" || name == "-" {
			continue
		}
		kind := field.Type
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		k.names = append(k.names, prefix+name)
		k.types[prefix+name] = kind
		if kind.Kind() == reflect.Slice {
			kind = kind.Elem()
		}
		if kind.Kind() == reflect.Struct && !isText(kind) {
			k.collect(prefix+name+".", kind)
		}
	}
}

// lookup also accepts any key inside a table that decodes into a map, or that is Unread.
func (k keys) lookup(key string) (reflect.Type, bool) {
	if kind, ok := k.types[key]; ok {
		return kind, true
	}
	if top, _, _ := strings.Cut(key, "."); k.types[top] == reflect.TypeFor[Unread]() {
		return k.types[top], true
	}
	if dot := strings.LastIndexByte(key, '.'); dot > 0 {
		if parent, ok := k.types[key[:dot]]; ok && parent.Kind() == reflect.Map {
			return parent.Elem(), true
		}
	}
	return nil, false
}

// explainUnknown names the key that was probably meant. If none is near, it lists the table's keys.
func (k keys) explainUnknown(key string) string {
	if meant, likely := k.nearest(key); likely {
		return fmt.Sprintf("unknown key %q; the nearest known key is %q", key, meant)
	}
	table, _ := splitLast(key)
	if len(k.keysIn(table)) == 0 {
		table = ""
	}
	where := "the top level"
	if table != "" {
		where = "[" + table + "]"
	}
	return fmt.Sprintf("unknown key %q; the keys of %s are: %s", key, where, strings.Join(k.keysIn(table), ", "))
}

func (k keys) keysIn(table string) []string {
	var names []string
	for _, dotted := range k.names {
		if parent, name := splitLast(dotted); parent == table {
			names = append(names, name)
		}
	}
	return names
}

// nearest prefers the same key in another table, as when `tags` is written below [manifest].
func (k keys) nearest(key string) (meant string, likely bool) {
	_, name := splitLast(key)
	var sameName []string
	for _, dotted := range k.names {
		if _, other := splitLast(dotted); strings.EqualFold(other, name) {
			sameName = append(sameName, dotted)
		}
	}
	if at := slices.IndexFunc(sameName, func(dotted string) bool { return strings.EqualFold(dotted, key) }); at >= 0 {
		return sameName[at], true
	}
	if len(sameName) > 0 {
		return sameName[0], true
	}
	return nearest.To(key, k.names)
}

func splitLast(dotted string) (table, name string) {
	dot := strings.LastIndexByte(dotted, '.')
	return dotted[:max(dot, 0)], dotted[dot+1:]
}

func isText(kind reflect.Type) bool {
	unmarshaler := reflect.TypeFor[encoding.TextUnmarshaler]()
	return kind.Kind() == reflect.String || reflect.PointerTo(kind).Implements(unmarshaler)
}

func describe(kind reflect.Type) string {
	switch {
	case isText(kind):
		return "text in quotes"
	case kind.Kind() == reflect.Slice:
		return "a list in brackets, each item " + describe(kind.Elem())
	case kind.Kind() == reflect.Map:
		return "a table, each value " + describe(kind.Elem())
	case kind.Kind() == reflect.Struct:
		return "a table"
	case kind.Kind() == reflect.Bool:
		return "true or false"
	case kind.Kind() == reflect.Float64:
		return "a number without quotes"
	}
	return "a whole number without quotes"
}
