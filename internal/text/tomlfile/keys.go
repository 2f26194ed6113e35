package tomlfile

import (
	"encoding"
	"reflect"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/text/nearest"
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

// lookup also accepts any key inside a table that decodes into a map.
func (k keys) lookup(key string) (reflect.Type, bool) {
	if kind, ok := k.types[key]; ok {
		return kind, true
	}
	if dot := strings.LastIndexByte(key, '.'); dot > 0 {
		if parent, ok := k.types[key[:dot]]; ok && parent.Kind() == reflect.Map {
			return parent.Elem(), true
		}
	}
	return nil, false
}

// nearest prefers the same key in another table, as when `tags` is written
// below [manifest].
func (k keys) nearest(key string) string {
	last := func(dotted string) string { return dotted[strings.LastIndexByte(dotted, '.')+1:] }
	for _, name := range k.names {
		if strings.EqualFold(last(name), last(key)) {
			return name
		}
	}
	best, _ := nearest.To(key, k.names)
	return best
}

func isText(kind reflect.Type) bool {
	return kind.Kind() == reflect.String || reflect.PointerTo(kind).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func describe(kind reflect.Type) string {
	switch {
	case isText(kind):
		return "text in quotes"
	case kind.Kind() == reflect.Slice:
		return "a list in brackets, each item " + describe(kind.Elem())
	case kind.Kind() == reflect.Struct, kind.Kind() == reflect.Map:
		return "a table"
	case kind.Kind() == reflect.Bool:
		return "true or false"
	case kind.Kind() == reflect.Float64:
		return "a number without quotes"
	}
	return "a whole number without quotes"
}
