package tomlfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Quote writes text as a TOML string.
func Quote(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&quoted, `\u%04X`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// List writes texts as a TOML list. Set takes that as the value of a list whose items may hold commas.
func List(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = Quote(text)
	}
	return bracketed(items)
}

func bracketed(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

// itemsOf returns the literals of a list as it was typed: in brackets, or with commas between its items.
func itemsOf(kind reflect.Type, typed string) ([]string, error) {
	var words []string
	if strings.HasPrefix(typed, "[") {
		// The field has the list's own type, so that the library checks each item.
		holder := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "List", Type: kind}}))
		if toml.Unmarshal([]byte("List = "+typed), holder.Interface()) != nil {
			return nil, errors.New("must be " + describe(kind))
		}
		for _, item := range holder.Elem().Field(0).Seq2() {
			words = append(words, fmt.Sprint(item))
		}
	} else {
		for word := range strings.SplitSeq(typed, ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, word)
			}
		}
	}
	items := make([]string, len(words))
	for i, word := range words {
		var err error
		if items[i], err = literalOf(kind.Elem(), word); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// changedList returns a list's literal with items added or taken away. It is empty if nothing changes.
func (f *File) changedList(kind reflect.Type, existing *entry, operator byte, typed string) (string, error) {
	if kind.Kind() != reflect.Slice || (existing != nil && existing.table) {
		return "", fmt.Errorf("is not a list of values, so it takes = and not %c=", operator)
	}
	given, err := itemsOf(kind, typed)
	if err != nil {
		return "", err
	}
	if len(given) == 0 {
		return "", fmt.Errorf("needs a value after %c=", operator)
	}
	var before []string
	if existing != nil {
		if before, err = itemsOf(kind, string(f.text[existing.value:existing.end])); err != nil {
			return "", err
		}
	}
	after := slices.Clone(before)
	for _, item := range given {
		if operator == '-' {
			after = slices.DeleteFunc(after, func(other string) bool { return other == item })
		} else if !slices.Contains(after, item) {
			after = append(after, item)
		}
	}
	if slices.Equal(before, after) {
		return "", nil
	}
	return bracketed(after), nil
}
